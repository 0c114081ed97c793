"""`Rollout`: everything that an agent saw and did. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray.agents.decisions import Decisions
from rlxray.agents.labels import Labels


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
