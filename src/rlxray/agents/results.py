"""What play leaves behind, as NumPy arrays. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, get_args

import numpy as np

from rlxray.notebook import Displayable
from rlxray.trees import Array

PlayStyle = Literal["greedy", "sample", "epsilon-greedy"]
PLAY_STYLES = get_args(PlayStyle)


@dataclass(frozen=True)
class Labels:
    """The words that go with an agent's numbers."""

    agent: str
    environment: str | None = None
    play: str | None = None
    protocol: str | None = None
    actions: Sequence[str] = ()
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each part of the observation; a lone array is under ""."""
    steps_per_second: float = 15.0
    crop: tuple[int, int, int, int] | None = None
    notes: tuple[str, ...] = ()
    identity: object = field(default=None, compare=False, repr=False)
    """The agent's. Two agents may share a name."""

    def names_of(self, part: str, shape: tuple[int, ...]) -> list[str]:
        """A name for each number of a vector. Known names repeat over stacked frames."""
        count, known = prod(shape), self.features.get(part, ())
        if not known or count % len(known):
            return (
                [part]
                if part and count == 1
                else [f"{part or 'feature'} {k}" for k in range(count)]
            )
        ages = reversed(range(count // len(known)))
        return [f"{name} (t−{age})" if age else name for age in ages for name in known]


@dataclass(frozen=True)
class Decisions:
    """What the network said at each step."""

    kind: Literal["probabilities", "q", "mean"]
    policy: Array = field(repr=False)
    """(steps, n). A masked action has probability 0, or a Q-value of NaN."""
    value: Array | None = field(repr=False)
    sizes: tuple[int, ...] = ()
    """How the n entries divide among discrete choices."""


@dataclass(frozen=True)
class Rollout(Displayable):
    """Episodes laid end to end. Everything with a row for each step is indexed by step."""

    observations: Any = field(repr=False)
    memory: Any = field(repr=False)
    """The memory before the agent saw each observation, or None."""
    actions: Array = field(repr=False)
    chosen: Array = field(repr=False)
    """(steps, choices): where each discrete action lies in `decisions.policy`."""
    rewards: Array = field(repr=False)
    episode: Array = field(repr=False)
    """The episode of each step, from 0."""
    step: Array = field(repr=False)
    """Each step's place in its episode, from 0."""
    scores: Array = field(repr=False)
    """The episode's return so far, after each step."""
    returns: Array
    """One for each episode. The last is the return so far unless `finished`."""
    finished: bool
    decisions: Decisions
    screens: Sequence[bytes] | None = field(repr=False)
    """A PNG of the screen at each observation, if play was filmed and the environment draws."""
    labels: Labels
    objects: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)
    """Where each object was on each screen, if play was filmed and that is known."""

    def __len__(self) -> int:
        return len(self.rewards)


@dataclass(frozen=True)
class Evaluation:
    """Scores of whole episodes, in the order of their seeds."""

    returns: Array
    lengths: Array
    cut: Array
    """True for each episode that was stopped at the step limit."""
    labels: Labels

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        count = len(self.returns)
        return float(self.returns.std(ddof=1) / np.sqrt(count)) if count > 1 else float("nan")

    def __str__(self) -> str:
        count = len(self.returns)
        spread = f" ± {self.standard_error:.3g} (standard error)" if count > 1 else ""
        cut = f"; {self.cut.sum()} cut at the step limit" if self.cut.any() else ""
        return (
            f"Mean return {self.mean:.5g}{spread} over {count} episode(s), "
            f"from {self.returns.min():.5g} to {self.returns.max():.5g}{cut}"
        )
