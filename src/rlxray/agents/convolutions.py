"""Quicker gradients with respect to a picture, on a CPU, without changing the network.

torch is tuned for the gradients of weights. These stand in for what is slow without them.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import Function
from torch.overrides import TorchFunctionMode

FEW_CHANNELS = 16


class QuickConvolutions(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and args[0].ndim == 4:
            return _convolution(*args, **(kwargs or {}))
        if func is F.elu and kwargs == {"alpha": 1.0, "inplace": False}:
            return _Elu.apply(*args)
        return func(*args, **(kwargs or {}))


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
    if plain and maps.shape[1] < FEW_CHANNELS and max(_pair(stride)) > 1 and weight.is_leaf:
        return _FirstLayer.apply(
            maps,
            weight.detach(),
            bias if bias is None else bias.detach(),
            _pair(stride),
            _pair(padding),
        )
    return F.conv2d(_channels_last(maps), weight, bias, stride, padding, dilation, groups)


class _FirstLayer(Function):
    """A strided convolution of few channels, whose gradient would fill few SIMD lanes.

    So each place within a stride becomes a channel of its own, and is moved back at the end.
    """

    @staticmethod
    def forward(
        ctx: Any, maps: Tensor, weight: Tensor, bias: Any, stride: Any, padding: Any
    ) -> Tensor:
        ctx.settings = maps.shape, weight, stride, padding
        return F.conv2d(maps, _channels_last(weight), bias, stride, padding)

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> Any:
        (count, channels, height, width), weight, (down, across), (top, left) = ctx.settings
        weight = F.pad(weight, (0, -weight.shape[3] % across, 0, -weight.shape[2] % down))
        rows, columns = weight.shape[2] // down, weight.shape[3] // across
        taps = weight.reshape(-1, channels, rows, down, columns, across).flip(2, 4)
        taps = taps.permute(1, 3, 5, 0, 2, 4).reshape(-1, len(weight), rows, columns)
        cells = F.conv2d(_channels_last(slopes[0]), taps, padding=(rows - 1, columns - 1))
        whole = cells.unflatten(1, (channels, down, across)).permute(0, 1, 4, 2, 5, 3)
        whole = whole.reshape(count, channels, cells.shape[2] * down, -1)
        edges = (-left, width + left - whole.shape[3], -top, height + top - whole.shape[2])
        return F.pad(whole, edges) if any(edges) else whole, None, None, None, None


class _Elu(Function):
    """With exp in place of the slow expm1, and a slope that is read off the result."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        ctx.save_for_backward(result := maps.clamp(max=0).exp_().sub_(1).clamp_(min=maps))
        return result

    @staticmethod
    def backward(ctx: Any, *slopes: Tensor) -> Any:
        return torch.ops.aten.elu_backward(slopes[0], 1, 1, 1, True, ctx.saved_tensors[0])


def _channels_last(maps: Tensor) -> Tensor:
    return maps.to(memory_format=torch.channels_last)


def _pair(setting: int | Sequence[int]) -> tuple[int, int]:
    return (setting, setting) if isinstance(setting, int) else (setting[0], setting[-1])
