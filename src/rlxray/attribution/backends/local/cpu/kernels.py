"""Layers on patches, compiled by Numba. Threads split the work by frame.

`sources[o, k]` is the input cell under tap k of output cell o, along one axis, or −1 in padding.
`targets[i, k]` is the other way round.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit, prange

from rlxray._internal.trees import Array
from rlxray.attribution.backends.local.cpu.simd import address, differences, multiply, raise_to

TOP, BOTTOM, LEFT, RIGHT, FRESH = range(5)
NO_BOX = (1 << 20, 0, 1 << 20, 0)
"""Empty, and neutral in a union."""


class Cells(NamedTuple):
    """One layer's activations under every mask."""

    clean: Array
    """(frames, height, width, channels), without any mask."""
    boxes: Array
    """For each cell: the TOP, BOTTOM, LEFT and RIGHT of the part of the mask grid that can change
    it, and whether it is FRESH. If not, it shares the rows of the frame before."""
    starts: Array
    """For each cell: its first row of `values`."""
    values: Array
    """A row of channels for each mask in a cell's box, column by column."""


class FirstLayer(NamedTuple):
    """A convolution of clean + M ⊙ change, where M is a row profile times a column profile."""

    clean: Array
    """Its output without any mask."""
    change: Array
    weights: Array
    row_sources: Array
    column_sources: Array
    row_taps: Array
    """(y, mask row, tap): the profile under each tap, and then a 1, which adds `clean`."""
    column_taps: Array


@njit(cache=True, parallel=True)
def pixel_boxes(clean: Array, change: Array, rows: Array, columns: Array, run: int) -> Array:
    """`rows[y]` is the span of mask rows that cover y. Every `run`-th frame is wholly fresh."""
    frames, height, width, _ = change.shape
    boxes = np.empty((frames, height, width, 5), np.int32)
    for frame in prange(len(boxes)):
        _pixel_boxes(np.int64(frame), boxes, clean, change, rows, columns, run)
    return boxes


@njit(cache=True, parallel=True)
def reach(boxes: Array, row_sources: Array, column_sources: Array) -> Array:
    """The boxes of a layer's outputs: each the union of the boxes under its taps."""
    out = np.empty((len(boxes), len(row_sources), len(column_sources), 5), np.int32)
    for frame in prange(len(boxes)):
        _reach(np.int64(frame), out, boxes, row_sources, column_sources)
    return out


def union(boxes: Array, others: Array) -> Array:
    both = np.maximum(boxes, others)
    for side in (TOP, LEFT):
        np.minimum(boxes[..., side], others[..., side], out=both[..., side])
    return both


@njit(cache=True)
def number_rows(boxes: Array) -> tuple[Array, int]:
    """The `starts` for these boxes, and the rows in all."""
    starts, total = np.empty(boxes.shape[:3], np.int64), 0
    for frame, y, x in np.ndindex(starts.shape):
        if boxes[frame, y, x, FRESH]:
            _, tall, _, wide = _box(boxes, frame, y, x)
            starts[frame, y, x] = total
            total += tall * wide
        else:
            starts[frame, y, x] = starts[frame - 1, y, x]
    return starts, total


@njit(cache=True, parallel=True)
def spread(out: Cells, layer: FirstLayer) -> None:
    for frame in prange(len(out.clean)):
        _spread(np.int64(frame), out, layer)


@njit(cache=True, parallel=True)
def convolve(
    out: Cells,
    cells: Cells,
    layer: FirstLayer,
    rectifier: tuple[float, bool],
    weights: Array,
    targets: tuple[Array, Array],
) -> None:
    for frame in prange(len(out.clean)):
        _convolve(np.int64(frame), out, cells, layer, rectifier, weights, targets)


@njit(cache=True, parallel=True)
def maximum(out: Cells, cells: Cells, row_sources: Array, column_sources: Array) -> None:
    for frame in prange(len(out.clean)):
        _maximum(np.int64(frame), out, cells, row_sources, column_sources)


@njit(cache=True, parallel=True)
def scatter(batch: Array, cells: Cells, slots: Array) -> None:
    """Write each patch over batch[slots[frame, i, j]], which holds the clean frame already."""
    for frame in prange(len(slots)):
        _scatter(np.int64(frame), batch, cells, slots)


@njit
def _pixel_boxes(
    frame: int, boxes: Array, clean: Array, change: Array, rows: Array, columns: Array, run: int
) -> None:
    first, before = frame % run == 0, max(frame - 1, 0)
    for y, x in np.ndindex(change.shape[1:3]):
        moved, fresh = False, first
        for c in range(change.shape[3]):
            moved |= change[frame, y, x, c] != 0
            fresh |= change[frame, y, x, c] != change[before, y, x, c]
            fresh |= clean[frame, y, x, c] != clean[before, y, x, c]
        top, bottom, left, right = rows[y, 0], rows[y, 1], columns[x, 0], columns[x, 1]
        if not (moved and top < bottom and left < right):
            top, bottom, left, right = NO_BOX
        _set_box(boxes, frame, y, x, top, bottom, left, right, fresh)


