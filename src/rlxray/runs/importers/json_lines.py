"""One JSON object a line, as RLlib, SB3, DreamerV3 and many training loops write."""

import json
from pathlib import Path

from rlxray._internal.errors import InputError
from rlxray._internal.trees import flattened
from rlxray.runs.file_cache import FileCache, Tail
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.records import logs_of, record_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_json_log(
    file_cache: FileCache, file: Path, step: str | None, notes: list[str]
) -> list[Log]:
    tail, name = file_cache.tail(file, _read_lines), file.name
    records = [record for record in tail.pieces if record is not None]
    skipped = len(tail.pieces) - len(records) + bool(tail.left_over)
    if skipped and not records:
        raise InputError(f"{name} is not a log with one JSON object on each line.")
    notes += [f"{name}: {skipped} cut-off or damaged line(s) were skipped."] * bool(skipped)
    logs = logs_of(records, name, step, notes, carry_steps=True)
    for log in logs if tail.header else ():
        log.settings = dict(flattened(json.loads(tail.header)["config"]))
    return logs


def _read_lines(tail: Tail, data: bytes) -> int:
    """Adds each line's numbers, or None. The last line with settings becomes the header."""
    lines = data.splitlines(keepends=True)
    for line in filter(bytes.strip, lines):
        try:
            record = json.loads(line)
            settings = record.pop("config", None)
            numbers = record_of(record)
        except (ValueError, AttributeError, TypeError, OverflowError, RecursionError):
            if not line.endswith((b"\n", b"\r")):
                return len(data) - len(line)
            tail.pieces.append(None)
        else:
            tail.pieces.append(numbers)
            if isinstance(settings, dict):
                tail.header = line
    return len(data)
