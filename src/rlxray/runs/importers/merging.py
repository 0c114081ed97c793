"""From the files of another tool to one `Run` for each training."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rlxray.errors import InputError, blaming
from rlxray.runs.following import Follower
from rlxray.runs.importers.evaluations import is_evaluations, read_evaluation_log
from rlxray.runs.importers.events import is_event_file, read_event_log
from rlxray.runs.importers.finding import LogFile, Source, is_trainer_log
from rlxray.runs.importers.growing import follow_table
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.matching import matched
from rlxray.runs.importers.monitor import HEADER, episodes_in, is_monitor, monitor_logs
from rlxray.runs.importers.monitor_steps import add_evaluations, episode_steps
from rlxray.runs.importers.progress import flattened, read_csv_log, read_json_log
from rlxray.runs.importers.restarts import chained
from rlxray.runs.meanings import names_evaluation
from rlxray.runs.run import Curve, Run
from rlxray.runs.schema import SCHEMAS
from rlxray.runs.settings_files import MAX_BYTES, read_settings
from rlxray.runs.trainings import Training
from rlxray.trees import Array

MAX_FILE_BYTES = 8 << 30
_RLLIB_EVENTS = "ray/tune/"


def import_trainings(source: Source, follower: Follower, step: str | None) -> list[Training]:
    for file in source.files:
        if file.path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{file.path} is over the limit of {MAX_FILE_BYTES >> 30} GB for one log."
            )
    lone_file = source.path.is_file()
    reading = _Reading(source, follower, step)
    settings = {} if lone_file else reading.settings()
    events, (monitors, tests), tables = reading.events(), reading.monitors(), reading.tables()
    if any("timesteps_total" in log.curves for log in tables):
        for log in events:  # RLlib's events repeat its table, under a prefix.
            log.curves = {tag.removeprefix(_RLLIB_EVENTS): c for tag, c in log.curves.items()}
    # Logs with a clock come first, so that those without one find the newest training.
    logs = [log for log in matched([*events, *monitors, *tables]) if log.curves or log.episodes]
    if reading.errors and not (logs or tests):
        raise reading.errors[-1]
    for log in logs:
        log.settings = settings | log.settings
    notes = {log: episode_steps(log) for log in logs}
    for log in [test for test in tests if not add_evaluations(logs, test)]:
        notes[log] = episode_steps(log)
    if not notes:
        notes[Log(settings=settings | {k: v for e in events for k, v in e.settings.items()})] = []

    folder = source.path.parent if lone_file else source.path
    skipped = [f"Skipped: {str(error).replace(str(folder), '.')}" for error in reading.errors]
    name = source.path.stem if lone_file else source.path.resolve().name
    unlabelled = any(not (log.label or log.owner) for log in notes)
    return [
        Training(
            _as_run(log, log.owner or log.label or name, [*reading.notes, *notes[log], *skipped]),
            log.written,
            beside=bool(log.owner or (log.label and unlabelled)),
        )
        for log in sorted(notes, key=lambda log: log.span.began if log.span else np.inf)
    ]


class _Reading:
    """A file that cannot be read costs only itself."""

    def __init__(self, source: Source, follower: Follower, step: str | None) -> None:
        self._source, self._follower, self._step = source, follower, step
        self.notes: list[str] = []
        self.errors: list[InputError] = []

    def settings(self) -> dict[str, Any]:
        folder, found = self._source.path, dict[str, Any]()
        with self._skipping():
            for place in [folder, *(f.parent for f in sorted(folder.glob("*/args.yml"))[:1])]:
                found |= read_settings(place / "args.yml") | read_settings(place / "config.yml")
            rllib = folder / "params.json"
            if rllib.is_file() and rllib.stat().st_size < MAX_BYTES:
                with blaming("Cannot read params.json", "Mend it, or move it away."):
                    found |= flattened(json.loads(rllib.read_bytes()))
        return found

    def events(self) -> list[Log]:
        by_folder: dict[Path, list[Log]] = defaultdict(list)
        files = [file for file in self._source.files if is_event_file(file.path.name)]
        tested = any(names_evaluation(file.prefix) for file in files)
        for file in files:
            if tested and file.path.parent.name == "train" != self._source.path.name:
                file = file._replace(prefix="train/")
            stretches = read_event_log(self._follower, file.path, self.notes)
            by_folder[file.path.parent] += [
                _marked(log, file, file.path.parent) for log in stretches
            ]
        return [
            training
            for stretches in by_folder.values()
            for training in chained(sorted(stretches, key=lambda log: (log.span or (0,))[0]))
        ]

    def monitors(self) -> tuple[list[Log], list[Log]]:
        """Those of trainings, and those of evaluations."""
        groups = defaultdict(list)
        for file in self._source.files:
            if is_monitor(name := file.path.name):
                with self._skipping():
                    worker = episodes_in(follow_table(self._follower, file.path, HEADER), name)
                    self.notes += worker.notes
                    tests = names_evaluation(file.prefix) or names_evaluation(name)
                    groups[tests, file.path.parent, file.label].append(worker)
        found: dict[bool, list[Log]] = {False: [], True: []}
        for (tests, _, label), workers in groups.items():
            for log in monitor_logs(workers):
                log.label = label or log.label
                found[tests].append(log)
        return found[False], found[True]

    def tables(self) -> list[Log]:
        files = [
            file
            for file in self._source.files
            if not (is_event_file(file.path.name) or is_monitor(file.path.name))
        ]
        logs = []
        for file in sorted(files, key=lambda file: not is_trainer_log(file.path.name)):
            name, suffix = file.path.name, file.path.suffix.lower()
            with self._skipping():
                if is_evaluations(name) or suffix == ".npz":
                    found = [read_evaluation_log(self._follower, file.path)]
                    file = file._replace(prefix="")
                else:
                    read = read_json_log if suffix in (".json", ".jsonl") else read_csv_log
                    found = read(self._follower, file.path, self._step, self.notes)
                for log in found:
                    log.overwritten = is_trainer_log(name) and log.unit in (None, "steps")
                    logs.append(_marked(log, file, file.path))
        return logs

    @contextmanager
    def _skipping(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except InputError as error:
            self.errors.append(error)


def _marked(log: Log, file: LogFile, writer: Path) -> Log:
    log.curves = {
        f"{'' if tag.startswith(file.prefix) else file.prefix}{tag}{file.suffix}": curve
        for tag, curve in log.curves.items()
    }
    log.writers, log.label, log.saved = {str(writer)}, file.label, file.path.stat().st_mtime
    return log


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
        about={"environment": environment, "restarts": _far_apart(log)},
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
