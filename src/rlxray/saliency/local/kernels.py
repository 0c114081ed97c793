"""Layers on patches, compiled by Numba. Threads split the work by frame.

A layer's activations are a tuple (clean, boxes, starts, values):

- clean[frame, y, x] is a cell's channels without any mask.
- boxes[frame, y, x] = (top, bottom, left, right) is the part of the mask grid that can change it.
- values[starts[frame, y, x]:] holds its channels under each of those masks, column by column.

`sources[o, k]` is the input cell under tap k of output cell o, along one axis, or −1 in padding.
`targets[i, k]` is the other way round.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from rlxray.saliency.local.tiles import address, multiply
from rlxray.trees import Array

Cells = tuple[Array, Array, Array, Array]
NO_BOX = (1 << 20, 0, 1 << 20, 0)
"""Empty, and neutral in a union."""


@njit(cache=True)
def reach(boxes: Array, row_sources: Array, column_sources: Array) -> Array:
    """The boxes of a layer's outputs: each the union of the boxes under its taps."""
    out = np.empty((len(boxes), len(row_sources), len(column_sources), 4), np.int64)
    for frame, y, x in np.ndindex(out.shape[:3]):
        top, bottom, left, right = NO_BOX
        for ky in range(row_sources.shape[1]):
            for kx in range(column_sources.shape[1]):
                row, column = row_sources[y, ky], column_sources[x, kx]
                if row >= 0 and column >= 0:
                    i, tall, j, wide = _box(boxes, frame, row, column)
                    if tall:
                        top, bottom = min(top, i), max(bottom, i + tall)
                        left, right = min(left, j), max(right, j + wide)
        for side, edge in enumerate((top, bottom, left, right)):
            out[frame, y, x, side] = edge
    return out


@njit(cache=True, parallel=True)
def spread(out: Cells, change: Array, weights: Array, rows: Any, columns: Any) -> None:
    for frame in prange(len(change)):
        _spread(np.int64(frame), out, change, weights, rows, columns)


@njit(cache=True, parallel=True)
def convolve(out: Cells, cells: Cells, weights: Array, rows: Array, columns: Array) -> None:
    for frame in prange(len(cells[0])):
        _convolve(np.int64(frame), out, cells, weights, rows, columns)


@njit(cache=True, parallel=True)
def maximum(out: Cells, cells: Cells, rows: Array, columns: Array) -> None:
    for frame in prange(len(cells[0])):
        _maximum(np.int64(frame), out, cells, rows, columns)


@njit(cache=True)
def scatter(batch: Array, cells: Cells, slots: Array) -> None:
    """Write each patch over batch[slots[frame, i, j]], which holds the clean frame already."""
    clean, boxes, starts, values = cells
    for frame, y, x in np.ndindex(starts.shape):
        top, tall, left, wide = _box(boxes, frame, y, x)
        for j, i in np.ndindex(wide, tall):
            slot = slots[frame, top + i, left + j]
            if slot >= 0:
                source, target = values[starts[frame, y, x] + j * tall + i], batch[slot, y, x]
                for channel in range(clean.shape[3]):
                    target[channel] = source[channel]


@njit
def _spread(frame: int, out: Cells, change: Array, weights: Array, rows: Any, columns: Any) -> None:
    """The first layer, which is linear in M ⊙ change with M = rows[i] ⊗ columns[j].

    So contract the channels once a cell, then the columns once a mask column, then the rows.
    `rows` and `columns` are (sources, mask weights under each tap). The rows have one more tap, of
    weight 1, which adds the clean activation.
    """
    clean, boxes, starts, values = out
    (row_sources, row_taps), (column_sources, column_taps) = rows, columns
    taps_down, taps_across, channels, width = weights.shape
    grid_rows, grid_columns = row_taps.shape[1], column_taps.shape[1]
    counting = np.arange(max(channels, taps_down + 1, taps_across, grid_rows, grid_columns))
    by_tap = np.empty((taps_across, taps_down, width), np.float32)
    by_column = np.zeros((grid_columns, taps_down + 1, width), np.float32)
    column_offsets, row_offsets = counting * (taps_down + 1) * width, counting * width
    for y, x in np.ndindex(starts.shape[1:]):
        top, tall, left, wide = _box(boxes, frame, y, x)
        if not tall:
            continue
        # Taken in the loop: Numba frees an array after its last use, and an address is not one.
        every = address(counting)
        for ky, kx in np.ndindex(taps_down, taps_across):
            row, column = row_sources[y, ky], column_sources[x, kx]
            depth = channels if row >= 0 and column >= 0 else 0
            pixel, tap = address(change, frame, row, column), address(weights, ky, kx)
            multiply(address(by_tap, kx, ky), every, 1, width, pixel, 0, tap, width, every, depth, False)
        span = taps_down * width
        multiply(
            *(address(by_column), address(column_offsets), wide, span),
            *(address(column_taps, x, left), taps_across, address(by_tap), span, every, taps_across, False),
        )
        for j in range(wide):
            for channel in range(clean.shape[3]):
                by_column[j, taps_down, channel] = clean[frame, y, x, channel]
        for j in range(wide):
            multiply(
                *(address(values, starts[frame, y, x] + j * tall), address(row_offsets), tall, width),
                *(address(row_taps, y, top), taps_down + 1, address(by_column, j), width),
                *(every, taps_down + 1, False),
            )


