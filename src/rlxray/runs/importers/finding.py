"""Which files make up which run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rlxray.errors import InputError
from rlxray.runs.importers.evaluations import is_evaluations
from rlxray.runs.importers.events import is_event_file
from rlxray.runs.importers.monitor import is_monitor
from rlxray.runs.reader import is_run_folder

MAX_DEPTH = 8
MAX_FOLDERS = 20_000
_TRAINER_LOGS = {"progress.csv", "progress.json", "progress.txt", "result.json"}
_PARTS_OF_A_RUN = re.compile(r"(?i)train|eval.*|test|val(idation)?|logs?|tb|tensorboard|monitors?")
_NEVER_LOGS = {"node_modules", "site-packages", "__pycache__", "venv"}


@dataclass(frozen=True)
class Source:
    path: Path
    """The run's folder, or its one file."""
    files: tuple[Path, ...] = ()
    """Empty for a folder of ours."""


def is_trainer_log(name: str) -> bool:
    return (
        name.lower() in _TRAINER_LOGS
        or is_event_file(name)
        or is_monitor(name)
        or is_evaluations(name)
    )


def find_sources(path: Path) -> list[Source]:
    """Links to folders are not followed, so the search stays inside `path`."""
    if path.is_file():
        return [Source(path, (path,))]
    budget = iter(range(MAX_FOLDERS))

    def search(folder: Path, depth: int) -> list[Source]:
        if next(budget, None) is None:
            raise InputError(f"{path} holds over {MAX_FOLDERS:,} folders. Give a narrower one.")
        if is_run_folder(folder):
            return [Source(folder)]
        entries = sorted(e for e in folder.iterdir() if not e.name.startswith((".", "~$")))
        inside = [
            e for e in entries if e.is_dir() and not e.is_symlink() and e.name not in _NEVER_LOGS
        ]
        below = [found for sub in inside if depth < MAX_DEPTH for found in search(sub, depth + 1)]
        return list(_grouped(folder, [entry for entry in entries if entry.is_file()], below))

    return search(path, 0)


def _grouped(folder: Path, files: list[Path], below: list[Source]) -> Iterator[Source]:
    logs = [file for file in files if is_trainer_log(file.name)]
    tables = [f for f in files if f.suffix.lower() in (".csv", ".tsv") and f not in logs]
    parts = [
        s
        for s in below
        if s.files and s.path.parent == folder and _PARTS_OF_A_RUN.fullmatch(s.path.name)
    ]
    if logs and len(below) == 1 and below[0].files:
        parts = below
    if not logs and len(parts) < 2:
        parts = []
    # An evaluation's episodes are not the training's.
    extra = [
        f
        for s in parts
        for f in s.files
        if not (
            is_monitor(f.name)
            and (
                any(is_monitor(own.name) for own in logs) or re.match("(?i)eval|test", s.path.name)
            )
        )
    ]
    if logs or extra:
        yield Source(folder, (*logs, *extra, *tables))
    elif tables:
        # TensorBoard exports one file for each tag, named run-NAME-tag-TAG.csv.
        runs: dict[str, list[Path]] = {}
        for table in tables:
            runs.setdefault(table.name.rpartition("tag-")[0] or table.name, []).append(table)
        for group in runs.values():
            yield Source(folder if len(runs) == 1 else group[0], tuple(group))
    yield from (source for source in below if source not in parts)
