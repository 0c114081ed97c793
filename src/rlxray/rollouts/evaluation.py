"""`Evaluation`: the scores of whole episodes. Nothing here needs torch."""

from dataclasses import dataclass

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray._internal.wording import counted
from rlxray.agents.labels import Labels


@dataclass(frozen=True)
class Evaluation(Displayable):
    """What `evaluate` returns: the scores of whole episodes, in the order of their seeds.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> scores = rlxray.evaluate(agent, episodes=2, max_steps=20)
        >>> scores.mean, scores.standard_error, scores.cut.tolist()
        (20.0, 0.0, [True, True])
    """

    returns: Array
    """(episodes,): each episode's undiscounted return."""
    lengths: Array
    """(episodes,): each episode's number of steps."""
    cut: Array
    """(episodes,): true for each episode that was stopped at `max_steps`."""
    labels: Labels
    """The names of the agent, its environment, its actions and its features."""
    successes: Array | None = None
    """(episodes,): each one's last `info["is_success"]`, or None if the environment gives none."""

    @property
    def success_rate(self) -> float | None:
        """The share of episodes that succeeded, or None if the environment does not say."""
        return None if self.successes is None else float(self.successes.mean())

    @property
    def mean(self) -> float:
        """The mean return."""
        return float(self.returns.mean())

    @property
    def standard_error(self) -> float:
        """The standard error of the mean return, or NaN for a single episode."""
        count = len(self.returns)
        return float(self.returns.std(ddof=1) / np.sqrt(count)) if count > 1 else float("nan")

    def __str__(self) -> str:
        count = len(self.returns)
        spread = f" ± {self.standard_error:.3g} (standard error)" if count > 1 else ""
        cut = f"; {self.cut.sum()} cut at the step limit" if self.cut.any() else ""
        rate = "" if self.successes is None else f"; {self.success_rate:.0%} succeeded"
        return (
            f"Mean return {self.mean:.5g}{spread} over {counted(count, 'episode')}, "
            f"from {self.returns.min():.5g} to {self.returns.max():.5g}{rate}{cut}"
        )
