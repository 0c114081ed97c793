"""Tables of scalars over steps: SB3's and RLlib's logs, exports, and plain CSV."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rlxray._internal.errors import InputError, did_you_mean
from rlxray._internal.trees import Array, flattened
from rlxray.runs.file_cache import FileCache, Tail
from rlxray.runs.importers.csv_tail import follow_table
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.long_tables import groups_of
from rlxray.runs.importers.numerals import Column, as_numbers
from rlxray.runs.importers.restarts import Points, chained, stretches_in
from rlxray.runs.importers.same_training import matched

# Best first. A name's folder, case, spaces and plural do not count.
_STEP_NAMES = {
    "steps": "totaltimestep globalstep timestepstotal numenvstepssampledlifetime numtimestep "
    "timestep totalenvinteract totalenvstep envstep "
    "environmentstep totalstep trainingstep numstep step",
    "frames": "totalframe numframe frame",
    "updates": "update nupdate numupdate",
    "iterations": "trainingiteration iteration iter itr epoch generation",
    "episodes": "episode episodenum episodenumber numepisode ep",
}
_NEVER_A_NUMBER = re.compile(r"(?i)(^|[_/])(id|ip|name|tag|date|hostname|version)$")


_PROGRESS_FILES = {"progress.csv", "progress.json", "progress.txt", "result.json"}


class AnyTableImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.suffix.lower() in (".csv", ".tsv")

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            read = (
                read_json_log if file.path.suffix.lower() in (".json", ".jsonl") else read_csv_log
            )
            with context.skipping_bad_file():
                found = read(context.file_cache, file.path, context.step_column, context.notes)
                logs += map(file.claim, found)
        return logs


class ProgressImporter(AnyTableImporter):
    """The tables that SB3, RLlib and Spinning Up write."""

    def knows(self, path: Path, named: bool) -> bool:
        return path.name.lower() in _PROGRESS_FILES

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs = super().read(files, context)
        for log in logs:
            log.overwritten = log.unit in (None, "steps")
        return logs


def read_csv_log(
    file_cache: FileCache, file: Path, step: str | None, notes: list[str]
) -> list[Log]:
    """One log for each training in it."""
    table, name = follow_table(file_cache, file), file.name
    parts: dict[str, list[list[Log]]] = defaultdict(list)
    notes += table.notes
    for run, columns, headers in groups_of(table, name):
        times = next((c.values for t, c in columns.items() if t.lower() == "wall time"), None)
        for owner, own in _as_exported(columns, table.names, name).items():
            parts[owner or run].append(_over_steps(own, times, headers, name, step, notes))
    logs = []
    for owner, tags in parts.items():
        # In a table of tags and values, each tag has told of the same trainings by itself.
        for log in matched(log for each in tags for log in each) if tags[1:] else tags[0]:
            log.owner = owner
            logs.append(log)
    return logs


def _as_exported(
    columns: dict[str, Column], titles: list[str], name: str
) -> dict[str, dict[str, Column]]:
    """The columns of each run that an export holds. A lone run is under ""."""
    if {title.lower() for title in titles} >= {"wall time", "step", "value"}:
        # TensorBoard names the tag only in the file's name.
        tag = name.rpartition(".")[0].rpartition("tag-")[2]
        own = {tag if t.lower() == "value" else t: c for t, c in columns.items()}
        return {"": {title: c for title, c in own.items() if title.lower() != "wall time"}}
    # W&B calls a column "run - metric", and repeats it as its own minimum and maximum.
    runs = dict.fromkeys(
        t.rpartition(" - ")[0] for t in titles if t.endswith("__MIN") and " - " in t
    )
    kept = {
        title: column
        for title, column in columns.items()
        if not (
            title.endswith(("__MIN", "__MAX"))
            and title[:-5] in columns
            and np.array_equal(column.values, columns[title[:-5]].values, equal_nan=True)
        )
    }
    if len(runs) < 2:
        return {"": kept}
    return {
        run: {
            title.rpartition(" - ")[2]: column
            for title, column in kept.items()
            if title.rpartition(" - ")[0] in (run, "")
        }
        for run in runs
    }


def _cells_of(record: Mapping[str, Any]) -> Iterator[tuple[str, float | str]]:
    """Numbers, and short text, since encoders put NumPy's numbers and NaN in quotes."""
    for tag, value in flattened(record):
        if isinstance(value, int | float):
            yield tag, float(value)
        elif isinstance(value, str) and len(value) < 40 and not _NEVER_A_NUMBER.search(tag):
            yield tag, value


def _read_lines(tail: Tail, data: bytes) -> int:
    """Adds each line's numbers, or None. The last line with settings becomes the header."""
    lines = data.splitlines(keepends=True)
    for line in filter(bytes.strip, lines):
        try:
            record = json.loads(line)
            settings = record.pop("config", None)
            numbers = dict(_cells_of(record))
        except (ValueError, AttributeError, TypeError, OverflowError, RecursionError):
            if not line.endswith((b"\n", b"\r")):
                return len(data) - len(line)
            tail.pieces.append(None)
        else:
            tail.pieces.append(numbers)
            if isinstance(settings, dict):
                tail.header = line
    return len(data)


