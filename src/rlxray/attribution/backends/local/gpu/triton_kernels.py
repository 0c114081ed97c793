"""The kernels of `torch_kernels`, each fused into one pass by Triton.

One program computes a block of frames and of channels for one pair down and one pair across.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from rlxray.attribution.backends.local.activations import Rectifier
from rlxray.attribution.backends.local.gpu.torch_kernels import Axes

FRAME_BLOCK, MOST_INPUTS, MOST_OUTPUTS = 64, 32, 64
LAUNCH = {"num_warps": 4, "num_stages": 2, "enable_fp_fusion": True}
PRECISION = "tf32x3"
"""Three products on the tensor cores, which together are as exact as float32."""
_SIZES = "frames pairs_across source_pairs_across height width out_height out_width"
# Otherwise a kernel is compiled anew for each kind of size.
_kernel = triton.jit(do_not_specialize=[*_SIZES.split(), "taps_down", "taps_across"])


def spread(
    out: Tensor,
    out_clean: Tensor,
    windows: Tensor,
    profiles: tuple[Tensor, Tensor],
    weights: Tensor,
    links: Axes,
) -> None:
    cells, inputs = (links[0].cells, links[1].cells), weights.shape[1]
    given = out_clean, windows, *profiles, weights, *cells, *out_clean.shape[1:3], inputs
    _launch(_spread, out, *given, INPUT_BLOCK=_block(inputs, MOST_INPUTS), PRECISION=PRECISION)


def convolve(
    out: Tensor,
    out_clean: Tensor,
    values: Tensor,
    clean: Tensor,
    rectifier: Rectifier,
    weights: Tensor,
    links: Axes,
) -> None:
    down, across = links
    inputs = clean.shape[3]
    _launch(
        _convolve,
        out,
        *_sources(values, clean, rectifier, links),
        *(out_clean, weights, down.cells, across.cells, down.changed_taps, across.changed_taps),
        *(*out_clean.shape[1:3], inputs),
        INPUT_BLOCK=_block(inputs, MOST_INPUTS),
        PRECISION=PRECISION,
    )


def maximum(out: Tensor, values: Tensor, clean: Tensor, rectifier: Rectifier, links: Axes) -> None:
    _launch(_maximum, out, *_sources(values, clean, rectifier, links))


def _sources(values: Tensor, clean: Tensor, rectifier: Rectifier, links: Axes) -> tuple[Any, ...]:
    down, across = links
    tables = down.source_cells, across.source_cells, down.source_pairs, across.source_pairs
    taps = down.source_cells.shape[1], across.source_cells.shape[1]
    return values, clean, *tables, *taps, values.shape[1], *clean.shape[1:3], *rectifier


def _launch(kernel: Any, out: Tensor, *arguments: Any, **constants: Any) -> None:
    down, across, frames, outputs = out.shape
    block = _block(outputs, MOST_OUTPUTS)
    grid = down * across * triton.cdiv(outputs, block), triton.cdiv(frames, FRAME_BLOCK)
    with torch.cuda.device_of(out):
        kernel[grid](
            out, across, frames, outputs, *arguments,
            FRAME_BLOCK=FRAME_BLOCK, OUTPUT_BLOCK=block, **constants, **LAUNCH,
        )  # fmt: skip


def _block(size: int, most: int) -> int:
    return min(max(16, triton.next_power_of_2(size)), most)


@triton.jit
def _place(
    pairs_across: tl.tensor,
    outputs: tl.tensor,
    FRAME_BLOCK: tl.constexpr,
    OUTPUT_BLOCK: tl.constexpr,
) -> tl.tensor:
    """This program's two pairs, its frames as a column, and its output channels as a row."""
    blocks = tl.cdiv(outputs, OUTPUT_BLOCK)
    pair = tl.program_id(0) // blocks
    frame = tl.program_id(1) * FRAME_BLOCK + tl.arange(0, FRAME_BLOCK)
    output = tl.program_id(0) % blocks * OUTPUT_BLOCK + tl.arange(0, OUTPUT_BLOCK)
    return pair // pairs_across, pair % pairs_across, frame[:, None], output[None, :]


