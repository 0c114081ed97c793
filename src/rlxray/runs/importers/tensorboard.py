"""Every scalar of a TensorBoard event file, without TensorBoard.

Events of one tag differ only in their time, step and value. So one of each kind is parsed, and the
rest are read, and their checksums verified, as columns of a matrix.
"""

import json
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rlxray._internal.trees import Array
from rlxray.runs.file_cache import FileCache, Tail
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.protobuf import (
    BFLOAT,
    HALF_FLOATS,
    HPARAMS,
    MALFORMED,
    Outline,
    outline_of,
    varint_at,
)
from rlxray.runs.importers.restarts import Points, chained, stretches_in
from rlxray.runs.meanings import names_evaluation
from rlxray.runs.settings_files import literal

HEADER, FOOTER = 12, 4
CHECKED_BYTES = 400
"""Longer records are mostly pictures and histograms. They are parsed without their checksum."""
_HEAD_BYTES = 1 << 14


class Events(NamedTuple):
    """The records that were read from a file in one go."""

    scalars: dict[str, Points]
    texts: dict[str, str]
    times: Array
    """Of each record, or 0."""
    damaged: int
    unread: set[str]
    """Tags of scalars of a type that is not a real number."""


class TensorBoardImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return "tfevents" in path.name.lower()

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        by_folder: dict[Path, list[Log]] = defaultdict(list)
        beside_evaluations = any(names_evaluation(file.prefix) for file in files)
        for file in files:
            folder = file.path.parent
            if beside_evaluations and folder.name == "train" != context.folder.name:
                file = file._replace(prefix="train/")
            stretches = read_event_log(context.file_cache, file.path, context.notes)
            by_folder[folder] += [file.claim(log, folder) for log in stretches]
        return [
            training
            for stretches in by_folder.values()
            for training in chained(sorted(stretches, key=lambda log: (log.span or (0,))[0]))
        ]


def first_tag(file: Path) -> str:
    """The tag of the file's first summary, or nothing. It reads only the file's beginning."""
    with file.open("rb") as opened:
        data = opened.read(_HEAD_BYTES)
    raw = np.frombuffer(data, np.uint8)
    places, used = _record_places(data, raw)
    for start, end in pairwise([*places[:8], used]):
        if (outline := _outline(raw[start + HEADER : end - FOOTER])) and outline.tags:
            return outline.tags[0]
    return ""


def read_event_log(file_cache: FileCache, file: Path, notes: list[str]) -> list[Log]:
    """One log for each stretch between restarts."""
    tail = file_cache.tail(file, read_events)
    pieces: list[Events] = tail.pieces
    if tail.left_over:
        notes.append(
            f"The last {tail.left_over:,} bytes of an event file are cut off or damaged, "
            "and were skipped."
        )
    if damaged := sum(piece.damaged for piece in pieces):
        notes.append(f"{damaged} damaged event(s) were skipped.")
    if unread := sorted({tag for piece in pieces for tag in piece.unread}):
        notes.append(f"These scalars are not real numbers, and were skipped: {', '.join(unread)}.")
    parts = defaultdict(list)
    for piece in pieces:
        for tag, points in piece.scalars.items():
            parts[tag].append(points)
    scalars = {
        tag: Points(*map(np.concatenate, zip(*own, strict=True))) if own[1:] else own[0]
        for tag, own in parts.items()
    }
    # CleanRL logs its settings as a Markdown table.
    table = "\n".join(piece.texts.get("hyperparameters/text_summary", "") for piece in pieces)
    rows = re.findall(r"^\|(\w+)\|(.*)\|$", table, re.MULTILINE)[1:]
    logs = list(stretches_in(scalars, np.concatenate([[], *(piece.times for piece in pieces)])))
    for log in logs:
        log.settings = {key: literal(text) for key, text in rows}
        for piece in pieces:
            log.settings |= json.loads(piece.texts.get(HPARAMS, "{}"))
    return logs


def read_events(tail: Tail, data: bytes) -> int:
    """Adds the whole records of `data` to `tail`, and returns how many bytes they took."""
    raw = np.frombuffer(data, np.uint8)
    places, used = _record_places(data, raw)
    sizes = np.diff(places, append=used) - HEADER - FOOTER
    found: dict[str, list[tuple[Array, Array, Array]]] = {}
    texts: dict[str, str] = {}
    unread: set[str] = set()
    damaged, times = 0, np.zeros(len(places))
    order = np.argsort(sizes, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1) if len(order) else ():
        size = int(sizes[group[0]])
        rows = sliding_window_view(raw, size + FOOTER)[places[group] + HEADER]
        sound = _checksums_match(rows) if size <= CHECKED_BYTES else np.ones(len(rows), bool)
        damaged += len(rows)
        group, rows = group[sound], rows[sound, :size]
        for outline, alike in _kinds(rows):
            damaged -= len(alike)
            texts |= outline.texts
            unread.update(outline.unread)
            block, records = rows[alike] if outline.values else rows[alike, :16], group[alike]
            if outline.time[1] - outline.time[0] == 8 and outline.time[1] <= block.shape[1]:
                times[records] = _column(block, outline.time[0], "<f8")
            steps = _varints(block[:, slice(*outline.step)]) if outline.values else records
            for tag, start, kind in outline.values:
                found.setdefault(tag, []).append((records, steps, _column(block, start, kind)))
    scalars, before = {}, sum(len(piece.times) for piece in tail.pieces)
    for tag, parts in sorted(found.items(), key=lambda item: min(part[0][0] for part in item[1])):
        index, steps, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(index, kind="stable")
        scalars[tag] = Points(steps[order], values[order], before + index[order])
    if used:
        tail.pieces.append(Events(scalars, texts, times, damaged, unread))
    return used


