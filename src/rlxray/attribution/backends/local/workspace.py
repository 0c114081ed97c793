"""What the fast path keeps from one chunk of frames to the next."""

import math
import weakref
from collections.abc import Callable, Hashable

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.local.simd import LANES


class Workspace:
    """Buffers, since fresh pages cost more than the sums done in them, and packed weights."""

    def __init__(self, channels_last: bool) -> None:
        self.channels_last = channels_last
        """The memory layout that the network sees its feature maps in."""
        self.layers = 0
        """How many ran on patches."""
        self.peak_bytes = 1
        self._bytes = 0
        self._free: list[Array] = []
        self._weights: dict[Hashable, tuple[Tensor, Array]] = {}
        self._older_weights: dict[Hashable, tuple[Tensor, Array]] = {}

    def next_chunk(self) -> None:
        """Forgets weights that the last chunk did not use: some networks compute theirs anew."""
        self._older_weights, self._weights = self._weights, {}

    def empty(self, *shape: int) -> Tensor:
        """Its memory returns to the pool when the last view of it is gone."""
        size = math.prod(shape)
        fits = [i for i, free in enumerate(self._free) if len(free) >= size + LANES]
        if fits:
            buffer = self._free.pop(min(fits, key=lambda i: len(self._free[i])))
        else:
            del self._free[:1]
            buffer = np.empty(size + size // 4 + LANES, np.float32)
        aligned = -buffer.ctypes.data % 64 // 4
        view = buffer[aligned : aligned + size].reshape(shape)
        self._bytes += view.nbytes
        self.expect(0)
        weakref.finalize(view, self._release, buffer, view.nbytes)
        return torch.from_numpy(view)

    def expect(self, extra_bytes: int) -> None:
        """Count memory that the rest of the network will take, for sizing chunks."""
        self.peak_bytes = max(self.peak_bytes, self._bytes + extra_bytes)

    def packed(self, weight: Tensor, use: Hashable, pack: Callable[[], Tensor]) -> Array:
        key = (weight.data_ptr(), weight.shape, weight.stride(), use)
        # The entry holds the weight, so that no other tensor can take its address.
        entry = self._weights.get(key) or self._older_weights.get(key)
        self._weights[key] = entry or (
            weight,
            pack().clone(memory_format=torch.contiguous_format).numpy(),
        )
        return self._weights[key][1]

    def _release(self, buffer: Array, size: int) -> None:
        self._bytes -= size
        self._free.append(buffer)
