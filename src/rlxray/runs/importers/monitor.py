"""SB3's `monitor.csv`: a JSON comment, then one row of return, length and time for each episode."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rlxray.errors import InputError
from rlxray.runs.importers.tables import Table, read_table
from rlxray.trees import Array

HEADER = ("r", "l", "t")
_FIELDS = dict(zip(HEADER, ("return", "length", "time"), strict=True))


@dataclass(frozen=True)
class Monitored:
    columns: dict[str, Array]
    """`return`, `length`, `time` and whatever else was logged, in the order that episodes ended."""
    env_id: str | None
    notes: list[str]


def is_monitor(name: str) -> bool:
    return name.lower().endswith("monitor.csv")


def read_monitor(data: bytes, name: str) -> Monitored:
    return episodes_in(read_table(data, name, HEADER), name)


def episodes_in(table: Table, name: str) -> Monitored:
    notes, head = [], table.head.decode(errors="replace")
    columns = {_FIELDS.get(key.lower(), key): column for key, column in table.columns.items()}
    if not set(_FIELDS.values()) <= columns.keys():
        raise InputError(f"{name} lacks one of a monitor's columns: r, l and t.")
    whole = columns["return"].present & columns["length"].present & columns["time"].present
    whole &= (columns["length"].values % 1 == 0) & (columns["length"].values > 0)
    blank = ~np.any([column.present for column in columns.values()], axis=0)
    if broken := int((~whole & ~blank).sum()):
        notes.append(f"{name}: {broken} incomplete episode(s) were skipped.")
    notes += table.notes
    part = {key: column.values[whole] for key, column in columns.items()}
    # A spreadsheet splits and quotes the comment, so it is searched rather than parsed.
    start = re.search(r't_start"*:\s*"*(\d+(?:[.,]\d+)?)', head)
    named = re.search(r'env_id"*:\s*"+([\w/.:-]+)', head)
    env_id = named[1] if named and named[1] != "None" else None
    # A monitor that appends starts its clock again.
    elapsed = part["time"]
    restarts = np.where(np.diff(elapsed) < 0, elapsed[:-1], 0)
    part["time"] = elapsed + np.append(0, restarts.cumsum())[: len(elapsed)]
    part["time"] += float(start[1].replace(",", ".")) if start else 0
    return Monitored(part, env_id, notes)


def merge_monitors(workers: Sequence[Monitored]) -> Monitored:
    parts = [worker.columns for worker in workers]
    env_id = next((worker.env_id for worker in workers if worker.env_id), None)
    notes = [note for worker in workers for note in worker.notes]
    names = dict.fromkeys(name for part in parts for name in part)
    joined = {
        name: np.concatenate([part.get(name, np.full(len(part["time"]), np.nan)) for part in parts])
        for name in names
    }
    order = np.argsort(joined["time"], kind="stable")
    return Monitored({name: values[order] for name, values in joined.items()}, env_id, notes)