@triton.jit
def _in_pairs(
    values: tl.tensor,
    y: tl.tensor,
    x: tl.tensor,
    frame: tl.tensor,
    across: tl.tensor,
    frames: tl.tensor,
    channels: tl.tensor,
) -> tl.tensor:
    """Where each frame's channels begin, in an array of (down, across, frames, channels)."""
    return values + (y.to(tl.int64) * across + x) * frames * channels + frame * channels


@triton.jit
def _in_frames(
    clean: tl.tensor,
    y: tl.tensor,
    x: tl.tensor,
    frame: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
) -> tl.tensor:
    """The same in one of (frames, height, width, channels)."""
    return clean + (y * width + x) * channels + frame.to(tl.int64) * height * width * channels


@triton.jit
def _rectified(x: tl.tensor, slope: tl.tensor, CURVED: tl.constexpr) -> tl.tensor:
    if CURVED:
        # Near zero, subtracting 1 would lose the small values' digits.
        series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120))))
        return tl.where(x > 0, x, slope * tl.where(x > -0.1, series, tl.exp(x) - 1))
    return tl.where(x > 0, x, slope * x)


@_kernel
def _spread(
    out: tl.tensor,
    pairs_across: tl.tensor,
    frames: tl.tensor,
    outputs: tl.tensor,
    out_clean: tl.tensor,
    windows: tl.tensor,
    row_profiles: tl.tensor,
    column_profiles: tl.tensor,
    weights: tl.tensor,
    row_cells: tl.tensor,
    column_cells: tl.tensor,
    out_height: tl.tensor,
    out_width: tl.tensor,
    inputs: tl.tensor,
    FRAME_BLOCK: tl.constexpr,
    OUTPUT_BLOCK: tl.constexpr,
    INPUT_BLOCK: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    down, across, frame, output = _place(pairs_across, outputs, FRAME_BLOCK, OUTPUT_BLOCK)
    y, x = tl.load(row_cells + down), tl.load(column_cells + across)
    window = _in_pairs(windows, y, x, frame, out_width, frames, inputs)
    total = tl.zeros((FRAME_BLOCK, OUTPUT_BLOCK), tl.float32)
    for first in range(0, inputs, INPUT_BLOCK):
        k = first + tl.arange(0, INPUT_BLOCK)
        mask = tl.load(row_profiles + down * inputs + k, k < inputs, 0.0)
        mask *= tl.load(column_profiles + across * inputs + k, k < inputs, 0.0)
        change = tl.load(window + k[None, :], (frame < frames) & (k[None, :] < inputs), 0.0)
        weight = tl.load(
            weights + output * inputs + k[:, None], (output < outputs) & (k[:, None] < inputs), 0.0
        )
        total = tl.dot(change * mask[None, :], weight, total, input_precision=PRECISION)
    kept = (frame < frames) & (output < outputs)
    total += tl.load(
        _in_frames(out_clean, y, x, frame, out_height, out_width, outputs) + output, kept
    )
    tl.store(
        _in_pairs(out, down, across, frame, pairs_across, frames, outputs) + output, total, kept
    )


@_kernel
def _convolve(
    out: tl.tensor,
    pairs_across: tl.tensor,
    frames: tl.tensor,
    outputs: tl.tensor,
    values: tl.tensor,
    clean: tl.tensor,
    row_sources: tl.tensor,
    column_sources: tl.tensor,
    row_pairs: tl.tensor,
    column_pairs: tl.tensor,
    taps_down: tl.tensor,
    taps_across: tl.tensor,
    source_pairs_across: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    slope: tl.tensor,
    CURVED: tl.constexpr,
    out_clean: tl.tensor,
    weights: tl.tensor,
    row_cells: tl.tensor,
    column_cells: tl.tensor,
    row_taps: tl.tensor,
    column_taps: tl.tensor,
    out_height: tl.tensor,
    out_width: tl.tensor,
    inputs: tl.tensor,
    FRAME_BLOCK: tl.constexpr,
    OUTPUT_BLOCK: tl.constexpr,
    INPUT_BLOCK: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    down, across, frame, output = _place(pairs_across, outputs, FRAME_BLOCK, OUTPUT_BLOCK)
    top, tall = (
        tl.load(row_taps + 2 * down).to(tl.int32),
        tl.load(row_taps + 2 * down + 1).to(tl.int32),
    )
    left = tl.load(column_taps + 2 * across).to(tl.int32)
    wide = tl.load(column_taps + 2 * across + 1).to(tl.int32)
    blocks = tl.cdiv(inputs, INPUT_BLOCK)
    total = tl.zeros((FRAME_BLOCK, OUTPUT_BLOCK), tl.float32)
    # One flat loop, since Triton overlaps the loads of the innermost loop alone.
    for step in range(tall * wide * blocks):
        ky, kx = top + step // blocks // wide, left + step // blocks % wide
        k = step % blocks * INPUT_BLOCK + tl.arange(0, INPUT_BLOCK)
        row_tap, column_tap = down * taps_down + ky, across * taps_across + kx
        y, x = tl.load(row_sources + row_tap), tl.load(column_sources + column_tap)
        row, column = tl.load(row_pairs + row_tap), tl.load(column_pairs + column_tap)
        changed_frames = tl.where((row >= 0) & (column >= 0), frames, 0)
        read = (frame < changed_frames) & (k[None, :] < inputs)
        now = _in_pairs(values, row, column, frame, source_pairs_across, frames, inputs)
        before = _in_frames(clean, y, x, frame, height, width, inputs)
        change = _rectified(tl.load(now + k[None, :], read, 0.0), slope, CURVED)
        change -= tl.load(before + k[None, :], read, 0.0)
        tap = weights + (ky * taps_across + kx).to(tl.int64) * outputs * inputs
        weight = tl.load(
            tap + output * inputs + k[:, None], (output < outputs) & (k[:, None] < inputs), 0.0
        )
        total = tl.dot(change, weight, total, input_precision=PRECISION)
    out_y, out_x = tl.load(row_cells + down), tl.load(column_cells + across)
    kept = (frame < frames) & (output < outputs)
    base = _in_frames(out_clean, out_y, out_x, frame, out_height, out_width, outputs)
    total += tl.load(base + output, kept)
    tl.store(
        _in_pairs(out, down, across, frame, pairs_across, frames, outputs) + output, total, kept
    )


@_kernel
def _maximum(
    out: tl.tensor,
    pairs_across: tl.tensor,
    frames: tl.tensor,
    outputs: tl.tensor,
    values: tl.tensor,
    clean: tl.tensor,
    row_sources: tl.tensor,
    column_sources: tl.tensor,
    row_pairs: tl.tensor,
    column_pairs: tl.tensor,
    taps_down: tl.tensor,
    taps_across: tl.tensor,
    source_pairs_across: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    slope: tl.tensor,
    CURVED: tl.constexpr,
    FRAME_BLOCK: tl.constexpr,
    OUTPUT_BLOCK: tl.constexpr,
) -> None:
    down, across, frame, output = _place(pairs_across, outputs, FRAME_BLOCK, OUTPUT_BLOCK)
    kept = (frame < frames) & (output < outputs)
    best = tl.full((FRAME_BLOCK, OUTPUT_BLOCK), float("-inf"), tl.float32)
    for step in range(taps_down * taps_across):
        row_tap = down * taps_down + step // taps_across
        column_tap = across * taps_across + step % taps_across
        y, x = tl.load(row_sources + row_tap), tl.load(column_sources + column_tap)
        row, column = tl.load(row_pairs + row_tap), tl.load(column_pairs + column_tap)
        if (row >= 0) & (column >= 0):
            now = _in_pairs(values, row, column, frame, source_pairs_across, frames, outputs)
            best = tl.maximum(best, _rectified(tl.load(now + output, kept), slope, CURVED))
        elif (y >= 0) & (x >= 0):
            before = _in_frames(clean, y, x, frame, height, width, outputs)
            best = tl.maximum(best, tl.load(before + output, kept))
    tl.store(
        _in_pairs(out, down, across, frame, pairs_across, frames, outputs) + output, best, kept
    )
