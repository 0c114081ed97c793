"""The inner loops, written in vectors because Numba does not vectorise rows this short.

Arguments are addresses and counts; strides and offsets are in float32s.
"""

import math
from typing import Any

from llvmlite import binding, ir
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
"""Every row of activations is padded to a multiple of this."""
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# The largest tile whose sums and factors all stay in registers.
TALL, WIDE = (8, 32) if "+avx512f" in _FEATURES else (4, 16)

_FLOAT, _INDEX = ir.FloatType(), ir.IntType(64)
_FUSE = ["contract"]


class _Vectors:
    """Emits code on vectors of `width` floats."""

    def __init__(self, builder: Any, width: int) -> None:
        self.builder = builder
        self.kind = ir.VectorType(_FLOAT, width)
        self.integers = ir.VectorType(ir.IntType(32), width)

    def scalar_at(self, address: Any, kind: Any, index: Any) -> Any:
        return self.builder.gep(self.builder.inttoptr(address, kind.as_pointer()), [index])

    def load(self, address: Any, index: Any) -> Any:
        return self.builder.load(self._at(address, index), align=4)

    def store(self, vector: Any, address: Any, index: Any) -> None:
        self.builder.store(vector, self._at(address, index), align=4)

    def repeat(self, number: Any) -> Any:
        if isinstance(number, float):
            return self.kind([number] * self.kind.count)
        first = self.builder.insert_element(self.kind(None), number, _INDEX(0))
        return self.builder.shuffle_vector(first, first, self.integers(None))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)

    def expm1(self, x: Any) -> Any:
        """eˣ − 1 for x ≤ 0, to float32's precision: x = n ln 2 + r, and a series in r."""
        builder, repeat = self.builder, self.repeat
        x = builder.select(builder.fcmp_ordered("<", x, repeat(-30.0)), repeat(-30.0), x)
        # Adding 1.5 · 2²³ rounds to a whole number, and leaves it in the low bits.
        rounder = repeat(1.5 * 2**23 + 127)
        shifted = self.multiply_add(x, repeat(1 / math.log(2)), rounder)
        rest = self.multiply_add(builder.fsub(shifted, rounder), repeat(-math.log(2)), x)
        series = repeat(1 / math.factorial(7))
        for order in range(6, 0, -1):
            series = self.multiply_add(series, rest, repeat(1 / math.factorial(order)))
        exponent = builder.bitcast(shifted, self.integers)
        power = builder.shl(exponent, self.integers([23] * self.kind.count))
        power = builder.bitcast(power, self.kind)
        return self.multiply_add(
            builder.fmul(series, rest), power, builder.fsub(power, repeat(1.0))
        )

    def _at(self, address: Any, index: Any) -> Any:
        return self.builder.bitcast(self.scalar_at(address, _FLOAT, index), self.kind.as_pointer())