@njit
def _reach(frame: int, out: Array, boxes: Array, row_sources: Array, column_sources: Array) -> None:
    for y, x in np.ndindex(out.shape[1:3]):
        (top, bottom, left, right), fresh = NO_BOX, frame == 0
        for ky in range(row_sources.shape[1]):
            for kx in range(column_sources.shape[1]):
                row, column = row_sources[y, ky], column_sources[x, kx]
                if row >= 0 and column >= 0:
                    top = min(top, boxes[frame, row, column, TOP])
                    bottom = max(bottom, boxes[frame, row, column, BOTTOM])
                    left = min(left, boxes[frame, row, column, LEFT])
                    right = max(right, boxes[frame, row, column, RIGHT])
                    fresh |= boxes[frame, row, column, FRESH] != 0
        _set_box(out, frame, y, x, top, bottom, left, right, fresh)


@njit
def _scatter(frame: int, batch: Array, cells: Cells, slots: Array) -> None:
    clean, boxes, starts, values = cells
    for y, x in np.ndindex(starts.shape[1:]):
        top, tall, left, wide = _box(boxes, frame, y, x)
        for j, i in np.ndindex(wide, tall):
            slot, row = slots[frame, top + i, left + j], starts[frame, y, x] + j * tall + i
            if slot >= 0:
                for channel in range(clean.shape[3]):
                    batch[slot, y, x, channel] = values[row, channel]


@njit
def _spread(frame: int, out: Cells, layer: FirstLayer) -> None:
    scratch = _scratch(layer)
    for y, x in np.ndindex(out.starts.shape[1:]):
        box = _box(out.boxes, frame, y, x)
        if box[1] and out.boxes[frame, y, x, FRESH]:
            rows = address(out.values, out.starts[frame, y, x])
            _spread_cell(rows, frame, y, x, box, layer, scratch)


@njit
def _scratch(layer: FirstLayer) -> tuple[Array, ...]:
    taps_down, taps_across, channels, width = layer.weights.shape
    grid_rows, grid_columns = layer.row_taps.shape[1], layer.column_taps.shape[1]
    counting = np.arange(max(channels, taps_down + 1, taps_across, grid_rows, grid_columns))
    column_offsets, row_offsets = counting.copy(), counting.copy()
    for index in range(len(counting)):
        column_offsets[index] *= (taps_down + 1) * width
        row_offsets[index] *= width
    by_tap = np.empty((taps_across, taps_down, width), np.float32)
    by_column = np.zeros((grid_columns, taps_down + 1, width), np.float32)
    return counting, column_offsets, row_offsets, by_tap, by_column


@njit(_nrt=False)
def _spread_cell(
    rows: int,
    frame: int,
    y: int,
    x: int,
    box: tuple[Any, ...],
    layer: FirstLayer,
    scratch: tuple[Array, ...],
) -> None:
    """The layer is linear in the mask, and the mask is separable.

    So contract the channels once, then the columns once for each mask column, then the rows.
    """
    top, tall, left, wide = box
    counting, column_offsets, row_offsets, by_tap, by_column = scratch
    taps_down, taps_across, channels, width = layer.weights.shape
    every, span, overwrite = address(counting), taps_down * width, np.bool_(False)
    for ky in range(taps_down):
        for kx in range(taps_across):
            row, column = layer.row_sources[y, ky], layer.column_sources[x, kx]
            multiply(
                (address(by_tap, kx, ky), every, np.int64(1), width),
                (address(layer.change, frame, row, column), channels),
                (address(layer.weights, ky, kx), width),
                (every, channels if row >= 0 and column >= 0 else 0),
                overwrite,
            )
    multiply(
        (address(by_column), address(column_offsets), wide, span),
        (address(layer.column_taps, x, left), taps_across),
        (address(by_tap), span),
        (every, taps_across),
        overwrite,
    )
    for j in range(wide):
        for channel in range(layer.clean.shape[3]):
            by_column[j, taps_down, channel] = layer.clean[frame, y, x, channel]
    for j in range(wide):
        multiply(
            (rows + 4 * j * tall * width, address(row_offsets), tall, width),
            (address(layer.row_taps, y, top), taps_down + 1),
            (address(by_column, j), width),
            (every, taps_down + 1),
            overwrite,
        )


