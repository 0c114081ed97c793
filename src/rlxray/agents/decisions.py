"""What a network said, as NumPy arrays. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rlxray._internal.trees import Array


@dataclass(frozen=True)
class Decisions:
    """The network's policy and value at each step, as NumPy arrays."""

    kind: Literal["probabilities", "q", "mean"]
    """What `policy` holds: action probabilities, Q-values, or the mean of a continuous action."""
    policy: Array = field(repr=False)
    """(steps, n). A masked action has probability 0, or a Q-value of NaN."""
    value: Array | None = field(repr=False)
    """(steps,): the critic's value, or max Q. None if the network gives neither."""
    sizes: tuple[int, ...] = ()
    """How the n entries divide among discrete choices."""

    @property
    def greedy(self) -> Array:
        """(steps, choices): the best option of each discrete choice."""
        return greedy_actions(np.nan_to_num(self.policy, nan=-np.inf), self.sizes)


def split_choices(scores: Array, sizes: Sequence[int]) -> list[Array]:
    """The last axis, cut into the choices of a MultiDiscrete action."""
    return np.split(scores, np.cumsum(sizes)[:-1], axis=-1) if len(sizes) > 1 else [scores]


def greedy_actions(scores: Array, sizes: Sequence[int]) -> Array:
    """(batch, choices), counted from 0, for (batch, options) logits or Q-values."""
    return np.array([choice.argmax(1) for choice in split_choices(scores, sizes)]).T
