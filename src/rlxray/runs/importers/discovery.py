"""Which files may belong together. Whether they are of one training is known once they are read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlxray._internal.errors import InputError
from rlxray.runs.importers.importer import Importer, LogFile
from rlxray.runs.importers.registry import (
    ANY_TABLE,
    CONSOLE,
    EVENT_FILES,
    FOLDER_IMPORTERS,
    TRAINER_STATE,
    WANDB,
    importer_of,
)
from rlxray.runs.importers.tensorboard import first_tag
from rlxray.runs.meanings import names_evaluation
from rlxray.runs.reader import is_run_folder

MAX_DEPTH = 100
MAX_FOLDERS = 20_000
HIDDEN_LEVELS = 3
_TRAINING_FOLDER = re.compile(r"(?i)train(ing)?|logs?|tb|tensorboard|monitors?")
_EVALUATION_FOLDER = re.compile(r"(?i)eval.*|test|val(idation)?")
_NEVER_LOGS = {
    "node_modules",
    "site-packages",
    "__pycache__",
    "venv",
    ".venv",
    ".git",
    ".trash",
    ".Trash",
    ".cache",
    ".ipynb_checkpoints",
}


@dataclass(frozen=True)
class LogSource:
    path: Path
    """The run's folder, or its one file."""
    files: tuple[LogFile, ...] = ()
    """Empty for a folder of ours."""
    notes: tuple[str, ...] = ()

    @property
    def is_any_table(self) -> bool:
        """Nothing but its suffix says that it is a log."""
        return {file.importer for file in self.files} == {ANY_TABLE}


def find_sources(path: Path) -> list[LogSource]:
    """Links to folders are not followed, so the search stays inside `path`."""
    if path.is_file():
        return [LogSource(path, (LogFile(path, importer_of(path, named=True) or ANY_TABLE),))]
    budget = iter(range(MAX_FOLDERS))

    def search(folder: Path, depth: int, hidden: int) -> list[LogSource]:
        """`hidden` counts the levels since a hidden folder, where only events are looked for."""
        if next(budget, None) is None or depth > MAX_DEPTH:
            raise InputError(
                f"{path} is over the limit of {MAX_FOLDERS:,} folders, or of {MAX_DEPTH} levels. "
                "Give a narrower one."
            )
        entries = sorted(folder.iterdir())
        ours = is_run_folder(folder)
        files = [e for e in entries if not e.name.startswith((".", "~$")) and e.is_file()]
        inside = [
            e for e in entries if e.is_dir() and not e.is_symlink() and e.name not in _NEVER_LOGS
        ]
        known = [LogFile(file, importer) for file in files if (importer := importer_of(file))]
        if hidden:
            known = [file for file in known if file.importer is EVENT_FILES]
        elif whole := _whole_run(known, [] if ours else inside):
            return [LogSource(folder, whole)]
        below = [
            found
            for sub in (inside if hidden < HIDDEN_LEVELS else ())
            for found in search(sub, depth + 1, hidden + bool(hidden or sub.name.startswith(".")))
        ]
        grouped = list(_grouped(folder, known, _last_checkpoint(folder, known, below)))
        return _recorded(folder, grouped) if ours else grouped

    if importer := _folder_importer(path):
        return [LogSource(path, (LogFile(path, importer),))]
    return search(path, 0, 0)


def _folder_importer(folder: Path) -> Importer | None:
    return next((each for each in FOLDER_IMPORTERS if each.knows(folder, False)), None)


def _whole_run(files: list[LogFile], inside: list[Path]) -> tuple[LogFile, ...]:
    """The log of a folder that W&B, MLflow or TorchRL made. Whatever else it holds is a copy."""
    if own := [file for file in files if file.importer is WANDB]:
        return tuple(own) if len(own) == len(files) == 1 else ()
    found = [LogFile(sub, importer) for sub in inside if (importer := _folder_importer(sub))]
    return tuple(found)


def _last_checkpoint(folder: Path, files: list[LogFile], below: list[LogSource]) -> list[LogSource]:
    """Each checkpoint of TRL holds the whole log so far, so the last one stands for the run."""
    saved = {
        int(match[1]): source
        for source in below
        if (match := re.fullmatch(r"checkpoint-(\d{1,18})", source.path.name))
        and source.path.parent == folder
        and TRAINER_STATE in _writers(source.files)
    }
    rest = [source for source in below if source not in saved.values()]
    return [*rest, saved[max(saved)]] if saved and TRAINER_STATE not in _writers(files) else rest


