"""Finding a network's convolutional front by running it on a tensor that watches each operation.

The user's own `forward` runs on a `Traced` batch. Operations that keep a mask's effect local are
carried out on patches. The first that does not gets a plain tensor, and from there on torch runs as
usual. So there is no graph to capture, and control flow just works.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from rlxray.attribution.backends.local import layers
from rlxray.attribution.backends.local.activations import Blend, Local, Rectifier
from rlxray.attribution.backends.local.layers import NotLocal
from rlxray.attribution.backends.local.windows import window_of
from rlxray.attribution.backends.local.workspace import Workspace
from rlxray.attribution.masks import Masks

aten = torch.ops.aten
DENSE_COPIES = 6
"""A guess at how many tensors of its input's size the rest of a network holds at once."""


@dataclass
class _Storage:
    """Shared by a tensor and its views, so that each sees what is done to the other in place."""

    state: Local | Tensor
    """A plain tensor, once anything has needed one."""
    strides: tuple[int, ...]
    """Of height, width and channels within one row of the batch."""


class Traced(Tensor):
    storage_of: _Storage
    outline: Tensor
    """A meta tensor with this view's sizes and strides."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls, storage: _Storage, outline: Tensor) -> "Traced":
        device = (
            storage.state if isinstance(storage.state, Tensor) else storage.state.clean
        ).device
        self = Tensor._make_wrapper_subclass(
            cls, outline.shape, outline.stride(), dtype=torch.float32, device=device
        )
        self.storage_of, self.outline = storage, outline
        return self

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        try:
            return _rule_for(op)(op, *args, **kwargs)
        except NotLocal:
            args, kwargs = tree_map_only(Traced, Traced.plain, (args, kwargs))
            return op(*args, **kwargs)

    def numpy(self, *, force: bool = False) -> Any:
        return self.plain().numpy(force=force)

    def tolist(self) -> Any:
        return self.plain().tolist()

    @property
    def local(self) -> Local:
        if isinstance(self.storage_of.state, Tensor):
            raise NotLocal
        return self.storage_of.state

    def axes(self) -> list[int | None]:
        """The dimensions of this view that are height, width and channels; None for a size of 1."""
        dimensions = list(zip(self.shape, self.stride(), strict=True))
        wanted = zip(self.local.clean.shape[1:], self.storage_of.strides, strict=True)
        try:
            return [None if axis[0] == 1 else dimensions.index(axis, 1) for axis in wanted]
        except ValueError:
            raise NotLocal from None

    def plain(self) -> Tensor:
        storage = self.storage_of
        if not isinstance(storage.state, Tensor):
            dense = storage.state.dense()
            storage.state.workspace.expect(DENSE_COPIES * dense.nbytes)
            strides = (dense[0].numel(), *storage.strides)
            if strides != dense.stride():
                dense = (
                    storage.state.workspace.empty(dense.numel())
                    .as_strided(dense.shape, strides)
                    .copy_(dense)
                )
            storage.state = dense
        return storage.state.as_strided(self.shape, self.stride())


def traced_batch(
    kind: type[Blend],
    clean: Tensor,
    change: Tensor,
    masks: Masks,
    shape: Sequence[int],
    workspace: Workspace,
) -> Traced:
    """Stands for `masks.apply(clean, change).view(shape)`. Channels must lie on one side only."""
    workspace.next_chunk()
    _, before, height, width, after = clean.shape
    strides = (width * after, after, height * width if before > 1 else 1)
    clean, change = (x.permute(0, 2, 3, 1, 4).flatten(3) for x in (clean, change))
    blend = kind(masks, workspace, clean.contiguous(), change)
    return Traced(_Storage(blend, strides), torch.empty(shape, device="meta"))


def _maps_in(x: Any, *constants: Any) -> Local:
    """The state of `x`, if it is laid out as (batch, channels, height, width)."""
    if not isinstance(x, Traced) or any(isinstance(each, Traced) for each in constants):
        raise NotLocal
    _, height, width, channels = x.local.clean.shape
    in_order = all(axis in (None, usual) for axis, usual in zip(x.axes(), (2, 3, 1), strict=True))
    if x.shape[1:] != (channels, height, width) or not in_order:
        raise NotLocal
    return x.local


def _maps_out(state: Local) -> Traced:
    _, height, width, channels = state.clean.shape
    layout = torch.channels_last if state.workspace.channels_last else torch.contiguous_format
    shape = (state.masks.batch, channels, height, width)
    outline = torch.empty(shape, device="meta", memory_format=layout)
    return Traced(_Storage(state, tuple(outline.stride(axis) for axis in (2, 3, 1))), outline)


def _view(op: Any, x: Traced, *args: Any, **kwargs: Any) -> Traced:
    outline = op(x.outline, *args, **kwargs)
    whole_rows = outline.shape[:1] == x.shape[:1] and outline.stride(0) == prod(x.shape[1:])
    if not (x.local and whole_rows and outline.numel() == x.numel()):
        raise NotLocal
    return Traced(x.storage_of, outline)


def _copy(op: Any, x: Traced, **options: Any) -> Traced:
    if (
        options.get("dtype") not in (None, torch.float32)
        or options.get("device", x.device) != x.device
    ):
        raise NotLocal
    layout = options.get("memory_format") or torch.preserve_format
    outline = torch.empty_like(x.outline, memory_format=layout)
    strides = x.storage_of.strides
    if outline.stride() != x.stride():
        strides = tuple(1 if axis is None else outline.stride(axis) for axis in x.axes())
    return Traced(_Storage(x.local, strides), outline)


def _convolution(op: Any, x: Any, weight: Tensor, bias: Any, *settings: Any) -> Traced:
    stride, padding, dilation, transposed, _, groups = settings
    state = _maps_in(x, weight, bias)
    if transposed:
        raise NotLocal
    window = window_of(weight.shape[2:], stride, padding, dilation)
    layer = lambda maps: op(maps, weight, bias, *settings)  # noqa: E731
    return _maps_out(layers.convolution(state, layer, window, weight, groups))


def _max_pool(op: Any, x: Any, size: Any, *settings: Any) -> tuple[Traced, Tensor]:
    defaults: tuple[Any, ...] = ([], [0], [1], False)
    stride, padding, dilation, _ = settings + defaults[len(settings) :]
    window = window_of(size, stride or size, padding, dilation)
    out = _maps_out(layers.max_pool(_maps_in(x), lambda maps: op(maps, size, *settings)[0], window))
    # Max pooling always returns indices. Only unpooling reads them, and it fails on these.
    return out, torch.empty(0, dtype=torch.long)


def _average_pool(op: Any, x: Any, size: Any, *settings: Any) -> Traced:
    defaults: tuple[Any, ...] = ([], [0], False, True, None)
    stride, padding, ceil_mode, counts_padding, divisor = settings + defaults[len(settings) :]
    state = _maps_in(x)
    if ceil_mode or (any(padding) and not counts_padding):
        raise NotLocal
    channels, area = x.shape[1], size[0] * size[-1]
    weight = state.clean.new_full((channels, 1, size[0], size[-1]), 1 / (divisor or area))
    window = window_of(size, stride or size, padding)
    layer = lambda maps: op(maps, size, *settings)  # noqa: E731
    return _maps_out(layers.convolution(state, layer, window, weight, channels))


def _pad(op: Any, x: Any, amounts: Sequence[int], *value: Any) -> Traced:
    state = _maps_in(x)
    if any(amounts[4:]):
        raise NotLocal
    left, _, top, *_ = (*amounts, 0)
    return _maps_out(layers.pad(state, lambda maps: op(maps, amounts, *value), top, left))


def _batch_norm(op: Any, x: Any, *settings: Any) -> tuple[Tensor, ...]:
    state = _maps_in(x, *settings)
    if settings[4]:  # Statistics of the batch itself.
        raise NotLocal
    out = _maps_out(layers.per_channel_affine(state, lambda maps: op(maps, *settings)[0]))
    return out, *(state.clean.new_empty(0) for _ in op._schema.returns[1:])


def _linear(op: Any, *operands: Any, **scales: Any) -> Tensor:
    bias, (x, weight) = operands[0] if len(operands) == 3 else None, operands[-2:]
    if scales or not isinstance(x, Traced) or Traced in (type(weight), type(bias)):
        raise NotLocal
    if not x.is_contiguous() or (bias is not None and bias.ndim != 1):
        raise NotLocal
    return layers.linear(x.local, x.storage_of.strides, weight, bias)


def _pointwise(op: Any, *args: Any, **options: Any) -> Traced:
    if any(isinstance(option, Tensor) for option in options.values()):
        raise NotLocal
    name, overload = op.overloadpacket.__name__, op._overloadname
    writes, name = name.endswith("_"), name.removesuffix("_")
    function = getattr(getattr(aten, name, None), overload, None)
    x = next(arg for arg in args if isinstance(arg, Traced))
    if function is None or (writes and x is not args[0]):
        raise NotLocal
    state: Local
    if rectifier := _as_rectifier(name, *args[1:]):
        state = layers.rectify(x.local, lambda clean: function(clean, *args[1:]), rectifier)
    else:
        operands = [_operand(arg, x) for arg in args]
        affine = name in ("add", "sub", "rsub", "mul", "neg") or (
            name == "div" and x is args[0] and not options.get("rounding_mode")
        )
        into = _writing_form(function)
        into = into and partial(into, **options)
        state = layers.pointwise(partial(function, **options), into, operands, affine)
    if writes:
        x.storage_of.state = state
        return x
    return Traced(_Storage(state, x.storage_of.strides), x.outline)


@cache
def _writing_form(op: Any) -> Any:
    """The overload of `op` that takes the same arguments and `out`, if there is one."""

    def signature(overload: Any) -> list[str]:
        return [
            "out" if a.is_out and a.name == "out" else str(a.type)
            for a in overload._schema.arguments
        ]

    forms = (getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads())
    return next((form for form in forms if signature(form) == [*signature(op), "out"]), None)


def _as_rectifier(name: str, *settings: Any) -> Rectifier | None:
    usual_slopes = {"relu": 0.0, "leaky_relu": 0.01, "elu": 1.0}
    if name not in usual_slopes or len(settings) > 1:
        return None
    return Rectifier(float(settings[0]) if settings else usual_slopes[name], name == "elu")


def _operand(arg: Any, x: Traced) -> Any:
    """`arg` as `layers.pointwise` wants it, given that it is combined with `x`."""
    if isinstance(arg, Traced):
        if (arg.shape, arg.local.clean.shape) != (x.shape, x.local.clean.shape):
            raise NotLocal
        if arg is not x and arg.axes() != x.axes():
            raise NotLocal
        return arg.local
    if not isinstance(arg, Tensor) or arg.ndim == 0:
        return arg
    if arg.ndim > x.ndim or (arg.ndim == x.ndim and len(arg) > 1):
        raise NotLocal
    if torch.broadcast_shapes(arg.shape, x.shape) != x.shape:
        raise NotLocal
    spread = arg.expand(x.shape)
    strides = [0 if axis is None else spread.stride(axis) for axis in x.axes()]
    return spread.as_strided(x.local.clean.shape[1:], strides)


def _not_local(*args: Any, **kwargs: Any) -> None:
    raise NotLocal


_VIEWS = "view _unsafe_view permute transpose unsqueeze squeeze detach alias slice select expand"
_RULES: dict[Any, Callable[..., Any]] = {
    **{getattr(aten, name): _view for name in _VIEWS.split()},
    aten.clone: _copy,
    aten._to_copy: _copy,
    aten.convolution: _convolution,
    aten.max_pool2d_with_indices: _max_pool,
    aten.avg_pool2d: _average_pool,
    aten.constant_pad_nd: _pad,
    aten.native_batch_norm: _batch_norm,
    aten.cudnn_batch_norm: _batch_norm,
    aten.addmm: _linear,
    aten.mm: _linear,
    # Elementwise, though torch does not tag them so.
    **dict.fromkeys([aten._prelu_kernel, aten.hardswish, aten.hardswish_], _pointwise),
    **dict.fromkeys([aten.elu_, aten.leaky_relu_, aten.hardtanh_, aten.silu_], _pointwise),
}


def _rule_for(op: Any) -> Callable[..., Any]:
    if any(argument.is_out for argument in op._schema.arguments):
        return _not_local
    if op.overloadpacket in _RULES:
        return _RULES[op.overloadpacket]
    random = torch.Tag.nondeterministic_seeded in op.tags
    return _pointwise if torch.Tag.pointwise in op.tags and not random else _not_local
