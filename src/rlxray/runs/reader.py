"""Reading a run folder, whole or while it is written."""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rlxray._internal.errors import InputError
from rlxray.runs.file_cache import FileCache, Tail
from rlxray.runs.lineage import Start, trainings_of
from rlxray.runs.records import EnvInfo, StartRecord
from rlxray.runs.run import Checkpoint, Run
from rlxray.runs.schema import (
    CHECKPOINT_FILE,
    SCHEMAS,
    SEALED_FILE,
    START_FILE,
    STREAM_FILE,
    VERSION,
)
from rlxray.runs.trainings import Training
from rlxray.runs.writer import checksum, recording_now


def is_run_folder(folder: Path) -> bool:
    return bool(_matching(folder / "starts", START_FILE))


def checkpoints_in(folder: Path) -> list[Checkpoint]:
    return [
        Checkpoint(int(match[1]), int(match[2]), path)
        for path, match in _matching(folder / "checkpoints", CHECKPOINT_FILE)
    ]


def unsealed_starts(folder: Path) -> set[int]:
    """Those that are still being written, or were killed."""

    def parts(pattern: Any) -> set[tuple[int, int]]:
        found = (match for name in SCHEMAS for _, match in _matching(folder / name, pattern))
        return {(int(match[1]), int(match[2])) for match in found}

    return {start for start, _ in parts(STREAM_FILE) - parts(SEALED_FILE)}


def read_start(folder: Path, number: int) -> StartRecord:
    return _start(folder / "starts" / f"{number:03}.json", [])


def read_run_folder(
    folder: Path, file_cache: FileCache, remarks: Sequence[str] = ()
) -> list[Training]:
    """Its trainings, in the order that they began."""
    for recorder in list(recording_now):
        recorder.flush()
    notes = list(remarks)
    files = {int(m[1]): _start(path, notes) for path, m in _matching(folder / "starts", START_FILE)}
    tables = {name: _table(folder / name, file_cache, notes) for name in SCHEMAS}
    tables["states"] = _with_trained(tables["states"], tables.pop("trained"))
    checkpoints = checkpoints_in(folder)

    def training(numbers: list[int], own: dict[str, pa.Table]) -> Training:
        newest_first = [files[number] for number in reversed(numbers)]
        run = Run(
            folder.resolve().name,
            **own,
            settings=next((start.settings for start in newest_first if start.settings), {}),
            env=next((start.env for start in newest_first if start.env), EnvInfo()),
            starts={number: files[number].first_step for number in numbers},
            checkpoints=tuple(c for c in checkpoints if c.start in numbers),
            notes=tuple(notes),
        )
        return Training(run, written=max(numbers, default=0))

    # Rows outlive a start's file that was lost, and a start that wrote nothing is no training.
    used = {c.start for c in checkpoints}.union(
        *(table["start"].unique().to_pylist() for table in tables.values())
    )
    files |= {number: StartRecord() for number in used - files.keys()}
    if len(used) < 2:
        return [training(sorted(used) or list(files)[-1:], tables)]
    lines = trainings_of(_starts(sorted(used), files, tables, unsealed_starts(folder)))
    return [
        training(numbers, {name: _rows_of(table, numbers) for name, table in tables.items()})
        for numbers in ([start.number for start in line] for line in lines)
    ]


def _rows_of(table: pa.Table, starts: list[int]) -> pa.Table:
    own = np.isin(table["start"].to_numpy(), starts)
    return table if own.all() else table.filter(own)


def _starts(
    numbers: list[int],
    files: dict[int, StartRecord],
    tables: dict[str, pa.Table],
    unsealed: set[int],
) -> list[Start]:
    def greatest(table: str, column: str) -> dict[int, Any]:
        found = tables[table].select(["start", column]).drop_null()
        starts, values = (each.to_numpy() for each in found.columns)
        return {int(start): values[starts == start].max() for start in np.unique(starts)}

    last_steps = [greatest(table, "step") for table in ("episodes", "scalars")]
    seconds = greatest("episodes", "time")
    crashed = {e["start"] for e in tables["events"].to_pylist() if e["kind"] == "crash"}
    layers = defaultdict(set)
    weights = tables["layers"].select(["start", "kind", "layer", "size"])
    for row in weights.filter(pc.equal(weights["kind"], "weight")).to_pylist():
        layers[row["start"]].add((row["layer"], row["size"]))
    return [
        Start(
            number,
            files[number].first_step,
            max(steps.get(number, 0) for steps in last_steps),
            files[number],
            seconds.get(number, 0.0),
            number not in crashed | unsealed,
            frozenset(layers[number]),
        )
        for number in numbers
    ]


