"""Folders with a file for each tag: MLflow's `metrics`, and TorchRL's `scalars`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError
from rlxray.runs.importers.csv_tail import follow_table
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.series import logs_of_series
from rlxray.runs.settings_files import literal, read_settings

MOST_TAGS = 20_000
MLFLOW_FAILED = 4
LONGEST_SETTING = 6000


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each with its tag, in which a slash made a folder. Links are not followed."""
    walk = (place / name for place, _, names in folder.walk() for name in names)
    if folder.is_symlink():
        return
    found = list(islice(walk, MOST_TAGS + 1))
    if len(found) > MOST_TAGS:
        raise InputError(f"{folder} is over the limit of {MOST_TAGS:,} files.")
    for path in sorted(found):
        if not path.name.startswith(".") and path.is_file() and not path.is_symlink():
            yield path.relative_to(folder).as_posix(), path


class MlflowImporter:
    def knows(self, path: Path, named: bool) -> bool:
        beside = (path.with_name(name) for name in ("meta.yaml", "params"))
        return path.name == "metrics" and any(map(Path.exists, beside))

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            series, run = {}, file.path.parent
            for tag, path in files_in(file.path):
                series[tag], skipped = context.file_cache.whole(path, _mlflow_points)
                context.notes += [
                    f"{tag}: {skipped} cut-off or damaged line(s) were skipped."
                ] * bool(skipped)
            about: dict[str, Any] = {}
            with context.skipping_bad_file():
                about = read_settings(run / "meta.yaml")
            settings = {name: literal(_text(path)) for name, path in files_in(run / "params")}
            name = _text(run / "tags" / "mlflow.runName") or str(about.get("run_name") or "")
            for log in logs_of_series(series):
                log.settings = settings
                log.crash = "the status FAILED" if about.get("status") == MLFLOW_FAILED else None
                logs.append(file._replace(label=name).claim(log))
        return logs


def _text(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(LONGEST_SETTING).strip()


def _mlflow_points(data: bytes) -> tuple[list[tuple[float, float, float]], int]:
    """From lines of milliseconds, value and step. A last line without its ending is cut off."""
    lines = [
        line
        for line in data.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)
        if line.strip()
    ]
    points: list[tuple[float, float, float]] = []
    for line in lines:
        with suppress(ValueError, OverflowError):
            time, value, step = line.split()[:3]
            # Only a step that has lost digits can be smaller than the one before.
            if line.endswith((b"\n", b"\r")) or (points and int(step) > points[-1][0]):
                points.append((float(int(step)), float(value), int(time) / 1000))
    return points, len(lines) - len(points)


class TorchRlImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.name == "scalars" and next(path.rglob("*.csv"), None) is not None

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            series = {}
            for tag, path in files_in(file.path):
                with context.skipping_bad_file():
                    if path.suffix == ".csv":
                        series[tag.removesuffix(".csv")] = _steps_and_values(path, context)
            logs += map(file.claim, logs_of_series(series))
        return logs


def _steps_and_values(path: Path, context: ImportContext) -> Any:
    table = follow_table(context.file_cache, path, ("step", "value"))
    context.notes += table.notes
    if len(table.columns) < 2:
        return []
    steps, values = list(table.columns.values())[-2:]
    return np.stack([steps.values, values.values], 1)[steps.present & values.present]
