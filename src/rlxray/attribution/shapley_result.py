"""The result of `shapley_values`. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.agents.decisions import Decisions
from rlxray.agents.labels import Labels

MOST_NAMED = 3


@dataclass(frozen=True)
class ShapleyValues(Displayable):
    """What `shapley_values` returns: how far each feature pushes an output, and which way.

    Each row of `values` adds up to `output - baseline`.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Identity(), "q", feature_names=["a", "b"])
        >>> why = rlxray.shapley_values(agent, np.array([[5.0, 1]]), reference=np.zeros((1, 2)))
        >>> print(why.sentence(0))
        Toward action 0 over action 1: `a` (at 5) pushes by +5, and `b` (at 1) by -1.
    """

    values: Array = field(repr=False)
    """(frames, features): signed. A positive value pushes the explained output up."""
    names: list[str]
    """The name of each feature or group."""
    output: Array = field(repr=False)
    """(frames,): what is explained, such as one action's logit less another's."""
    baseline: Array = field(repr=False)
    """(frames,): the mean of that output over the reference states."""
    targets: list[str] = field(repr=False)
    """What is explained in each frame, in words, such as "left over right"."""
    features: Array = field(repr=False)
    """(frames, features): each feature's own value, or NaN for a group."""
    exact: bool
    """Whether every subset of the features was tried. Otherwise orders were sampled."""
    observations: Any = field(repr=False)
    """The observations that were given, with one row for each frame."""
    decisions: Decisions = field(repr=False)
    """The policy and the value on each frame."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""
    recurrent: bool = False
    """Whether the agent has a memory. What that contributes is part of `baseline`."""

    def __len__(self) -> int:
        return len(self.values)

    def sentence(self, frame: int) -> str:
        """Say which features push hardest in one frame.

        Args:
            frame: A row of `values`.

        Returns:
            A sentence with up to three features, their values and their pushes.
        """
        pushes, said = self.values[frame], list[str]()
        order = np.argsort(-np.abs(pushes), kind="stable")[:MOST_NAMED]
        for k in order[np.abs(pushes[order]) >= 1e-4 * np.abs(pushes).max()]:
            own = (
                "" if np.isnan(self.features[frame, k]) else f" (at {self.features[frame, k]:.3g})"
            )
            said.append(f"`{self.names[k]}`{own}{' pushes' * (not said)} by {pushes[k]:+.3g}")
        memory = (
            f" Its memory, with usual features, gives {self.baseline[frame]:+.3g}." * self.recurrent
        )
        return f"Toward {self.targets[frame]}: {listed(said, joint=', and ')}.{memory}"

    def __str__(self) -> str:
        sizes = np.abs(self.values).mean(0)
        if not sizes.any():
            return "No feature changes the output in these frames."
        if len(self) == 1:
            return self.sentence(0)
        order = np.argsort(-sizes, kind="stable")[:MOST_NAMED]
        shares = [f"`{self.names[k]}` ({sizes[k] / sizes.sum():.0%})" for k in order if sizes[k]]
        return f"Over {len(self):,} frames, most of the push comes from {listed(shares)}."