def _record_places(data: bytes, raw: Array) -> tuple[Array, int]:
    """Each record starts with its length and that length's checksum."""
    places, place, last = [], 0, len(data) - HEADER
    length_at = struct.Struct("<Q").unpack_from
    while place <= last and (end := place + length_at(data, place)[0] + HEADER + FOOTER) <= len(
        data
    ):
        places.append(place)
        place = end
    starts = np.array(places, np.int64)
    if not places:
        return starts, 0
    sound = _checksums_match(sliding_window_view(raw, HEADER)[starts])
    whole = len(starts) if sound.all() else int(sound.argmin())
    return starts[:whole], place if whole == len(starts) else places[whole]


@cache
def _crc_table() -> Array:
    """CRC-32C, two bytes at a time."""
    table = np.arange(1 << 16, dtype=np.uint32)
    for _ in range(16):
        table = (table >> 1) ^ np.where(table & 1, np.uint32(0x82F63B78), np.uint32(0))
    return table


def _checksums_match(rows: Array) -> Array:
    """The last four bytes of each row are the masked checksum of the others."""
    size, table = rows.shape[1] - 4, _crc_table()
    crc = np.full(len(rows), 0xFFFFFFFF, np.uint32)
    for pair in np.ascontiguousarray(rows[:, : size & ~1]).view("<u2").T:
        crc = table.take(crc.astype(np.uint16) ^ pair) ^ (crc >> 16)
    if size & 1:
        crc = table.take((crc.astype(np.uint8) ^ rows[:, size - 1]).astype(np.uint16) << 8) ^ (
            crc >> 8
        )
    crc = ~crc
    return (crc >> 15 | crc << 17) + np.uint32(0xA282EAD8) == rows[:, size:].copy().view("<u4")[
        :, 0
    ]


def _kinds(rows: Array) -> Iterator[tuple[Outline, Array]]:
    """Each outline, with the rows that have it. Rows that cannot be parsed are left out."""
    left = list(reversed(range(len(rows))))
    while left:
        first = _outline(rows[left[-1]])
        if first is None or not first.values:
            row = left.pop()
            if first:
                yield first, np.array([row])
            continue
        fixed = _fixed_bits(first, rows.shape[1])
        keys = (rows[left] & fixed).view(f"V{len(fixed)}")[:, 0].tolist()
        groups = defaultdict(list)
        for row, key in zip(left, keys, strict=True):
            groups[key].append(row)
        left = []
        for alike in groups.values():
            outline = _outline(rows[alike[0]])
            if outline and (len(alike) == 1 or (_fixed_bits(outline, len(fixed)) == fixed).all()):
                yield outline, np.array(alike[::-1])
            else:
                left += alike
        left.sort(reverse=True)


def _outline(row: Array) -> Outline | None:
    try:
        return outline_of(row.tobytes())
    except MALFORMED:
        return None


def _fixed_bits(outline: Outline, size: int) -> Array:
    """The bits that all events with this outline share."""
    fixed = np.full(size, 255, np.uint8)
    fixed[slice(*outline.time)] = 0
    fixed[slice(*outline.step)] = 128
    for _, start, kind in outline.values:
        if not kind.startswith("varint"):
            fixed[start : start + int(kind[2])] = 0
    return fixed


def _varints(columns: Array) -> Array:
    numbers = np.zeros(len(columns), np.int64)
    for index, column in enumerate(columns.T):
        numbers |= (column & 127).astype(np.int64) << 7 * index
    return numbers


def _column(rows: Array, start: int, kind: str) -> Array:
    with np.errstate(invalid="ignore"):
        if kind.startswith("varint"):
            # Its bytes are part of the outline, so every row has the same number.
            number = np.full(len(rows), varint_at(rows[0].tobytes(), start)[0], np.int64)
            kind = kind.removeprefix("varint ")
            if kind not in HALF_FLOATS:
                return number.astype(kind).astype(float)
            stored = number.astype("<u2")
        else:
            stored = rows[:, start : start + int(kind[2])].copy().view(f"<u{kind[2]}")[:, 0]
        if kind == BFLOAT:
            stored, kind = stored.astype("<u4") << 16, "<f4"
        return stored.view(kind).astype(float)
