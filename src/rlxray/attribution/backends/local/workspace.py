"""What the fast path keeps from one chunk of frames to the next."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor


class Workspace(ABC):
    def __init__(self, channels_last: bool) -> None:
        self.channels_last = channels_last
        """The memory layout that the network sees its feature maps in."""
        self.layers = 0
        """How many ran on patches."""
        self.peak_bytes = 1
        self._bytes = 0
        self._weights: dict[Hashable, tuple[Tensor, Tensor]] = {}
        self._older_weights: dict[Hashable, tuple[Tensor, Tensor]] = {}

    @abstractmethod
    def empty(self, *shape: int) -> Tensor: ...

    @abstractmethod
    def pointwise(
        self,
        function: Callable[..., Tensor],
        into: Callable[..., Tensor] | None,
        operands: Sequence[Any],
        shape: Sequence[int],
    ) -> Tensor:
        """`function(*operands)`, in memory of its own. `into` is its form that takes `out`."""

    def next_chunk(self) -> None:
        """Forgets weights that the last chunk did not use: some networks compute theirs anew."""
        self._older_weights, self._weights = self._weights, {}

    def expect(self, extra_bytes: int) -> None:
        """Count memory that the rest of the network will take, for sizing chunks."""
        self.peak_bytes = max(self.peak_bytes, self._bytes + extra_bytes)

    def packed(self, weight: Tensor, use: Hashable, pack: Callable[[], Tensor]) -> Tensor:
        key = (weight.data_ptr(), weight.shape, weight.stride(), use)
        # The entry holds the weight, so that no other tensor can take its address.
        entry = self._weights.get(key) or self._older_weights.get(key)
        self._weights[key] = entry or (weight, pack().clone(memory_format=torch.contiguous_format))
        return self._weights[key][1]
