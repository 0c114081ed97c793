"""The result of `stress_test`. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Literal

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels

DisturbanceKind = Literal["clean", "push", "attack", "shift"]


@dataclass(frozen=True)
class StressTrial:
    """Episodes under one disturbance at one strength. Every trial has the same seeds."""

    strength: float
    returns: Array
    score: Estimate
    size: float
    """The root mean square of the change that was made, as a share of the range."""
    success_rate: float
    """The share of steps at which it changed the greedy action."""


@dataclass(frozen=True)
class Disturbance:
    name: str
    kind: DisturbanceKind
    unit: str = ""
    not_applicable: str | None = None
    """The reason, if so."""
    strength: float | None = None
    """That of the figures below. Infinite for an attack that seeks the smallest flip."""
    quotient: Estimate | None = None
    """Λ of the disturbed states, against independent clean ones."""
    success_rate: float | None = None
    size: float | None = None
    trials: tuple[StressTrial, ...] = field(default=(), repr=False)
    title: str = ""


@dataclass(frozen=True)
class StressTest(Displayable):
    disturbances: tuple[Disturbance, ...]
    """First "clean", "direction" and "random"; then the attacks and the shifts."""
    verdict: str
    """Whether the direction costs more return than a random one, in a sentence."""
    states: int
    episodes: int
    max_steps: int
    cut: bool
    """Whether any episode was stopped at `max_steps`."""
    notes: tuple[str, ...]
    labels: Labels = field(repr=False)

    def __getitem__(self, name: str) -> Disturbance:
        return {found.name: found for found in self.disturbances}[name]