def _recorded(folder: Path, inside: list[LogSource]) -> list[LogSource]:
    """Other tools' logs in a recorded run's folder are as a rule copies of it."""
    copies = [file.path.relative_to(folder).parts[0] for source in inside for file in source.files]
    note = (
        f"Other tools' logs in this folder were not read: {', '.join(sorted({*copies})[:8])}. "
        "Give the path of one to open it."
    )
    return [LogSource(folder, notes=(note,) * bool(copies)), *(s for s in inside if not s.files)]


def _writers(files: Sequence[LogFile]) -> set[Importer]:
    return {file.importer for file in files if not (file.prefix or file.suffix)}


def _grouped(folder: Path, known: list[LogFile], below: list[LogSource]) -> Iterator[LogSource]:
    logs = [file for file in known if file.importer not in (ANY_TABLE, CONSOLE)]
    tables = [file.path for file in known if file.importer is ANY_TABLE]
    parts = _parts(folder, logs, [source for source in below if source.files])
    if logs or parts:
        beside = [
            LogFile(
                table, ANY_TABLE, f"{table.stem}/" * names_evaluation(table.stem), label=table.stem
            )
            for table in tables
        ]
        yield LogSource(folder, (*logs, *(f for part in parts.values() for f in part), *beside))
    elif tables:
        # TensorBoard exports one file for each tag, named run-NAME-tag-TAG.csv.
        runs: dict[str, list[LogFile]] = {}
        for table in tables:
            runs.setdefault(table.name.rpartition("tag-")[0] or table.name, []).append(
                LogFile(table, ANY_TABLE)
            )
        for group in runs.values():
            yield LogSource(folder if len(runs) == 1 else group[0].path, tuple(group))
    elif not below:
        for file in known:
            yield LogSource(file.path if known[1:] else folder, (file,))
    yield from (source for source in below if source not in parts)


def _parts(
    folder: Path, logs: list[LogFile], below: list[LogSource]
) -> dict[LogSource, list[LogFile]]:
    """The subfolders that add to a run's logs. One with the same kind of log is another run."""
    parts: dict[LogSource, list[LogFile]] = {}
    taken = _writers(logs)
    for source in below if EVENT_FILES in taken else ():
        if line := _line_of_scalars(source, folder):
            parts[source] = [file._replace(**line) for file in source.files]
    children = [s for s in below if s.path.parent == folder and s.path.is_dir() and s not in parts]
    for source in children:
        name, writers = source.path.name, _writers(source.files)
        if _TRAINING_FOLDER.fullmatch(name) and not writers & taken:
            parts[source], taken = list(source.files), taken | writers
    for source in children if logs or parts else ():
        if _EVALUATION_FOLDER.fullmatch(name := source.path.name):
            parts[source] = [file._replace(prefix=f"{name}/") for file in source.files]
    if not logs:
        return parts if len(parts) > 1 else {}
    others = [source for source in below if source not in parts]
    for source in others:
        # SB3 puts each training's events in a folder of its own, and its monitor anywhere.
        writers = _writers(source.files)
        if (
            not writers & {ANY_TABLE, CONSOLE, WANDB, *FOLDER_IMPORTERS}
            and not writers & taken
            and (len(others) == 1 or writers == {EVENT_FILES})
        ):
            parts[source] = [file._replace(label=source.path.name) for file in source.files]
    return parts


def _line_of_scalars(source: LogSource, folder: Path) -> dict[str, Any] | None:
    """`add_scalars` gives each line a folder named for its tag. `add_hparams` makes one too."""
    if _writers(source.files) != {EVENT_FILES}:
        return None
    tag = first_tag(source.files[0].path)
    if tag.startswith("_hparams_") and re.fullmatch(r"\d{10}\.\d+", source.path.name):
        return {"prefix": "hparams/"}
    name = "_".join(source.path.relative_to(folder).parts)
    line = name.removeprefix(f"{tag.replace('/', '_')}_")
    return {"suffix": f"/{line}"} if tag and line != name else None
