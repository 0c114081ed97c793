"""The result of `attack`. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Any

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels


@dataclass(frozen=True)
class Attacked(Displayable):
    """Sizes are in shares of the observation's range, one for each state."""

    observations: Any = field(repr=False)
    """As floats, not rounded."""
    succeeded: Array = field(repr=False)
    """Whether the greedy action changed."""
    l2: Array = field(repr=False)
    linf: Array = field(repr=False)
    method: str
    labels: Labels = field(repr=False)

    @property
    def success_rate(self) -> float:
        return float(self.succeeded.mean())

    def __str__(self) -> str:
        return (
            f"The {self.method} attack changes the action in {self.success_rate:.0%} of "
            f"{len(self.succeeded):,} states, and moves no number by more than "
            f"{self.linf.max():.2%} of its range."
        )
