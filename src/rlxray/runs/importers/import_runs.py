"""From the files of another tool to one `Run` for each training."""

from typing import Any

import numpy as np
import pyarrow as pa

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import LogSource
from rlxray.runs.importers.importer import ImportContext
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.registry import ANY_TABLE, IMPORTERS
from rlxray.runs.importers.same_training import matched
from rlxray.runs.importers.sb3_monitor_steps import add_evaluations, episode_steps
from rlxray.runs.records import EnvInfo
from rlxray.runs.run import Curve, Run
from rlxray.runs.schema import SCHEMAS
from rlxray.runs.settings_files import rllib_settings_in, zoo_settings_in
from rlxray.runs.trainings import Training

MAX_FILE_BYTES = 8 << 30
_RLLIB_EVENTS = "ray/tune/"


def import_trainings(source: LogSource, file_cache: FileCache, step: str | None) -> list[Training]:
    for file in source.files:
        if file.path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file.path} is over the limit of {MAX_FILE_BYTES >> 30} GB for one log."
            )
    lone_file = source.path.is_file()
    context = ImportContext(source.path, file_cache, step)
    settings: dict[str, Any] = {}
    if not lone_file:
        with context.skipping_bad_file():
            settings |= zoo_settings_in(source.path)
            settings |= rllib_settings_in(source.path)
    read = [
        log
        for importer in (*IMPORTERS, ANY_TABLE)
        if (files := [file for file in source.files if file.importer is importer])
        for log in importer.read(files, context)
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
    name = source.path.stem if lone_file else source.path.resolve().name
    unlabelled = any(not (log.label or log.owner) for log in notes)
    return [
        Training(
            _as_run(log, log.owner or log.label or name, [*context.notes, *notes[log], *skipped]),
            log.written,
            beside=bool(log.owner or (log.label and unlabelled)),
        )
        for log in sorted(notes, key=lambda log: log.span.began if log.span else np.inf)
    ]


def _as_run(log: Log, name: str, notes: list[str]) -> Run:
    episodes, curves = log.episodes or _logged_episodes(log), log.curves
    count = len(episodes.get("step", ()))
    table = {
        field.name: pa.array(episodes[field.name]).cast(field.type)
        if field.name in episodes
        else pa.nulls(count, field.type)
        for field in SCHEMAS["episodes"]
    } | {"start": pa.array(np.ones(count, np.int32))}
    tags = np.repeat(np.arange(len(curves)), [len(curve.steps) for curve in curves.values()])
    scalars = {
        "start": np.ones(len(tags), np.int32),
        "step": np.concatenate([np.empty(0, np.int64), *(c.steps for c in curves.values())]),
        "tag": pa.array(list(curves), pa.string()).take(tags),
        "value": np.concatenate([np.empty(0), *(c.values for c in curves.values())]),
    }
    settings = {key: value for key, value in log.settings.items() if value is not None}
    environment = next(
        (str(settings[k]) for k in ("env", "env_id", "gym_id") if k in settings), None
    )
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
        settings=settings,
        env=EnvInfo(environment),
        restarts=tuple(_far_apart(log)),
        notes=tuple(dict.fromkeys(notes)),
        step_unit=log.unit or "steps",
    )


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
