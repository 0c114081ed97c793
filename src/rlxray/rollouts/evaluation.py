"""`Evaluation`: the scores of whole episodes. Nothing here needs torch."""

from dataclasses import dataclass

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels


@dataclass(frozen=True)
class Evaluation(Displayable):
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