def _takes(*kinds: Any) -> Any:
    """Makes `emit(builder, *arguments)` a function that Numba code can call."""

    def decorate(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            emit(builder, *cgutils.unpack_tuple(builder, arguments[0], len(kinds)))

        def typed(typing: Any, *arguments: Any) -> Any:
            return types.void(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(typed)

    return decorate


@intrinsic
def address(typing: Any, array: Any, *index: Any) -> Any:
    """Where array[index] starts. Unlike slicing, this touches no reference count."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        place = builder.ptrtoint(view.data, _INDEX)
        steps = cgutils.unpack_tuple(builder, arguments[1], len(index))
        for step, stride in zip(steps, cgutils.unpack_tuple(builder, view.strides), strict=False):
            place = builder.add(place, builder.mul(step, stride))
        return place

    return types.int64(array, types.StarArgTuple.from_types([types.int64] * len(index))), emit


@_takes(*[types.int64] * 6, types.float32, types.boolean)
def differences(builder: Any, *arguments: Any) -> None:
    """changes[r] = rectify(rows[r]) − clean, and moved = Σ |changes[r]|.

    Below zero, rectify(x) is slope · x, or slope · (eˣ − 1) if `curved`.
    """
    changes, moved, rows, clean, count, width, slope, curved = arguments
    v = _Vectors(builder, LANES)
    zero = v.repeat(0.0)

    def loop(below_zero: Any) -> None:
        with cgutils.for_range_slice(builder, _INDEX(0), width, _INDEX(LANES)) as (lane, _):
            total, base = cgutils.alloca_once_value(builder, zero), v.load(clean, lane)
            with cgutils.for_range(builder, count) as row:
                index = builder.add(builder.mul(row.index, width), lane)
                x = v.load(rows, index)
                low = builder.fmul(below_zero(x), v.repeat(slope))
                change = builder.fsub(
                    builder.select(builder.fcmp_ordered(">", x, zero), x, low), base
                )
                v.store(change, changes, index)
                bits = builder.and_(
                    builder.bitcast(change, v.integers), v.integers([2**31 - 1] * LANES)
                )
                builder.store(
                    builder.fadd(builder.load(total), builder.bitcast(bits, v.kind)), total
                )
            v.store(builder.load(total), moved, lane)

    with builder.if_else(curved) as (exponential, straight):
        with exponential:
            loop(v.expm1)
        with straight:
            loop(lambda x: x)


@_takes(*[types.int64] * 5)
def raise_to(builder: Any, best: Any, rows: Any, stride: Any, count: Any, width: Any) -> None:
    """best[r] = max(best[r], rows[r · stride])."""
    v = _Vectors(builder, LANES)
    with (
        cgutils.for_range_slice(builder, _INDEX(0), width, _INDEX(LANES)) as (lane, _),
        cgutils.for_range(builder, count) as row,
    ):
        index = builder.add(builder.mul(row.index, width), lane)
        old, new = (
            v.load(best, index),
            v.load(rows, builder.add(builder.mul(row.index, stride), lane)),
        )
        v.store(builder.select(builder.fcmp_ordered(">", old, new), old, new), best, index)


def _forbid_unrolling(back_edge: Any) -> None:
    """An unrolled tile needs more registers than there are, which halves its speed."""
    module = back_edge.module
    rule = module.add_metadata(["llvm.loop.unroll.disable"])
    # LLVM wants a node of its own for each loop, whose first entry is itself.
    loop = module.add_metadata([str(len(module.metadata)), rule])
    loop.operands = (loop, rule)
    back_edge.set_metadata("llvm.loop", loop)


def _tile(rows: int, width: int) -> Any:
    @_takes(*[types.int64] * 8, types.boolean)
    def tile(builder: Any, *arguments: Any) -> None:
        out, offsets, left, left_stride, right, right_stride, inner, depth, add = arguments
        v = _Vectors(builder, width)
        sums = [cgutils.alloca_once_value(builder, v.repeat(0.0)) for _ in range(rows)]
        with cgutils.for_range(builder, depth) as loop:
            k = builder.load(v.scalar_at(inner, _INDEX, loop.index))
            weights = v.load(right, builder.mul(k, right_stride))
            for row, total in enumerate(sums):
                index = builder.add(builder.mul(_INDEX(row), left_stride), k)
                factor = v.repeat(builder.load(v.scalar_at(left, _FLOAT, index)))
                builder.store(v.multiply_add(factor, weights, builder.load(total)), total)
            last = builder.block
        _forbid_unrolling(last.terminator)
        for row, total in enumerate(sums):
            offset = builder.load(v.scalar_at(offsets, _INDEX, _INDEX(row)))
            with builder.if_then(add):
                builder.store(builder.fadd(builder.load(total), v.load(out, offset)), total)
            v.store(builder.load(total), out, offset)

    return tile


def _strip(width: int) -> Any:
    tall, four, two, one = (_tile(rows, width) for rows in (TALL, 4, 2, 1))

    def strip(out: int, offsets: int, rows: int, left: int, left_stride: int, right: Any) -> None:
        while rows:
            if rows >= TALL:
                tall(out, offsets, left, left_stride, *right)
                done = TALL
            elif rows >= 4:
                four(out, offsets, left, left_stride, *right)
                done = 4
            elif rows >= 2:
                two(out, offsets, left, left_stride, *right)
                done = 2
            else:
                one(out, offsets, left, left_stride, *right)
                done = 1
            rows -= done
            offsets += 8 * done
            left += 4 * done * left_stride

    return njit(strip)


_wide_strip, _narrow_strip = _strip(WIDE), _strip(LANES)


@njit
def multiply(out: Any, left: Any, right: Any, inner: Any, add: bool) -> None:
    """out[offsets[r] + n] = Σ left[r, k] · right[k, n] over the listed k; += if `add`.

    BLAS would need each window copied into a dense matrix first, which costs more than the product.
    `out` is (address, offsets, rows, width); `left` and `right` are (address, stride); `inner` is
    (address of the list, its length).
    """
    start, offsets, rows, width = out
    done = 0
    while done < width:
        operand = (right[0] + 4 * done, right[1], inner[0], inner[1], add)
        if width - done >= WIDE:
            _wide_strip(start + 4 * done, offsets, rows, left[0], left[1], operand)
            done += WIDE
        else:
            _narrow_strip(start + 4 * done, offsets, rows, left[0], left[1], operand)
            done += LANES