@njit
def _convolve(
    frame: int,
    out: Cells,
    cells: Cells,
    layer: FirstLayer,
    rectifier: tuple[float, bool],
    weights: Array,
    targets: tuple[Array, Array],
) -> None:
    """Start from the clean output, and add what each input cell's change contributes.

    The inputs are rectify(`cells.values`), or rectify(`layer`) if that is not empty; those are then
    made a cell at a time and never leave the cache. Channels that no mask moves are skipped.
    """
    clean, boxes, starts, values = cells
    taps_down, taps_across, blocks, channels, block = weights.shape
    width, most = values.shape[1], 1
    for y, x in np.ndindex(out.starts.shape[1:]):
        _, tall, _, wide = _box(out.boxes, frame, y, x)
        most = max(most, tall * wide)
        if out.boxes[frame, y, x, FRESH]:
            _fill(out.values, out.starts[frame, y, x], tall * wide, out.clean[frame, y, x])

    scratch = _scratch(layer)
    changes, offsets = np.empty((most, width), np.float32), np.empty(most, np.int64)
    base, moved = np.zeros(width, np.float32), np.empty(width, np.float32)
    live, taps = np.empty(channels, np.int64), np.empty((taps_down * taps_across, 4), np.int64)
    for y, x in np.ndindex(starts.shape[1:]):
        top, tall, left, wide = box = _box(boxes, frame, y, x)
        used = 0
        for ky in range(taps_down if tall else 0):
            for kx in range(taps_across):
                row, column = targets[0][y, ky], targets[1][x, kx]
                if row >= 0 and column >= 0 and out.boxes[frame, row, column, FRESH]:
                    taps[used, 0], taps[used, 1], taps[used, 2], taps[used, 3] = ky, kx, row, column
                    used += 1
        if not used:
            continue

        rows = address(values, starts[frame, y, x])
        if len(layer.change):
            rows = address(changes)
            _spread_cell(rows, frame, y, x, box, layer, scratch)
        for channel in range(channels):
            base[channel] = clean[frame, y, x, channel]
        slope, curved = np.float32(rectifier[0]), rectifier[1]
        differences(
            address(changes), address(moved), rows, address(base), tall * wide, width, slope, curved
        )
        depth = 0
        for channel in range(channels):
            live[depth] = channel
            depth += moved[channel] != 0

        for tap in range(used if depth else 0):
            ky, kx, row, column = taps[tap, 0], taps[tap, 1], taps[tap, 2], taps[tap, 3]
            out_top, out_tall, out_left, _ = _box(out.boxes, frame, row, column)
            corner = out.starts[frame, row, column] + (left - out_left) * out_tall + top - out_top
            for j in range(wide):
                for i in range(tall):
                    offsets[j * tall + i] = (corner + j * out_tall + i) * blocks * block
            for part in range(blocks):
                multiply(
                    (address(out.values) + 4 * part * block, address(offsets), tall * wide, block),
                    (address(changes), width),
                    (address(weights, ky, kx, part), block),
                    (address(live), depth),
                    np.bool_(True),
                )


@njit
def _maximum(
    frame: int, out: Cells, cells: Cells, row_sources: Array, column_sources: Array
) -> None:
    """Max pooling. With one tap, it copies patches into larger boxes."""
    clean, boxes, starts, values = cells
    width, repeated = values.shape[1], np.int64(0)
    lowest, base = np.full(width, -np.inf, np.float32), np.zeros(width, np.float32)
    for y, x in np.ndindex(out.starts.shape[1:]):
        out_top, out_tall, out_left, out_wide = _box(out.boxes, frame, y, x)
        if not out.boxes[frame, y, x, FRESH]:
            continue
        _fill(out.values, out.starts[frame, y, x], out_tall * out_wide, lowest)
        for ky, kx in np.ndindex(row_sources.shape[1], column_sources.shape[1]):
            row, column = row_sources[y, ky], column_sources[x, kx]
            if row < 0 or column < 0:
                continue
            for channel in range(clean.shape[3]):
                base[channel] = clean[frame, row, column, channel]
            top, tall, left, wide = _box(boxes, frame, row, column)
            for j in range(out_wide):
                # A column of masks is clean, then changed, then clean again.
                first, across = out.starts[frame, y, x] + j * out_tall, out_left + j - left
                above, changed = (top - out_top, tall) if 0 <= across < wide else (0, 0)
                source = address(values, starts[frame, row, column] + across * tall)
                raise_to(address(out.values, first), address(base), repeated, above, width)
                raise_to(address(out.values, first + above), source, width, changed, width)
                done = above + changed
                rest = address(out.values, first + done)
                raise_to(rest, address(base), repeated, out_tall - done, width)


@njit
def _box(boxes: Array, frame: int, y: int, x: int) -> tuple[Any, ...]:
    """Top, height, left and width."""
    top, left = np.int64(boxes[frame, y, x, TOP]), np.int64(boxes[frame, y, x, LEFT])
    tall, wide = boxes[frame, y, x, BOTTOM] - top, boxes[frame, y, x, RIGHT] - left
    return top, max(tall, 0), left, max(wide, 0)


@njit
def _set_box(boxes: Array, frame: int, y: int, x: int, *sides: int) -> None:
    boxes[frame, y, x, TOP], boxes[frame, y, x, BOTTOM] = sides[0], sides[1]
    boxes[frame, y, x, LEFT], boxes[frame, y, x, RIGHT] = sides[2], sides[3]
    boxes[frame, y, x, FRESH] = sides[4]


@njit
def _fill(values: Array, start: int, count: int, row: Array) -> None:
    for index in range(start, start + count):
        for channel in range(len(row)):
            values[index, channel] = row[channel]
