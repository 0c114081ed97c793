"""From the files of another tool to one `Run` for each training."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.privacy import without_secrets
from rlxray._internal.trees import Array
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import LogSource
from rlxray.runs.importers.importer import ImportContext, Importer, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.registry import ANY_TABLE, CONSOLE, FOLDER_IMPORTERS, IMPORTERS
from rlxray.runs.importers.same_training import matched
from rlxray.runs.importers.sb3_monitor_steps import add_evaluations, episode_steps
from rlxray.runs.records import EnvInfo
from rlxray.runs.run import Curve, Run
from rlxray.runs.schema import SCHEMAS
from rlxray.runs.settings_files import BESIDE_A_LOG, settings_beside, zoo_settings_in
from rlxray.runs.trainers.libraries import trainer_of
from rlxray.runs.trainers.trainer import UNKNOWN
from rlxray.runs.trainings import Training

MAX_FILE_BYTES = 8 << 30
_ENVIRONMENT_KEYS = (
    "env_args/map_name",
    "env",
    "env_id",
    "gym_id",
    "env_name",
    "environment",
    "game",
    "task",
    "task_name",
    "task/name",
)
_INNER_FOLDER = re.compile(r"summaries|\.summary|scalars|metrics|checkpoint-\d+")
_RLLIB_EVENTS = "ray/tune/"


def import_trainings(source: LogSource, file_cache: FileCache, step: str | None) -> list[Training]:
    for file in source.files:
        if file.path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file.path} is over the limit of {MAX_FILE_BYTES >> 30} GB for one log."
            )
    lone_file = source.path.is_file()
    context = ImportContext(source.path, file_cache, step)
    home = source.path if lone_file else _home_of(source.path.resolve())
    settings = {} if lone_file else _settings_of(source.path, home, context)
    read = [
        log
        for importer in (*IMPORTERS, *FOLDER_IMPORTERS, ANY_TABLE, CONSOLE)
        if (files := [file for file in source.files if file.importer is importer])
        for log in _read(importer, files, context)
    ]
    if any("timesteps_total" in log.curves for log in read):
        for log in read:  # RLlib's events repeat its table, under a prefix.
            log.curves = {tag.removeprefix(_RLLIB_EVENTS): c for tag, c in log.curves.items()}
    evaluations = [log for log in read if log.is_evaluation]
    logs = matched(log for log in read if not log.is_evaluation)
    logs = [log for log in logs if log.curves or log.episodes]
    if context.errors and not (logs or evaluations):
        raise context.errors[-1]
    for log in logs:
        log.settings = settings | log.settings
    notes = {log: episode_steps(log) for log in logs}
    for log in [each for each in evaluations if not add_evaluations(logs, each)]:
        notes[log] = episode_steps(log)
    if not notes:
        notes[Log(settings=settings | {k: v for e in read for k, v in e.settings.items()})] = []

    folder = source.path.parent if lone_file else source.path
    skipped = [f"Skipped: {str(error).replace(str(folder), '.')}" for error in context.errors]
    name = source.path.stem if lone_file else home.name
    unlabelled = any(not (log.label or log.owner) for log in notes)
    return [
        Training(
            _as_run(log, log.owner or log.label or name, [*context.notes, *notes[log], *skipped]),
            log.written,
            beside=bool(log.owner or (log.label and unlabelled)),
        )
        for log in sorted(notes, key=lambda log: log.span.began if log.span else np.inf)
    ]


def _read(importer: Importer, files: list[LogFile], context: ImportContext) -> list[Log]:
    """A fault in a plugin's importer is the user's to mend, and one in ours stays a bug."""
    if type(importer).__module__.startswith("rlxray."):
        return importer.read(files, context)
    how = "Its read returns a list of Log, whose curves have as many steps as values."
    with blaming(f"The importer {type(importer).__name__} failed on {files[0].path}", how):
        logs = list(importer.read(files, context))
        for log in logs:
            for tag, curve in log.curves.items():
                steps, values = np.array(list(zip(*curve, strict=True)), float).T
                log.curves[tag] = Curve(steps.astype(np.int64), values)
        return logs


def _home_of(folder: Path) -> Path:
    """The run's own folder, where a library keeps its log in one with a fixed name."""
    if folder.parent.name == ".summary":
        return folder.parent.parent
    return folder.parent if _INNER_FOLDER.fullmatch(folder.name) else folder


