"""Tables of scalars over steps: SB3's and RLlib's logs, exports, and plain CSV."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.csv_tail import follow_table
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.json_lines import JSON_SUFFIXES, read_json_log
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.long_tables import groups_of
from rlxray.runs.importers.numerals import Column
from rlxray.runs.importers.same_training import matched
from rlxray.runs.importers.step_column import over_steps

_PROGRESS_FILES = {"progress.csv", "progress.json", "progress.txt", "result.json", "metrics.jsonl"}


class AnyTableImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".ndjson")

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            read = read_json_log if file.path.suffix.lower() in JSON_SUFFIXES else read_csv_log
            with context.skipping_bad_file():
                found = read(context.file_cache, file.path, context.step_column, context.notes)
                logs += map(file.claim, found)
        return logs


class ProgressImporter(AnyTableImporter):
    """The tables that SB3, RLlib, Spinning Up, rlkit and DreamerV3 write."""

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
            parts[owner or run].append(over_steps(own, times, headers, name, step, notes))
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
