"""The result of `stress_test`. Nothing here needs torch."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from rlxray.agents.results import Labels
from rlxray.analysis.comparison import Estimate
from rlxray.notebook import Displayable
from rlxray.trees import Array


@dataclass(frozen=True)
class Trial:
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
    kind: str
    """"clean", "push", "attack" or "shift"."""
    unit: str = ""
    not_applicable: str | None = None
    """The reason, if so."""
    strength: float | None = None
    """That of the figures below. Infinite for an attack that seeks the smallest flip."""
    quotient: Estimate | None = None
    """Λ of the disturbed states, against independent clean ones."""
    success_rate: float | None = None
    size: float | None = None
    trials: tuple[Trial, ...] = field(default=(), repr=False)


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


def t_interval(
    value: float, error: float, count: int, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Estimate:
    """95%, from a standard error over `count` episodes."""
    if count < 3 or not np.isfinite(error):
        return Estimate(value, None, None)
    reach = float(stdtrit(count - 1, 0.975)) * error
    return Estimate(value, max(value - reach, limits[0]), min(value + reach, limits[1]))


def mean_with_interval(values: Array) -> Estimate:
    error = values.std() / np.sqrt(max(1, len(values) - 1))
    return t_interval(float(values.mean()), float(error), len(values))