@njit
def _convolve(
    frame: int, out: Cells, cells: Cells, weights: Array, row_targets: Array, column_targets: Array
) -> None:
    """Start from the clean output, and add what each input cell's change contributes.

    Channels that no mask changes, such as dead ReLUs, are skipped.
    """
    clean, boxes, starts, values = cells
    out_clean, out_boxes, out_starts, out_values = out
    taps_down, taps_across, blocks, channels, block = weights.shape
    for y, x in np.ndindex(out_starts.shape[1:]):
        _, tall, _, wide = _box(out_boxes, frame, y, x)
        start = out_starts[frame, y, x]
        _fill(out_values[start : start + tall * wide], out_clean[frame, y, x])

    most = max(1, boxes[frame, :, :, 1].max() * boxes[frame, :, :, 3].max())
    changes, offsets = np.empty((most, channels), np.float32), np.empty(most, np.int64)
    moved, live = np.empty(channels, np.float32), np.empty(channels, np.int64)
    for y, x in np.ndindex(starts.shape[1:]):
        top, tall, left, wide = _box(boxes, frame, y, x)
        if not tall:
            continue
        start = starts[frame, y, x]
        _subtract(changes, moved, values[start : start + tall * wide], clean[frame, y, x])
        depth = 0
        for channel in range(channels):
            live[depth] = channel
            depth += moved[channel] != 0
        for ky, kx in np.ndindex(taps_down if depth else 0, taps_across):
            row, column = row_targets[y, ky], column_targets[x, kx]
            if row < 0 or column < 0:
                continue
            out_top, out_tall, out_left, _ = _box(out_boxes, frame, row, column)
            corner = out_starts[frame, row, column] + (left - out_left) * out_tall + top - out_top
            for j in range(wide):
                for i in range(tall):
                    offsets[j * tall + i] = (corner + j * out_tall + i) * blocks * block
            for part in range(blocks):
                multiply(
                    *(address(out_values) + 4 * part * block, address(offsets), tall * wide, block),
                    *(address(changes), channels, address(weights, ky, kx, part), block),
                    *(address(live), depth, True),
                )


@njit
def _maximum(
    frame: int, out: Cells, cells: Cells, row_sources: Array, column_sources: Array
) -> None:
    """Max pooling. With one tap, it copies patches into larger boxes."""
    clean, boxes, starts, values = cells
    _, out_boxes, out_starts, out_values = out
    lowest = np.full(clean.shape[3], -np.inf, np.float32)
    for y, x in np.ndindex(out_starts.shape[1:]):
        out_top, out_tall, out_left, out_wide = _box(out_boxes, frame, y, x)
        start = out_starts[frame, y, x]
        best = out_values[start : start + out_tall * out_wide]
        _fill(best, lowest)
        for ky, kx in np.ndindex(row_sources.shape[1], column_sources.shape[1]):
            row, column = row_sources[y, ky], column_sources[x, kx]
            if row < 0 or column < 0:
                continue
            top, tall, left, wide = _box(boxes, frame, row, column)
            for j, i in np.ndindex(out_wide, out_tall):
                down, across = out_top + i - top, out_left + j - left
                if 0 <= down < tall and 0 <= across < wide:
                    _raise(best[j * out_tall + i], values[starts[frame, row, column] + across * tall + down], len(lowest))
                else:
                    _raise(best[j * out_tall + i], clean[frame, row, column], len(lowest))


@njit
def _box(boxes: Array, frame: int, y: int, x: int) -> tuple[int, int, int, int]:
    """Top, height, left and width."""
    top, left = boxes[frame, y, x, 0], boxes[frame, y, x, 2]
    return top, max(boxes[frame, y, x, 1] - top, 0), left, max(boxes[frame, y, x, 3] - left, 0)


@njit
def _fill(rows: Array, row: Array) -> None:
    for index in range(len(rows)):
        for channel in range(len(row)):
            rows[index, channel] = row[channel]


@njit
def _subtract(changes: Array, moved: Array, rows: Array, clean: Array) -> None:
    for channel in range(len(clean)):
        moved[channel] = 0
    for index in range(len(rows)):
        for channel in range(len(clean)):
            change = rows[index, channel] - clean[channel]
            changes[index, channel] = change
            moved[channel] += abs(change)


@njit(fastmath={"nnan", "nsz"})
def _raise(best: Array, row: Array, channels: int) -> None:
    for channel in range(channels):
        best[channel] = max(best[channel], row[channel])
