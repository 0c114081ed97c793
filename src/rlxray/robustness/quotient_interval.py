"""Λ with an interval over episodes."""

import numpy as np

from rlxray._internal.statistics import Estimate, t_interval
from rlxray._internal.trees import Array
from rlxray.robustness.directions import UnstableDirections
from rlxray.robustness.eigen import top_eigenpairs

SUBSPACE = 24
"""Leaving an episode out turns the direction, but hardly ever out of the top 24."""


class EpisodeGradients:
    """The gradients of one set of states, with the episode of each state."""

    def __init__(self, found: UnstableDirections, episode: Array) -> None:
        self.found, self.episode = found, episode[found.gradient_states]
        self.rows = found._sample
        self.basis = self.rows.top_eigenpairs(SUBSPACE)[1]
        self.inner = self.rows.along(self.basis)

    def without(self, episode: int | None) -> tuple[float, Array]:
        values, vectors = top_eigenpairs(self.inner[self.episode != episode], 1)
        return values[0], vectors[0]


def quotient_with_interval(base: EpisodeGradients, other: EpisodeGradients) -> Estimate:
    """A jackknife: each episode of either set is left out in turn.

    A bootstrap would not do, since repeating episodes makes a direction noisier and Λ smaller.
    """
    value = base.found.quotient(other.found)
    numbers = [np.unique(side.episode) for side in (base, other)]
    if np.isnan(value) or min(map(len, numbers)) < 3:
        return Estimate(value, None, None)
    along = base.rows.along(other.basis).astype(float)

    def quotient(ours: int | None, theirs: int | None) -> float:
        energy = np.square(along[base.episode != ours] @ other.without(theirs)[1]).sum()
        return energy / (base.without(ours)[0] or np.nan)

    draws = [quotient(k, None) for k in numbers[0]], [quotient(None, k) for k in numbers[1]]
    error = np.sqrt(sum((len(side) - 1) * np.var(side) for side in draws))
    return t_interval(value, float(error), min(map(len, numbers)), (0, 1))
