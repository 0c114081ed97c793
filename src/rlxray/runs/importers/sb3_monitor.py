"""SB3's `monitor.csv`: a JSON comment, then one row of return, length and time for each episode."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.runs.importers.csv_reader import Table, read_table
from rlxray.runs.importers.csv_tail import follow_table
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log, Span
from rlxray.runs.meanings import names_evaluation

HEADER = ("r", "l", "t")
SETUP_SECONDS = 60
"""How long after the first episode of a training its last worker may begin."""
_FIRST_LINE = re.compile(rb'#\{"+t_start')
_FIELDS = dict(zip(HEADER, ("return", "length", "time"), strict=True))


@dataclass(frozen=True)
class MonitorFile:
    columns: dict[str, Array]
    """`return`, `length`, `time` and whatever else was logged, in the order that episodes ended."""
    env_id: str | None
    name: str
    began: float | None
    """In seconds since 1970. None if the file has lost its first line."""
    notes: list[str]


class MonitorImporter:
    def knows(self, path: Path, named: bool) -> bool:
        if is_monitor(path.name) or path.suffix.lower() != ".csv":
            return is_monitor(path.name)
        with path.open("rb") as file:  # People rename them.
            return _FIRST_LINE.search(file.read(64)) is not None

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        groups = defaultdict(list)
        for file in files:
            with context.skipping_bad_file():
                name = file.path.name
                worker = episodes_in(follow_table(context.file_cache, file.path, HEADER), name)
                context.notes += worker.notes
                is_evaluation = names_evaluation(file.prefix) or names_evaluation(name)
                groups[is_evaluation, file.path.parent, file.label].append(worker)
        return [
            replace(log, label=label or log.label, is_evaluation=is_evaluation)
            for (is_evaluation, _, label), workers in groups.items()
            for log in monitor_logs(workers)
        ]


def is_monitor(name: str) -> bool:
    return name.lower().endswith("monitor.csv")


def read_monitor(data: bytes, name: str) -> MonitorFile:
    return episodes_in(read_table(data, name, HEADER), name)


def episodes_in(table: Table, name: str) -> MonitorFile:
    notes, head = [], table.head.decode(errors="replace")
    columns = {_FIELDS.get(key.lower(), key): column for key, column in table.columns.items()}
    if not set(_FIELDS.values()) <= columns.keys():
        raise InputError(f"{name} lacks one of a monitor's columns: r, l and t.")
    whole = columns["return"].present & columns["length"].present & columns["time"].present
    whole &= (columns["length"].values % 1 == 0) & (columns["length"].values > 0)
    blank = ~np.any([column.present for column in columns.values()], axis=0)
    if broken := int((~whole & ~blank).sum()):
        notes.append(
            f"{name}: {broken} incomplete episode{'s were' if broken > 1 else ' was'} skipped."
        )
    notes += table.notes
    part = {key: column.values[whole] for key, column in columns.items()}
    # A spreadsheet splits and quotes the comment, so it is searched rather than parsed.
    start = re.search(r't_start"*:\s*"*(\d+(?:[.,]\d+)?)', head)
    named = re.search(r'env_id"*:\s*"+([\w/.:-]+)', head)
    env_id = named[1] if named and named[1] != "None" else None
    # A monitor that appends starts its clock again.
    elapsed = part["time"]
    restarts = np.where(np.diff(elapsed) < 0, elapsed[:-1], 0)
    restarts[-1:] = 0  # The last row may have been cut off within its time.
    part["time"] = np.maximum.accumulate(elapsed + np.append(0, restarts.cumsum())[: len(elapsed)])
    if count := np.count_nonzero(restarts):
        notes.append(
            f"{name} was appended to {count} time(s), and is read as one resumed training."
        )
    began = float(start[1].replace(",", ".")) if start else None
    part["time"] += began or 0
    return MonitorFile(part, env_id, name, began, notes)


def monitor_logs(monitors: Sequence[MonitorFile]) -> list[Log]:
    """One for each training. Its workers differ only in a number, and wrote at the same time."""
    series = defaultdict(list)
    for each in sorted(monitors, key=lambda each: each.began or np.inf):
        if len(each.columns["time"]):
            series[_without_rank(each.name) if is_monitor(each.name) else each.name].append(each)
    logs = []
    for name, alike in series.items():
        trainings: list[list[MonitorFile]] = []
        for each in alike:
            if workers := next((t for t in reversed(trainings) if _ran_with(t, each)), None):
                workers.append(each)
            else:
                trainings.append([each])
        stem = (
            name.removesuffix("monitor.csv").removesuffix(".csv").strip("#._- ")
            if len(series) > 1
            else ""
        )
        logs += [_merged(workers, stem) for workers in trainings]
    return logs


def _without_rank(name: str) -> str:
    """The number in `seed1` names a training, and that in `env_1` a worker."""
    return re.sub(
        r"(?P<kept>(seed|run|trial|lr|exp)[ _=-]?\d[\d.e-]*)|\b[0-9a-f-]{8,}\b|\d+",
        lambda found: found["kept"] or "#",
        name.lower(),
    )


def _ran_with(workers: list[MonitorFile], other: MonitorFile) -> bool:
    if len({each.env_id for each in (*workers, other)} - {None}) > 1:
        return False
    if other.began is None or workers[0].began is None:
        return True
    first = min(each.columns["time"][0] for each in workers)
    last = max(each.columns["time"][-1] for each in workers)
    return other.began <= min(last, first + SETUP_SECONDS)


def _merged(workers: list[MonitorFile], label: str) -> Log:
    parts = [worker.columns for worker in workers]
    names = dict.fromkeys(name for part in parts for name in part)
    joined = {
        name: np.concatenate([part.get(name, np.full(len(part["time"]), np.nan)) for part in parts])
        for name in names
    }
    order, began = np.argsort(joined["time"], kind="stable"), workers[0].began
    env_id = next((worker.env_id for worker in workers if worker.env_id), None)
    return Log(
        span=None if began is None else Span(began, joined["time"].max()),
        episodes={name: values[order] for name, values in joined.items()},
        settings={"env": env_id} if env_id else {},
        label=label,
    )
