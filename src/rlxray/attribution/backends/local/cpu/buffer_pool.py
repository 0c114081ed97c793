"""Memory that is used again, since fresh pages cost more than the sums done in them."""

import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.local.cpu.simd import LANES
from rlxray.attribution.backends.local.workspace import Workspace


class BufferPool(Workspace):
    def __init__(self, channels_last: bool) -> None:
        super().__init__(channels_last)
        self._free: list[Array] = []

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

    def pointwise(
        self,
        function: Callable[..., Tensor],
        into: Callable[..., Tensor] | None,
        operands: Sequence[Any],
        shape: Sequence[int],
    ) -> Tensor:
        out = self.empty(*shape)
        return into(*operands, out=out) if into else out.copy_(function(*operands))

    def _release(self, buffer: Array, size: int) -> None:
        self._bytes -= size
        self._free.append(buffer)
