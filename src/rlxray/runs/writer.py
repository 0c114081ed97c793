"""Writing a run folder. Nothing that an earlier start wrote is touched."""

import json
import os
import weakref
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from rlxray._internal.files import remove_unless_open, replacing
from rlxray._internal.privacy import without_secrets
from rlxray.runs.records import StartRecord
from rlxray.runs.schema import SCHEMAS

SEAL_BYTES = 8 << 20


class Flushable(Protocol):
    def flush(self) -> None: ...


recording_now: weakref.WeakSet[Flushable] = weakref.WeakSet()
"""Recorders of this process. Reading a run flushes them, so that it sees the very last step."""


class RunWriter:
    """Rows wait in memory until `flush`. The caller keeps threads apart."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "starts").mkdir(parents=True, exist_ok=True)
        for self.start in count(1):
            try:
                self._start_file.touch(exist_ok=False)
                break
            except FileExistsError:
                continue
        self.record = StartRecord()
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._streams: dict[str, _Stream] = {}
        self._parts = count()
        self.describe()

    def describe(self, **changes: Any) -> None:
        """Sets these fields of the `StartRecord`, and writes it."""
        if "settings" in changes:
            changes["settings"] = without_secrets(changes["settings"])
        self.record = replace(self.record, **changes)
        with replacing(self._start_file) as draft:
            draft.write_text(self._described(), "utf-8")

    def add(self, table: str, step: int, **columns: Any) -> None:
        self._rows[table].append({"start": self.start, "step": step, **columns})

    def add_event(self, step: int, kind: str, text: str) -> None:
        self.add("events", step, kind=kind, text=without_secrets(text))

    def checkpoint_path(self, step: int) -> Path:
        (self.folder / "checkpoints").mkdir(exist_ok=True)
        return self.folder / "checkpoints" / f"{self.start:03}-{step:010}.safetensors"

    def flush(self) -> None:
        # A heartbeat, by which a reader tells a slow training from a killed one.
        with suppress(OSError):
            os.utime(self._start_file)
        while self._rows:
            table, rows = self._rows.popitem()
            if table not in self._streams:
                name = f"{self.start:03}-{next(self._parts):05}"
                self._streams[table] = _Stream(self.folder / table, name, SCHEMAS[table])
            if self._streams[table].write(rows) > SEAL_BYTES:
                self._streams.pop(table).seal()

    def close(self) -> None:
        self.flush()
        while self._streams:
            self._streams.popitem()[1].seal()

    @property
    def intact(self) -> bool:
        """False once the folder was deleted, even if another recording has made it again."""
        try:
            return self._start_file.read_text("utf-8") == self._described()
        except OSError:
            return False

    def _described(self) -> str:
        return json.dumps(self.record.as_json(), indent=1, default=str)

    @property
    def _start_file(self) -> Path:
        return self.folder / "starts" / f"{self.start:03}.json"


def checksum(batch: pa.RecordBatch) -> bytes:
    return b"%08x" % zlib.crc32(batch.serialize())


class _Stream:
    def __init__(self, folder: Path, name: str, schema: pa.Schema) -> None:
        folder.mkdir(exist_ok=True)
        self._name, self._schema = name, schema
        self._path = folder / f"_{name}.arrows"
        self._file = self._path.open("xb")
        self._writer = pa.ipc.new_stream(self._file, schema)
        self._batches: list[pa.RecordBatch] = []

    def write(self, rows: list[dict[str, Any]]) -> int:
        """Returns the stream's size."""
        self._batches.append(pa.RecordBatch.from_pylist(rows, self._schema))
        self._writer.write_batch(self._batches[-1], {"crc32": checksum(self._batches[-1])})
        self._file.flush()
        return self._file.tell()

    def seal(self) -> None:
        self._file.close()
        packed = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_batches(self._batches), packed, compression="zstd")
        data = packed.getvalue()
        with replacing(
            self._path.with_name(f"{self._name}-{zlib.crc32(data):08x}.parquet")
        ) as draft:
            draft.write_bytes(data)
        remove_unless_open(self._path)  # If both stay, the sealed file counts.
