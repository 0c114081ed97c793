"""The `run-*.wandb` file that W&B keeps beside each run, online or offline.

It is a LevelDB log of protobuf records. The field numbers are from W&B's wandb_internal.proto.
Only the history, the settings, the name and the last error are read: the file also holds the user's
email address and host name.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import flattened
from rlxray.runs.file_cache import Tail
from rlxray.runs.importers.crashes import crash_in
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.protobuf import MALFORMED, fields_of, varint_at
from rlxray.runs.importers.records import Record, logs_of, record_of
from rlxray.runs.settings_files import literal

MAGIC, BLOCK, HEADER = b":W&B", 1 << 15, 7
WHOLE, FIRST, MIDDLE, LAST = 1, 2, 3, 4
HISTORY, OUTPUT, CONFIG, RAW_OUTPUT, RUN, EXIT = 2, 4, 5, 13, 17, 18
KEPT_OUTPUT = 20_000


@dataclass
class _Contents:
    history: list[Record] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    output: str = ""
    """The end of what the training printed."""
    exit_code: int = 0
    damaged: int = 0


class WandbImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.suffix == ".wandb"

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            with context.skipping_bad_file():
                logs += _read(file, context)
        return logs


def _read(file: LogFile, context: ImportContext) -> list[Log]:
    tail, name = context.file_cache.tail(file.path, _read_records), file.path.name
    found: _Contents = tail.pieces[0] if tail.pieces else _Contents()
    if found.damaged or tail.left_over:
        context.notes.append(f"{name}: cut-off or damaged records were skipped.")
    stamps = (each.get("_timestamp") for each in found.history)
    times = np.array([time if isinstance(time, float) else 0.0 for time in stamps])
    clocks = ("_timestamp", "_runtime")
    records = [
        {tag: cell for tag, cell in each.items() if tag not in clocks} for each in found.history
    ]
    step = context.step_column
    if step is None and any("global_step" in each for each in records):
        step = "global_step"
    # A record of pictures alone has nothing but W&B's own step.
    records = [each if len(each) > 1 else {} for each in records]
    logs = logs_of(records, name, step, context.notes, times, carry_steps=True)
    for log in logs:
        log.settings = dict(flattened(found.settings))
        file._replace(label=file.label or found.name).claim(log)
    for log in logs[-1:] if found.exit_code else ():
        log.crash = crash_in(found.output) or f"the exit code {found.exit_code}"
    return logs


def _read_records(tail: Tail, data: bytes) -> int:
    """A damaged record costs the rest of its block, since its length cannot be trusted."""
    if not (tail.offset or data.startswith(MAGIC) or MAGIC.startswith(data)):
        raise InputError("A .wandb file does not begin as W&B writes it.")
    tail.pieces = tail.pieces or [_Contents()]
    found = tail.pieces[0]
    place = used = 0 if tail.offset else HEADER if len(data) >= HEADER else 0
    parts: list[bytes] | None = None
    while place + HEADER <= len(data):
        room = BLOCK - (tail.offset + place) % BLOCK
        checksum, length, kind = struct.unpack_from("<IHB", data, place)
        body = data[place + HEADER : place + HEADER + length]
        if room < HEADER:
            place += room
        elif HEADER + length > room or zlib.crc32(body, zlib.crc32(bytes([kind]))) != checksum:
            if place + room > len(data):
                break  # It may still be being written.
            found.damaged += any(data[place : place + room])
            place, parts = place + room, None
        else:
            place += HEADER + length
            parts = [body] if kind in (WHOLE, FIRST) else parts and [*parts, body]
            if parts and kind in (WHOLE, LAST):
                try:
                    _take(b"".join(parts), found)
                except (*MALFORMED, ValueError, RecursionError, OverflowError):
                    found.damaged += 1
                parts = None
        used = used if parts else place
    return used


def _take(record: bytes, found: _Contents) -> None:
    for kind, start, end in fields_of(record, 0, len(record)):
        if kind == HISTORY:
            found.history.append(record_of(_items(record, start, end)))
        elif kind == CONFIG:
            found.settings |= _items(record, start, end)
        elif kind in (RUN, EXIT, OUTPUT, RAW_OUTPUT):
            parts = {number: span for number, *span in fields_of(record, start, end)}
            if kind == RUN:
                found.name = record[slice(*parts.get(8, (0, 0)))].decode() or found.name
                found.settings |= _items(record, *parts.get(4, (0, 0)))
            elif kind == EXIT:
                found.exit_code = varint_at(record, parts[1][0])[0] if 1 in parts else 0
            else:
                line = record[slice(*parts.get(3, (0, 0)))].decode(errors="replace")
                found.output = (found.output + line)[-KEPT_OUTPUT:]


def _items(record: bytes, start: int, end: int) -> dict[str, Any]:
    """Each item is a key, or the parts of a nested one, and a value in JSON."""
    items = {}
    for number, first, last in fields_of(record, start, end):
        keys, value = [], b"null"
        for part, low, high in fields_of(record, first, last) if number == 1 else ():
            if part == 16:
                value = record[low:high]
            elif part in (1, 2):
                keys.append(record[low:high].decode())
        if keys and keys[0] != "_wandb":
            item = literal(value.decode(errors="replace"))
            # Pictures, tables and histograms are described by dicts.
            if not (isinstance(item, dict) and "_type" in item):
                items["/".join(keys)] = item
    media = tuple(key.removesuffix("_type") for key in items if key.endswith("/_type"))
    return {key: item for key, item in items.items() if not key.startswith(media)}