def read_json_log(
    file_cache: FileCache, file: Path, step: str | None, notes: list[str]
) -> list[Log]:
    """One JSON object a line, as RLlib's result.json and SB3's progress.json."""
    tail, name = file_cache.tail(file, _read_lines), file.name
    rows = [row for row in tail.pieces if row is not None]
    skipped = len(tail.pieces) - len(rows) + bool(tail.left_over)
    if skipped and not rows:
        raise InputError(f"{name} is not a log with one JSON object on each line.")
    columns, quoted = {}, {}
    for tag in dict.fromkeys(tag for row in rows for tag in row):
        cells = [row.get(tag) for row in rows]
        if any(isinstance(cell, str) for cell in cells):
            quoted[tag] = pa.chunked_array(
                [[c if c is None else str(c) for c in cells]], pa.string()
            )
        else:
            columns[tag] = Column(np.array(cells, float), np.array([c is not None for c in cells]))
    numbers, unread = as_numbers(quoted, name, ",")
    notes += unread + [f"{name}: {skipped} cut-off or damaged line(s) were skipped."] * bool(
        skipped
    )
    logs = _over_steps(columns | numbers, None, np.empty(0, int), name, step, notes)
    for log in logs if tail.header else ():
        log.settings = dict(flattened(json.loads(tail.header)["config"]))
    return logs


def _over_steps(
    columns: dict[str, Column],
    times: Array | None,
    restarts: Array,
    name: str,
    step: str | None,
    notes: list[str],
) -> list[Log]:
    if not any(column.present.any() for column in columns.values()):
        return []
    title, unit = _step_column(columns, restarts, name, step)
    steps = columns[title]
    placed = steps.present & np.isfinite(steps.values)
    lost = int((~placed & np.any([column.present for column in columns.values()], axis=0)).sum())
    rows = np.flatnonzero(placed)
    if (steps.values[rows] % 1).any():
        raise InputError(
            f"The steps of {name}, {title!r}, are not whole numbers. If they have thousands "
            "separators, save it without them; or name another column with --step."
        )
    gaps = np.diff(steps.values[rows])
    from_the_start = (steps.values[rows][1:][gaps < 0] == steps.values[rows][:1]).all()
    if not (len(restarts) or from_the_start) and (gaps < 0).sum() > max(1, 0.3 * len(rows)):
        # Sorted by something else, in a spreadsheet.
        rows = rows[np.argsort(steps.values[rows], kind="stable")]
    notes += [f"{name}: {lost} row(s) without a step were skipped."] * bool(lost)
    at, points = steps.values[rows].astype(np.int64), {}
    for tag, column in columns.items():
        there = np.flatnonzero(column.present[rows])
        points[tag] = Points(at[there], column.values[rows[there]], there)
    headers = np.searchsorted(rows, restarts).tolist()
    stretches = stretches_in(points, None if times is None else times[rows], headers)
    logs = chained([log for log in stretches if log.curves])
    for log in logs:
        log.unit = unit
    return logs


def _counts_whole_training(title: str) -> bool:
    return bool(re.search(r"(?i)total_timesteps|timesteps_total|global_step|lifetime", title))


def _step_column(
    columns: dict[str, Column], restarts: Array, name: str, step: str | None
) -> tuple[str, str]:
    def plain(title: str) -> str:
        return re.sub(r"[^a-z]", "", title.rpartition("/")[2].lower()).removesuffix("s")

    known = [
        (title, unit)
        for unit, names in _STEP_NAMES.items()
        for usual in names.split()
        for title in columns
        if plain(title) == usual
    ]
    if step is not None:
        title = next((title for title in columns if title.lower() == step.lower()), None)
        if title is None:
            hint = did_you_mean(step, columns) or f" It has: {', '.join(list(columns)[:30])}."
            raise InputError(f"{name} has no numeric column {step!r}.{hint}")
        return title, dict(known).get(title, title)
    for title, unit in known:
        values = columns[title].values[columns[title].present]
        gaps = np.diff(values)
        # A column called "steps" may hold each episode's length instead.
        orderly = min((gaps < 0).sum(), (gaps > 0).sum()) <= len(restarts) + 1 + len(gaps) // 20
        orderly |= _counts_whole_training(title)
        if len(values) and (
            (orderly and (gaps != 0).sum() >= len(gaps) / 20)
            or (len(known) == 1 and len(set(values)) == len(values))
        ):
            return title, unit
    raise InputError(
        f"No column of {name} counts up like steps. Name one with --step; its numeric columns are: "
        f"{', '.join(list(columns)[:30])}."
    )
