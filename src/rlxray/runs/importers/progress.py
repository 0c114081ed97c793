"""Tables of scalars over steps: SB3's and RLlib's logs, exports, and plain CSV."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlxray.errors import InputError, did_you_mean
from rlxray.runs.following import Follower, Tail
from rlxray.runs.importers.growing import follow_table
from rlxray.runs.importers.long_tables import RUN_MARK, groups_of
from rlxray.runs.importers.numerals import Column
from rlxray.runs.importers.restarts import Curves, Joined, join
from rlxray.trees import Array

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
MAX_NESTING = 32


class Progress(NamedTuple):
    joined: Joined
    unit: str
    settings: dict[str, Any]
    notes: list[str]


def read_csv_log(follower: Follower, file: Path, step: str | None) -> Progress:
    table, name = follow_table(follower, file), file.name
    curves: Curves = {}
    restarts: list[int] = []
    replaced, notes, unit = 0, table.notes, "steps"
    for run, columns, headers in groups_of(table, name):
        joined, unit, lost = _over_steps(
            _as_exported(columns, table.names, name), headers, name, step
        )
        curves |= {f"{run}{RUN_MARK}{tag}" if run else tag: c for tag, c in joined.curves.items()}
        restarts, replaced, notes = (
            restarts + joined.restarts,
            replaced + joined.replaced,
            notes + lost,
        )
    return Progress(Joined(curves, restarts, replaced), unit, {}, notes)


def _as_exported(columns: dict[str, Column], titles: list[str], name: str) -> dict[str, Column]:
    if {title.lower() for title in titles} >= {"wall time", "step", "value"}:
        # TensorBoard names the tag only in the file's name.
        tag = name.rpartition(".")[0].rpartition("tag-")[2]
        return {
            tag if t.lower() == "value" else t: c
            for t, c in columns.items()
            if t.lower() != "wall time"
        }
    # W&B calls a column "run - metric", and repeats it as its own minimum and maximum.
    runs = {title.rpartition(" - ")[0] for title in titles if title.endswith("__MIN")} - {""}
    return {
        RUN_MARK.join(title.rsplit(" - ", 1)) if len(runs) > 1 else title: column
        for title, column in columns.items()
        if not (
            title.endswith(("__MIN", "__MAX"))
            and title[:-5] in columns
            and np.array_equal(column.values, columns[title[:-5]].values, equal_nan=True)
        )
    }


def _read_lines(tail: Tail, data: bytes) -> int:
    """Adds each line's numbers, or None. The last line with settings becomes the header."""
    lines = data.splitlines(keepends=True)
    for line in filter(bytes.strip, lines):
        try:
            record = json.loads(line)
            settings = record.pop("config", None)
            numbers = {k: v for k, v in flattened(record) if isinstance(v, int | float)}
        except (ValueError, AttributeError, TypeError, RecursionError):
            if not line.endswith((b"\n", b"\r")):
                return len(data) - len(line)
            tail.pieces.append(None)
        else:
            tail.pieces.append(numbers)
            if isinstance(settings, dict):
                tail.header = line
    return len(data)


def read_json_log(follower: Follower, file: Path, step: str | None) -> Progress:
    """One JSON object a line, as RLlib's result.json and SB3's progress.json."""
    tail, name = follower.tail(file, _read_lines), file.name
    rows = [row for row in tail.pieces if row is not None]
    skipped = len(tail.pieces) - len(rows) + bool(tail.left_over)
    settings = json.loads(tail.header)["config"] if tail.header else {}
    if skipped and not rows:
        raise InputError(f"{name} is not a log with one JSON object on each line.")
    columns = {
        tag: Column(
            np.array([row.get(tag, np.nan) for row in rows], float),
            np.array([tag in row for row in rows]),
        )
        for tag in dict.fromkeys(tag for row in rows for tag in row)
    }
    joined, unit, notes = _over_steps(columns, np.empty(0, int), name, step)
    notes += [f"{name}: {skipped} cut-off or damaged line(s) were skipped."] * bool(skipped)
    return Progress(joined, unit, dict(flattened(settings)), notes)


def flattened(
    record: Mapping[str, Any], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise InputError(f"A record is over the limit of {MAX_NESTING} levels of nesting.")
    for key, value in record.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}/", depth + 1)
        else:
            yield f"{prefix}{key}", value


def _over_steps(
    columns: dict[str, Column], restarts: Array, name: str, step: str | None
) -> tuple[Joined, str, list[str]]:
    if not any(column.present.any() for column in columns.values()):
        return join([]), "steps", []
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
    if not len(restarts) and (np.diff(steps.values[rows]) < 0).sum() > max(1, 0.3 * len(rows)):
        # Sorted by something else, in a spreadsheet.
        rows = rows[np.argsort(steps.values[rows], kind="stable")]
    stretches = []
    for part in np.split(rows, np.searchsorted(rows, restarts)):
        at = steps.values[part].astype(np.int64)
        there = {tag: column.present[part] for tag, column in columns.items()}
        stretches.append(
            {t: (at[keep], columns[t].values[part][keep]) for t, keep in there.items()}
        )
    return (
        join(stretches),
        unit,
        [f"{name}: {lost} row(s) without a step were skipped."] * bool(lost),
    )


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
        if len(values) and (
            (orderly and (gaps != 0).sum() >= len(gaps) / 20)
            or (len(known) == 1 and len(set(values)) == len(values))
        ):
            return title, unit
    raise InputError(
        f"No column of {name} counts up like steps. Name one with --step; its numeric columns are: "
        f"{', '.join(list(columns)[:30])}."
    )
