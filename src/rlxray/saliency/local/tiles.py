"""A matrix product for small, scattered operands, with its sums held in vector registers.

BLAS would need each window copied into a dense matrix first, and that costs more than the product.
Every argument is an address or a count; strides and offsets are in float32s.
"""

from typing import Any

from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils, config
from numba.extending import intrinsic

LANES = 16
"""Every row of activations is padded to a multiple of this."""
_FEATURES = config.CPU_FEATURES
_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _FEATURES is None else _FEATURES)
# The largest tile whose sums leave a few registers free.
TALL, WIDE = (8, 32) if _AVX512 else (6, 16)


def _tile(rows: int, width: int) -> Any:
    @intrinsic
    def tile(
        typing: Any,
        out: Any,
        offsets: Any,
        left: Any,
        left_stride: Any,
        right: Any,
        right_stride: Any,
        inner: Any,
        depth: Any,
        add: Any,
    ) -> Any:
        return types.void(*[types.int64] * 8, types.boolean), emit

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, offsets, left, left_stride, right, right_stride, inner, depth, add = arguments
        single, whole = ir.FloatType(), ir.IntType(64)
        vector = ir.VectorType(single, width)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), width), None)

        def pointer(address: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.inttoptr(address, kind.as_pointer()), [index])

        def vector_at(address: Any, index: Any) -> Any:
            return builder.bitcast(pointer(address, single, index), vector.as_pointer())

        def plus(a: Any, b: Any) -> Any:
            return builder.fadd(a, b, flags=["contract"])

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(rows)]
        with cgutils.for_range(builder, depth) as loop:
            k = builder.load(pointer(inner, whole, loop.index))
            weights = builder.load(vector_at(right, builder.mul(k, right_stride)), align=4)
            for row, total in enumerate(sums):
                index = builder.add(builder.mul(whole(row), left_stride), k)
                factor = builder.load(pointer(left, single, index))
                factor = builder.insert_element(vector(None), factor, whole(0))
                factor = builder.shuffle_vector(factor, factor, first_lane)
                product = builder.fmul(factor, weights, flags=["contract"])
                builder.store(plus(builder.load(total), product), total)
        for row, total in enumerate(sums):
            target = vector_at(out, builder.load(pointer(offsets, whole, whole(row))))
            with builder.if_then(add):
                builder.store(plus(builder.load(total), builder.load(target, align=4)), total)
            builder.store(builder.load(total), target, align=4)

    return tile


def _strip(width: int) -> Any:
    tall, four, two, one = (_tile(rows, width) for rows in (TALL, 4, 2, 1))

    def strip(
        out: int, offsets: int, rows: int, left: int, left_stride: int, right: tuple[Any, ...]
    ) -> None:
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
def multiply(
    out: int,
    offsets: int,
    rows: int,
    width: int,
    left: int,
    left_stride: int,
    right: int,
    right_stride: int,
    inner: int,
    depth: int,
    add: bool,
) -> None:
    """out[offsets[r] + n] = Σ left[r, k] · right[k, n] over k in inner[:depth]; += if `add`."""
    done = 0
    while done < width:
        operand = (right + 4 * done, right_stride, inner, depth, add)
        if width - done >= WIDE:
            _wide_strip(out + 4 * done, offsets, rows, left, left_stride, operand)
            done += WIDE
        else:
            _narrow_strip(out + 4 * done, offsets, rows, left, left_stride, operand)
            done += LANES


@intrinsic
def address(typing: Any, array: Any, *index: Any) -> Any:
    """Where array[index] starts. Unlike slicing, this touches no reference count."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(array)(context, builder, arguments[0])
        place = builder.ptrtoint(view.data, ir.IntType(64))
        steps = cgutils.unpack_tuple(builder, arguments[1], len(index))
        for step, stride in zip(steps, cgutils.unpack_tuple(builder, view.strides), strict=False):
            place = builder.add(place, builder.mul(step, stride))
        return place

    return types.int64(array, types.StarArgTuple.from_types([types.int64] * len(index))), emit
