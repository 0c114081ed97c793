"""What each kind of layer does to local activations. Clean frames go through torch itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.attribution.backends.local.activations import Blend, Local, Patches, Rectifier
from rlxray.attribution.backends.local.windows import Taps, Window

Layer = Callable[[Tensor], Tensor]
"""On (batch, channels, height, width)."""


class NotLocal(Exception):
    """The layer mixes distant cells, or has a form that patches do not cover."""


def convolution(state: Local, layer: Layer, window: Window, weight: Tensor, groups: int) -> Patches:
    def by_tap() -> Tensor:
        full = weight
        if groups > 1:
            blocks = torch.block_diag(*(part.flatten(1) for part in weight.chunk(groups)))
            full = blocks.unflatten(1, (-1, *weight.shape[2:]))
        return full.permute(2, 3, 1, 0)

    return _weighted(state, _on_clean(state, layer), window, weight, groups, by_tap)


def linear(state: Local, strides: Sequence[int], weight: Tensor, bias: Tensor | None) -> Tensor:
    """Flatten, then `@ weight + bias`: a convolution whose kernel is the whole map.

    `strides` say where the height, width and channel axes went in flattening.
    """
    frames, *shape = state.clean.shape
    flat = state.clean.new_empty(frames, len(weight))
    flat.as_strided(state.clean.shape, (len(weight), *strides)).copy_(state.clean)
    clean = F.linear(flat, weight.T, bias)[:, None, None]

    def by_tap() -> Tensor:
        steps = [stride * weight.stride(0) for stride in strides]
        return weight.as_strided((*shape, weight.shape[1]), (*steps, weight.stride(1)))

    window = (Taps(shape[0]), Taps(shape[1]))
    return _weighted(state, clean, window, weight, (*shape, *strides), by_tap).dense().flatten(1)


def max_pool(state: Local, layer: Layer, window: Window) -> Patches:
    return state.patches().maximum(_on_clean(state, layer), window)


def pad(state: Local, layer: Layer, top: int, left: int) -> Local:
    """Constant padding, which moves cells and changes none."""
    clean = _on_clean(state, layer)
    window = (Taps(padding=top), Taps(padding=left))
    return state.patches().maximum(clean, window)


def per_channel_affine(state: Local, layer: Layer) -> Local:
    """Such as batch norm in eval mode. Its scale and shift are read off two probes."""
    probes = torch.arange(2.0, device=state.clean.device).view(2, 1, 1, 1)
    probes = probes.expand(2, state.clean.shape[3], 1, 1)
    shift, scale = layer(probes.contiguous()).flatten(1)
    return pointwise(_multiply_add, None, (state, scale - shift, shift), affine=True)


def rectify(state: Local, function: Callable[[Tensor], Tensor], rectifier: Rectifier) -> Patches:
    return state.patches().rectified(function(state.clean).contiguous(), rectifier)


def pointwise(
    function: Callable[..., Tensor],
    into: Callable[..., Tensor] | None,
    operands: Sequence[Any],
    affine: bool,
) -> Local:
    """Any elementwise function, run by torch on the stored rows.

    Operands are local activations, numbers, or constants that broadcast to (height, width,
    channels). `into` is the same function, writing to its argument `out`.
    """

    def given(rows: Sequence[Tensor], constant: Callable[[Tensor], Tensor] = lambda c: c) -> Any:
        remaining = iter(rows)
        return [
            next(remaining) if isinstance(x, Local) else constant(x) if isinstance(x, Tensor) else x
            for x in operands
        ]

    states = [operand for operand in operands if isinstance(operand, Local)]
    clean = function(*given([state.clean for state in states])).contiguous()
    if clean.dtype != torch.float32:
        raise NotLocal
    first = states[0]
    if affine and len(states) == 1 and isinstance(first, Blend):
        offset = function(*given([torch.zeros_like(first.clean[:1])]))
        return replace(first, clean=clean, change=function(*given([first.change])) - offset)

    patches = first.patches().aligned([state.patches() for state in states[1:]])
    shape = patches[0].values.shape

    def channel_row(constant: Tensor) -> Tensor:
        grid = constant.expand(clean.shape[1:])
        if not (grid == grid[:1, :1]).all():
            raise NotLocal
        return F.pad(grid[0, 0], (0, shape[-1] - clean.shape[3]))

    rows = given([each.values for each in patches], lambda c: channel_row(c) if c.ndim else c)
    return patches[0].holding(clean, first.workspace.pointwise(function, into, rows, shape))


def _multiply_add(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return torch.addcmul(shift, x, scale)


def _on_clean(state: Local, layer: Layer) -> Tensor:
    return layer(state.clean.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).contiguous()


def _weighted(
    state: Local,
    clean: Tensor,
    window: Window,
    weight: Tensor,
    use: Any,
    by_tap: Callable[[], Tensor],
) -> Patches:
    state.workspace.layers += 1
    packed = state.workspace.packed(
        weight, (type(state).__name__, use), lambda: state.pack(by_tap().detach())
    )
    return state.convolve(clean, window, packed)
