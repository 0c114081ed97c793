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
    """What `rollout` returns: everything that an agent saw and did, with episodes laid end to end.

    `len` gives the number of steps. Give the whole rollout to an analysis or to `write_report`.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, episodes=2, max_steps=3, film=False)
        >>> played.episode.tolist(), played.step.tolist(), played.returns.tolist()
        ([0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2], [3.0, 3.0])
    """

    observations: Any = field(repr=False)
    """(steps, *observation shape). Dict and Tuple observations are also indexed by step."""
    memory: Any = field(repr=False)
    """The memory before the agent saw each observation, indexed by step, or None."""
    actions: Array = field(repr=False)
    """(steps, *action shape): the actions that the environment was given."""
    action_indices: Array = field(repr=False)
    """(steps, choices): where each discrete action lies in `decisions.policy`."""
    rewards: Array = field(repr=False)
    """(steps,): the reward that followed each action."""
    episode: Array = field(repr=False)
    """(steps,): the episode of each step, from 0."""
    step: Array = field(repr=False)
    """(steps,): each step's place in its episode, from 0."""
    returns_so_far: Array = field(repr=False)
    """(steps,): the episode's return so far, after each step."""
    returns: Array
    """(episodes,): each episode's return. The last is the return so far unless `finished`."""
    finished: bool
    """Whether the environment itself ended the last episode, and not `frames` or `max_steps`."""
    decisions: Decisions
    """The network's `.policy`, of shape (steps, n), and `.value`, of shape (steps,) or None."""
    screens: Sequence[bytes] | None = field(repr=False)
    """A PNG of the screen at each observation, if play was filmed and the environment draws."""
    labels: Labels
    """The names of the agent, its environment, its actions and its features."""
    objects: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)
    """Where each object was on each screen, if play was filmed and that is known."""
    reward_terms: Mapping[str, Array] = field(default_factory=dict, repr=False)
    """What each term paid at each step, of shape (steps,), if `info` holds the reward's terms."""

    def __len__(self) -> int:
        return len(self.rewards)
