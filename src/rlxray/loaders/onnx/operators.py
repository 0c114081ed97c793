"""ONNX's operators in torch. Each takes its inputs in order, and its attributes by name.

An attribute that became an input in a later opset is one parameter here, so both forms work.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from rlxray.loaders.onnx import layers
from rlxray.loaders.onnx.model_file import torch_dtype

MAX_NUMBERS = 1 << 28
Operator = Callable[..., Any]


def _ints(value: Any) -> list[int]:
    return [
        int(each) for each in (value.reshape(-1).tolist() if isinstance(value, Tensor) else value)
    ]


def _sized(shape: Any) -> list[int]:
    if prod(sizes := _ints(shape)) > MAX_NUMBERS:
        raise ValueError(f"a result is over the limit of {MAX_NUMBERS:,} numbers")
    return sizes


def _broadcasting(function: Operator) -> Operator:
    def pair(a: Tensor, b: Tensor) -> Tensor:
        if a.numel() * b.numel() > MAX_NUMBERS and a.shape != b.shape:
            _sized(torch.broadcast_shapes(a.shape, b.shape))
        return function(a, b)

    return lambda *inputs: reduce(pair, inputs)


def _reducing(function: Operator) -> Operator:
    def reduced(x: Tensor, axes: Any = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        axes = _ints(() if axes is None else axes)
        if not axes and noop_with_empty_axes:
            return x
        return function(x, dim=axes or list(range(x.ndim)), keepdim=bool(keepdims))

    return reduced


def _prod(x: Tensor, dim: list[int], keepdim: bool) -> Tensor:
    for axis in sorted((each % x.ndim for each in dim), reverse=True):
        x = x.prod(axis, keepdim)
    return x


def _softmax(function: Operator) -> Operator:
    def over(x: Tensor, axis: int | None = None, *, opset: int) -> Tensor:
        if opset >= 13:
            return function(x, -1 if axis is None else axis)
        return function(x.flatten(1 if axis is None else axis), -1).reshape(x.shape)

    return over


def _clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    x = x if min is None else x.clamp_min(min)
    return x if max is None else x.clamp_max(max)


def _constant(**attributes: Any) -> Tensor:
    (value,) = attributes.values()
    return torch.as_tensor(value)


def _constant_of_shape(shape: Tensor, value: Tensor | None = None, *, device: Any) -> Tensor:
    value = torch.zeros(()) if value is None else value.reshape(())
    return value.to(device if value.is_floating_point() else "cpu").expand(_sized(shape))


def _reshape(x: Tensor, shape: Any, allowzero: int = 0, *, batch: int) -> Tensor:
    sizes = [n if n or allowzero else x.shape[k] for k, n in enumerate(_ints(shape))]
    # An export often has its batch of one built in here.
    if batch > 1 and x.shape[:1] == (batch,) and sizes[:1] == [1]:
        sizes[0] = batch
    return x.reshape(sizes)


def _unsqueeze(x: Tensor, axes: Any) -> Tensor:
    rank = x.ndim + len(axes := _ints(axes))
    return reduce(torch.unsqueeze, sorted(axis % rank for axis in axes), x)


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    count = len(starts := _ints(starts))
    axes = range(count) if axes is None else _ints(axes)
    steps = [1] * count if steps is None else _ints(steps)
    for axis, *bounds in zip(axes, starts, _ints(ends), steps, strict=True):
        # Going backwards, ONNX clamps a start that Python would find outside.
        bounds[0] = max(bounds[0], -x.shape[axis])
        kept = range(x.shape[axis])[slice(*bounds)]
        if kept.step == 1 and kept:
            x = x.narrow(axis, kept.start, len(kept))
        else:
            x = x.index_select(axis, torch.tensor(kept, dtype=torch.long, device=x.device))
    return x


def _split(
    x: Tensor, split: Any = None, axis: int = 0, num_outputs: int = 0, *, outputs: int
) -> Any:
    return x.split(-(-x.shape[axis] // outputs) if split is None else _ints(split), axis)


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.ndim
    places = torch.where(indices < 0, indices + x.shape[axis], indices).to(x.device)
    shape = _sized((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
    return x.index_select(axis, places.reshape(-1)).reshape(shape)


def _pad(
    x: Tensor, pads: Any, value: Any = None, axes: Any = None, mode: str = "constant"
) -> Tensor:
    pads, axes = _ints(pads), range(x.ndim) if axes is None else _ints(axes)
    edges = {axis % x.ndim: pads[k :: len(axes)] for k, axis in enumerate(axes)}
    widths = [n for axis in reversed(range(x.ndim)) for n in edges.get(axis, (0, 0))]
    _sized([size + sum(edges.get(axis, ())) for axis, size in enumerate(x.shape)])
    if mode == "constant":
        return F.pad(x, widths, value=0.0 if value is None else float(value))
    return F.pad(x, widths[:-4], {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    _sized((*x.shape, *_ints(repeats)))
    return x.repeat(_ints(repeats))


def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    _sized([(limit - start) / delta])
    return torch.arange(start.item(), limit.item(), delta.item(), dtype=start.dtype)


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    a, b = a.T if transA else a, b if transB else b.T
    if alpha == beta == 1 and (c is None or c.shape == b.shape[:1]):
        return F.linear(a, b, c)
    return alpha * F.linear(a, b) + (0 if c is None else beta * c)


_SAME_IN_TORCH = (
    *("Abs", "Neg", "Exp", "Log", "Sqrt", "Reciprocal", "Floor", "Ceil", "Round", "Sign", "Erf"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh", "IsNaN"),
    *("Relu", "Sigmoid", "Tanh", "MatMul", "Where"),
)
_OF_TWO: dict[str, Operator] = {
    "Add": torch.add,
    "Sum": torch.add,
    "Sub": torch.sub,
    "Mul": torch.mul,
    "Div": lambda a, b: a / b if a.is_floating_point() else a.div(b, rounding_mode="trunc"),
    "Pow": lambda a, b: a.pow(b).to(a.dtype),
    "Min": torch.minimum,
    "Max": torch.maximum,
    "Equal": torch.eq,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "And": torch.logical_and,
    "Or": torch.logical_or,
    "PRelu": lambda x, slope: torch.where(x < 0, slope * x, x),
}
OPERATORS: dict[str, Operator] = {
    **{name: getattr(torch, name.lower()) for name in _SAME_IN_TORCH},
    **{name: _broadcasting(function) for name, function in _OF_TWO.items()},
    "Not": torch.logical_not,
    "Mod": lambda a, b, fmod=0: a.fmod(b) if fmod else a.remainder(b),
    "Elu": lambda x, alpha=1.0: F.elu(x, alpha),
    "Celu": lambda x, alpha=1.0: F.celu(x, alpha),
    "Selu": lambda x, alpha=1.6732632423543772, gamma=1.0507009873554805: gamma * F.elu(x, alpha),
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "Gelu": lambda x, approximate="none": F.gelu(x, approximate=approximate),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Swish": lambda x, alpha=1.0: x * torch.sigmoid(alpha * x),
    "Mish": F.mish,
    "Softplus": F.softplus,
    "Softsign": F.softsign,
    "Softmax": _softmax(torch.softmax),
    "LogSoftmax": _softmax(torch.log_softmax),
    "Clip": _clip,
    "Gemm": _gemm,
    "Einsum": lambda *inputs, equation: torch.einsum(equation, *inputs),
    "Identity": lambda x: x,
    "Dropout": lambda x, *_, **__: x,
    "Cast": lambda x, to, saturate=1: x.to(torch_dtype(to)),
    "CastLike": lambda x, like, saturate=1: x.to(like.dtype),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Range": _range,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.long),
    "Size": lambda x: torch.tensor(x.numel()),
    "Reshape": _reshape,
    "Flatten": lambda x, axis=1: x.reshape(prod(x.shape[:axis]), -1),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(_ints(axes)),
    "Unsqueeze": _unsqueeze,
    "Transpose": lambda x, perm=None: x.permute(perm or [*reversed(range(x.ndim))]),
    "Concat": lambda *inputs, axis: torch.cat(inputs, axis),
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "Expand": lambda x, shape: x.expand(_sized(torch.broadcast_shapes(x.shape, _ints(shape)))),
    "Tile": _tile,
    "Pad": _pad,
    "ArgMax": lambda x, axis=0, keepdims=1, select_last_index=0: x.argmax(axis, bool(keepdims)),
    "ReduceSum": _reducing(torch.sum),
    "ReduceMean": _reducing(torch.mean),
    "ReduceMax": _reducing(torch.amax),
    "ReduceMin": _reducing(torch.amin),
    "ReduceProd": _reducing(_prod),
    "ReduceL2": _reducing(torch.linalg.vector_norm),
    "ReduceLogSumExp": _reducing(torch.logsumexp),
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdim=True),
    "GlobalMaxPool": lambda x: x.amax(tuple(range(2, x.ndim)), keepdim=True),
    "Conv": layers.convolution,
    "MaxPool": layers.max_pool,
    "AveragePool": layers.average_pool,
    "BatchNormalization": layers.batch_norm,
    "InstanceNormalization": lambda x, w, b, epsilon=1e-5: F.group_norm(x, len(w), w, b, epsilon),
    "LayerNormalization": layers.layer_norm,
    "RMSNormalization": partial(layers.layer_norm, centred=False),
    "LSTM": layers.lstm,
    "GRU": layers.gru,
}