def _matching(folder: Path, pattern: Any) -> list[tuple[Path, Any]]:
    """In the order of their numbers."""
    paths = folder.iterdir() if folder.is_dir() else ()
    found = [(path, match) for path in paths if (match := pattern.fullmatch(path.name))]
    return sorted(found, key=lambda pair: [int(number) for number in pair[1].groups()[:2]])


def _start(path: Path, notes: list[str]) -> StartRecord:
    try:
        stored = json.loads(path.read_bytes() or b'{"version": 1}')
        if stored["version"] <= VERSION:
            return StartRecord.from_json(stored)
    except (ValueError, KeyError, TypeError, RecursionError):
        notes.append(f"starts/{path.name} is damaged, so its settings are unknown.")
        return StartRecord()
    raise InputError(
        f"{path.parents[1]} is a version {stored['version']} run, and this rlxray reads up to "
        f"version {VERSION}. Upgrade rlxray."
    )


def _table(folder: Path, file_cache: FileCache, notes: list[str]) -> pa.Table:
    schema = SCHEMAS[folder.name]
    parts: dict[tuple[int, int], list[pa.RecordBatch]] = {}
    trouble = {}
    # Streams first: one that is sealed meanwhile is then found among the sealed files.
    for path, match in _matching(folder, STREAM_FILE):
        key = int(match[1]), int(match[2])
        try:
            tail = file_cache.tail(path, partial(_read_batches, schema))
        except FileNotFoundError:
            continue
        parts[key] = tail.pieces
        if tail.left_over:
            trouble[key] = (
                f"The last {tail.left_over:,} bytes of {folder.name}/{path.name} "
                "are cut off or damaged, and were skipped."
            )
    for path, match in _matching(folder, SEALED_FILE):
        key = int(match[1]), int(match[2])
        batches = file_cache.whole(path, partial(_read_sealed, schema, int(match[3], 16)))
        if batches is None:
            trouble[key] = f"{folder.name}/{path.name} is damaged, and was skipped."
        else:
            parts[key] = batches
            trouble.pop(key, None)
            file_cache.forget(path.with_name(f"_{match[1]}-{match[2]}.arrows"))
    notes += trouble.values()
    return pa.Table.from_batches([batch for key in sorted(parts) for batch in parts[key]], schema)


def _read_sealed(schema: pa.Schema, expected: int, data: bytes) -> list[pa.RecordBatch] | None:
    if zlib.crc32(data) != expected:
        return None
    try:
        return [
            _widened(batch, schema)
            for batch in pq.ParquetFile(pa.BufferReader(data)).read().to_batches()
        ]
    except (pa.ArrowException, OSError, ValueError):
        return None


def _read_batches(schema: pa.Schema, tail: Tail, data: bytes) -> int:
    source, used = pa.BufferReader(tail.header + data), 0
    skipped = len(tail.header)
    try:
        stream = pa.ipc.open_stream(source)
        if not stream.schema.equals(pa.schema(list(schema)[: len(stream.schema)])):
            return 0
        if not tail.header:
            tail.header, used = data[: source.tell()], source.tell()
        while True:
            batch, metadata = stream.read_next_batch_with_custom_metadata()
            batch.validate(full=True)
            if metadata is None or metadata.get("crc32") != checksum(batch):
                break
            tail.pieces.append(_widened(batch, schema))
            used = source.tell() - skipped
    except (StopIteration, pa.ArrowException, OSError, UnicodeError):
        pass
    return used


def _widened(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A later version only adds columns at the end, which are empty in earlier files."""
    for field in list(schema)[batch.num_columns :]:
        batch = batch.append_column(field, pa.nulls(len(batch), field.type))
    return batch.cast(schema)


def _with_trained(states: pa.Table, trained: pa.Table) -> pa.Table:
    """Null for a start that never said what it trained on."""

    def keys(table: pa.Table) -> Any:
        return table["start"].to_numpy().astype(np.int64) << 40 | table["id"].to_numpy()

    unknown = ~np.isin(states["start"].to_numpy(), trained["start"].to_numpy())
    return states.append_column(
        "trained", pa.array(np.isin(keys(states), keys(trained)), mask=unknown)
    )
