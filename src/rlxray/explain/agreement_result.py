"""`Agreement`: how two policies answered the same observations. Nothing here needs torch."""

from dataclasses import dataclass

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array


@dataclass(frozen=True)
class Agreement(Displayable):
    """What `compare_policies` returns. `str` gives its verdict in sentences.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "mean", name="policy")
        >>> print(rlxray.compare_policies(agent, agent, np.eye(4)))
        policy and policy agree on all 4 observations: their outputs differ by 0 at most.
    """

    names: tuple[str, str]
    """Of the two agents."""
    differences: Array
    """(observations, outputs): how far apart each action, probability or Q-value is."""
    rows: Array
    """The observations on which they differ by more than rounding, counted from 0."""
    changed: float | None
    """For discrete actions: the share of observations on which the greedy action differs."""
    actions: tuple[str, ...]
    """The name of each output."""
    where: str
    """A condition on one feature that holds for most of `rows`, or "" if there is none."""
    notes: tuple[str, ...]
    """Where the observations came from, if that was assumed."""
    cause: str = ""
    """A sentence, if clipping, rescaling or a missing normaliser may explain the difference."""

    @property
    def agree(self) -> bool:
        """Whether they differ by no more than rounding on every observation."""
        return not len(self.rows)

    def __str__(self) -> str:
        pair, count, largest = (
            " and ".join(self.names),
            len(self.differences),
            self.differences.max(),
        )
        if self.agree:
            closeness = f"their outputs differ by {largest:.1g} at most"
            return f"{pair} agree on all {count:,} observations: {closeness}."
        row, output = divmod(int(self.differences.argmax()), self.differences.shape[1])
        said = f"{pair} differ on {len(self.rows):,} of {count:,} observations"
        said += f", mostly where {self.where}." if self.where else "."
        said += (
            f" The largest difference is {largest:.3g}, in {self.actions[output]} at row {row:,}."
        )
        if self.changed is not None:
            said += f" They choose another action on {self.changed:.1%}."
        return f"{said} {self.cause}".rstrip()
