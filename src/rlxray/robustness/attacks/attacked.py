"""The result of `attack`. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Any

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels


@dataclass(frozen=True)
class Attacked(Displayable):
    """What `attack` returns: the changed observations, and whether each changed the action.

    Sizes are in shares of each number's range.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Identity(), "q")
        >>> frames = np.array([[100, 104], [0, 255]], np.uint8)
        >>> attacked = rlxray.attack(agent, frames, budget=0.05)
        >>> attacked.success_rate, attacked.linf.round(2).tolist()
        (0.5, [0.05, 0.05])
    """

    observations: Any = field(repr=False)
    """(frames, *observation shape): the attacked observations, as floats that are not rounded."""
    succeeded: Array = field(repr=False)
    """(frames,): whether the greedy action changed."""
    l2: Array = field(repr=False)
    """(frames,): the Euclidean length of each change."""
    linf: Array = field(repr=False)
    """(frames,): the largest move of any one number."""
    method: str
    """The name of the attack."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""

    @property
    def success_rate(self) -> float:
        """The share of frames in which the greedy action changed."""
        return float(self.succeeded.mean())

    def __str__(self) -> str:
        return (
            f"The {self.method} attack changes the action in {self.success_rate:.0%} of "
            f"{len(self.succeeded):,} states, and moves no number by more than "
            f"{self.linf.max():.2%} of its range."
        )
