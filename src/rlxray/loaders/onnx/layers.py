"""ONNX's convolutions, poolings, norms and recurrent layers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

MOST_PADDING = 1024
Sizes = Sequence[int] | None


def _padded(
    x: Tensor,
    kernel: Sequence[int],
    fill: float,
    pads: Sizes = None,
    auto_pad: str = "NOTSET",
    strides: Sizes = None,
    dilations: Sizes = None,
) -> tuple[Tensor, list[int]]:
    """The input, and the padding that torch may add itself. That is only the same on both sides."""
    rank = len(kernel)
    pads = list(pads or [0] * 2 * rank)
    if auto_pad.startswith("SAME"):
        axes = zip(x.shape[2:], kernel, strides or [1] * rank, dilations or [1] * rank, strict=True)
        totals = [max(0, (-(-n // s) - 1) * s + (k - 1) * d + 1 - n) for n, k, s, d in axes]
        halves = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = halves[0] + halves[1] if auto_pad == "SAME_UPPER" else halves[1] + halves[0]
    if max(pads) > MOST_PADDING:
        raise ValueError(f"its padding is over the limit of {MOST_PADDING}")
    if pads[:rank] == pads[rank:]:
        return x, pads[:rank]
    return F.pad(x, [n for k in reversed(range(rank)) for n in pads[k::rank]], value=fill), [
        0
    ] * rank


def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    group: int = 1,
    kernel_shape: Sizes = None,
    **window: Any,
) -> Tensor:
    x, padding = _padded(x, weight.shape[2:], 0, **window)
    strides, dilations = (window.get(name, 1) for name in ("strides", "dilations"))
    return getattr(F, f"conv{x.ndim - 2}d")(x, weight, bias, strides, padding, dilations, group)


def max_pool(
    x: Tensor,
    kernel_shape: Sequence[int],
    ceil_mode: int = 0,
    storage_order: int = 0,
    **window: Any,
) -> Tensor:
    x, padding = _padded(x, kernel_shape, -torch.inf, **window)
    strides, dilations = (window.get(name, 1) for name in ("strides", "dilations"))
    pool = getattr(F, f"max_pool{x.ndim - 2}d")
    return pool(x, kernel_shape, strides, padding, dilations, bool(ceil_mode))


def average_pool(
    x: Tensor,
    kernel_shape: Sequence[int],
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    **window: Any,
) -> Tensor:
    if max(window.get("dilations", [1])) > 1:
        raise ValueError("it is dilated")

    def pooled(values: Tensor) -> Tensor:
        values, padding = _padded(values, kernel_shape, 0, **window)
        pool = getattr(F, f"avg_pool{x.ndim - 2}d")
        return pool(values, kernel_shape, window.get("strides", 1), padding, bool(ceil_mode))

    return pooled(x) if count_include_pad else pooled(x) / pooled(x.new_ones(1, 1, *x.shape[2:]))


def batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-5,
    **_: Any,
) -> Tensor:
    return F.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


def layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    centred: bool = True,
) -> Tensor:
    normalised = (F.layer_norm if centred else F.rms_norm)(x, list(x.shape[axis:]), eps=epsilon)
    return normalised * scale + (0 if bias is None else bias)


def _require_usual(activations: Sequence[str], usual: Sequence[str], **others: Any) -> None:
    others.pop("hidden_size", None)
    unusual = [name for name, value in others.items() if value not in (None, 0, "forward")]
    if unusual or list(activations or usual) != list(usual):
        raise ValueError(f"it has unusual {', '.join(unusual) or 'activations'}")


def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    c: Tensor | None = None,
    peepholes: Tensor | None = None,
    activations: Sequence[str] = (),
    **others: Any,
) -> tuple[Tensor, Tensor, Tensor]:
    _require_usual(
        activations, ("Sigmoid", "Tanh", "Tanh"), peepholes=peepholes is not None, **others
    )
    h, c = (x.new_zeros(1, x.shape[1], r.shape[2]) if each is None else each for each in (h, c))
    biases, outputs = (None, None) if b is None else b[0].chunk(2), []
    for step in x:
        gates = F.linear(step, w[0], biases[0]) + F.linear(h, r[0], biases[1])
        admit, show, keep, new = gates.chunk(4, -1)
        c = keep.sigmoid() * c + admit.sigmoid() * new.tanh()
        outputs.append(h := show.sigmoid() * c.tanh())
    return torch.stack(outputs), h, c


def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    lengths: Tensor | None = None,
    h: Tensor | None = None,
    linear_before_reset: int = 0,
    activations: Sequence[str] = (),
    **others: Any,
) -> tuple[Tensor, Tensor]:
    _require_usual(activations, ("Sigmoid", "Tanh"), **others)
    h = x.new_zeros(1, x.shape[1], r.shape[2]) if h is None else h
    biases, outputs = (w.new_zeros(2 * w.shape[1]) if b is None else b[0]).chunk(2), []
    for step in x:
        seen, held = (
            F.linear(step, w[0], biases[0]).chunk(3, -1),
            F.linear(h, r[0], biases[1]).chunk(3, -1),
        )
        keep, reset = ((seen[k] + held[k]).sigmoid() for k in (0, 1))
        recalled = (
            reset * held[2]
            if linear_before_reset
            else F.linear(reset * h, r[0].chunk(3)[2], biases[1].chunk(3)[2])
        )
        outputs.append(h := (1 - keep) * (seen[2] + recalled).tanh() + keep * h)
    return torch.stack(outputs), h