def _settings_of(folder: Path, home: Path, context: ImportContext) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    # ML-Agents has a folder for each behaviour.
    places = [(home.parent, "configuration.yaml"), *((home, name) for name in BESIDE_A_LOG)]
    for place, name in places:
        with context.skipping_bad_file():
            settings |= settings_beside(place, name)
    with context.skipping_bad_file():
        settings |= zoo_settings_in(folder)
    return settings


def _unit_of(log: Log) -> str:
    trainer = trainer_of(list(log.curves))
    if trainer.unit != "steps" and (
        log.unit is None or (log.unit == "steps" and not trainer.step_column)
    ):
        return trainer.unit
    if log.unit is None and not log.episodes and (returns := log.returns):
        # No episode is one step long, so a return at every x shows that x counts something else.
        gaps = np.diff(returns.steps)
        counts_itself = len(gaps) >= 3 and np.median(gaps) == 1
        if counts_itself and (trainer is UNKNOWN or not _logged_episodes(log)):
            return "episodes or iterations"
    return log.unit or "steps"


def _as_run(log: Log, name: str, notes: list[str]) -> Run:
    episodes, curves = log.episodes or _logged_episodes(log), log.curves
    count = len(episodes.get("step", ()))
    table = {
        field.name: pa.array(episodes[field.name]).cast(field.type)
        if field.name in episodes
        else pa.nulls(count, field.type)
        for field in SCHEMAS["episodes"]
    } | {"start": pa.array(np.ones(count, np.int32))}
    # A chunk for each tag, so that nothing is copied.
    chunks = [
        (pa.repeat(pa.scalar(1, pa.int32()), len(steps)), steps, pa.repeat(tag, len(steps)), values)
        for tag, (steps, values) in curves.items()
    ]
    scalars = {
        field.name: pa.chunked_array([chunk[index] for chunk in chunks], field.type)
        for index, field in enumerate(SCHEMAS["scalars"])
    }
    settings = {key: value for key, value in log.settings.items() if value is not None}
    environment = next((settings[k] for k in _ENVIRONMENT_KEYS if _is_name(settings.get(k))), None)
    if log.replaced:
        cause = "Training was resumed from an earlier step" if log.restarts else "Steps went back"
        notes = [
            f"{cause}, and {log.replaced:,} point(s) that were logged again were replaced.",
            *notes,
        ]
    return Run(
        name,
        pa.table(table, SCHEMAS["episodes"]),
        pa.table(scalars, SCHEMAS["scalars"]),
        events=_events_of(log),
        settings=settings,
        env=EnvInfo(environment),
        restarts=tuple(_far_apart(log)),
        notes=tuple(dict.fromkeys(notes)),
        step_unit=_unit_of(log),
    )


def _is_name(setting: Any) -> bool:
    """Hydra leaves its references, such as ${task.name}, unresolved in the file."""
    return isinstance(setting, str) and setting != "" and not setting.startswith(("${", "<"))


def _events_of(log: Log) -> pa.Table:
    last = max((int(curve.steps[-1]) for curve in log.curves.values()), default=0)
    crash = {"start": 1, "step": last, "kind": "crash", "text": without_secrets(log.crash)}
    return pa.Table.from_pylist([crash] if log.crash else [], SCHEMAS["events"])


def _far_apart(log: Log) -> list[int]:
    """Some trainers open a new file at every epoch, and a mark for each would hide the chart."""
    steps, apart = sorted(restart.step for restart in log.restarts), 0.0
    if steps:
        apart = log.extent / 50
    return [b for a, b in zip([-np.inf, *steps], steps, strict=False) if b - a > apart]


def _logged_episodes(log: Log) -> dict[str, Array]:
    """Only CleanRL's tag is known to hold single episodes. Others may be averages."""

    def curve(what: str) -> Curve | None:
        tag = f"charts/episodic_{what}"
        return log.curves.get(tag) or log.curves.get(f"train/{tag}")

    returns, lengths = curve("return"), curve("length")
    if returns is None:
        return {}
    episodes = {"step": returns.steps, "return": returns.values}
    if lengths and np.array_equal(lengths.steps, returns.steps) and not (lengths.values % 1).any():
        episodes["length"] = lengths.values
    return episodes
