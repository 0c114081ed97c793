"""Quicker gradients with respect to a picture, on a CPU, without changing the network."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

FEW_CHANNELS = 16


class ChannelsLastConvolutions(TorchFunctionMode):
    row_bytes = 1
    """Of the largest feature map so far, for one row of the batch."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (func is torch.conv2d and args[0].ndim == 4):
            return func(*args, **(kwargs or {}))
        maps = _convolution(*args, **(kwargs or {}))
        self.row_bytes = max(self.row_bytes, maps.nbytes // max(1, len(maps)))
        return maps


def _convolution(
    maps: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    plain = groups == 1 and _pair(dilation) == (1, 1) and not isinstance(padding, str)
    if not (plain and maps.shape[1] < FEW_CHANNELS and max(_pair(stride)) > 1):
        maps = maps.to(memory_format=torch.channels_last)
        return F.conv2d(maps, weight, bias, stride, padding, dilation, groups)
    # The gradient of a few channels would fill few SIMD lanes. So each place within a stride
    # becomes a channel of its own, and the same convolution has a stride of 1.
    edges: list[int] = []
    for size, kernel, step, pad in zip(
        maps.shape[2:], weight.shape[2:], _pair(stride), _pair(padding), strict=True
    ):
        cells = (size + 2 * pad - kernel) // step + -(-kernel // step)
        edges[:0] = pad, cells * step - size - pad
    down, across = _pair(stride)
    weight = F.pad(weight.detach(), (0, -weight.shape[3] % across, 0, -weight.shape[2] % down))
    maps = F.pad(maps, edges) if any(edges) else maps
    return F.conv2d(
        _strides_as_channels(maps, down, across), _strides_as_channels(weight, down, across), bias
    )


def _strides_as_channels(maps: Tensor, down: int, across: int) -> Tensor:
    cells = maps.unflatten(3, (-1, across)).unflatten(2, (-1, down))
    return cells.permute(0, 2, 4, 1, 3, 5).flatten(3).permute(0, 3, 1, 2)


def _pair(setting: int | Sequence[int]) -> tuple[int, int]:
    return (setting, setting) if isinstance(setting, int) else (setting[0], setting[-1])
