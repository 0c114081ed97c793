"""From the files of another tool to one `Run`."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rlxray.errors import InputError, blaming
from rlxray.runs.following import Follower
from rlxray.runs.importers.evaluations import is_evaluations, read_evaluations
from rlxray.runs.importers.events import is_event_file, read_events
from rlxray.runs.importers.finding import Source, is_trainer_log
from rlxray.runs.importers.growing import follow_table
from rlxray.runs.importers.long_tables import RUN_MARK
from rlxray.runs.importers.monitor import HEADER, episodes_in, is_monitor, merge_monitors
from rlxray.runs.importers.progress import flattened, read_csv_log, read_json_log
from rlxray.runs.importers.restarts import Curves, Joined, join
from rlxray.runs.run import Curve, Run
from rlxray.runs.schema import SCHEMAS
from rlxray.runs.settings_files import MAX_BYTES, read_settings
from rlxray.trees import Array

MAX_FILE_BYTES = 8 << 30
ATARI_SKIP = 4


def import_run(source: Source, follower: Follower, step: str | None) -> Run:
    found = _Import(follower, step)
    for file in source.files:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES >> 30} GB for one log.")
    folder = source.files[0].parent if source.path.is_file() else source.path
    jobs = [partial(found.settings_in, folder)] * (folder == source.path)
    events = [file for file in source.files if is_event_file(file.name)]
    monitors = [file for file in source.files if is_monitor(file.name)]
    others = [file for file in source.files if file not in events + monitors]
    # A trainer's own log comes first, so that it sets the unit of steps.
    jobs += [partial(found.one_file, file) for file in others if is_trainer_log(file.name)]
    jobs += [partial(found.events, events)] * bool(events) + [
        partial(found.monitors, monitors)
    ] * bool(monitors)
    jobs += [partial(found.one_file, file) for file in others if not is_trainer_log(file.name)]
    errors = []
    for job in jobs:
        try:
            job()
        except InputError as error:
            errors.append(error)
    if errors and not (found.curves or found.episodes):
        raise errors[-1]
    found.notes += [f"Skipped: {str(error).replace(str(folder), '.')}" for error in errors]
    return found.run(source.path.stem if source.path.is_file() else source.path.resolve().name)


class _Import:
    def __init__(self, follower: Follower, step: str | None) -> None:
        self._follower, self._step = follower, step
        self.curves: Curves = {}
        self.episodes: dict[str, Array] = {}
        self.settings: dict[str, Any] = {}
        self.restarts: set[int] = set()
        self.notes: list[str] = []
        self.unit = "steps"

    def settings_in(self, folder: Path) -> None:
        for place in [folder, *(found.parent for found in sorted(folder.glob("*/args.yml"))[:1])]:
            self.settings |= read_settings(place / "args.yml") | read_settings(place / "config.yml")
        rllib = folder / "params.json"
        if rllib.is_file() and rllib.stat().st_size < MAX_BYTES:
            with blaming("Cannot read params.json", "Mend it, or move it away."):
                self.settings |= flattened(json.loads(rllib.read_bytes()))

    def one_file(self, file: Path) -> None:
        if is_evaluations(file.name) or file.suffix.lower() == ".npz":
            tests = self._follower.whole(file, partial(read_evaluations, name=file.name))
            means = {
                "mean_reward": tests.returns,
                "mean_ep_length": tests.lengths,
                "success_rate": tests.successes,
            }
            steps = tests.steps.astype(np.int64)
            curves = {
                f"eval/{tag}": Curve(steps, rows.mean(1))
                for tag, rows in means.items()
                if rows is not None
            }
            self._add(Joined(curves, [], 0), file.name)
            return
        read = read_json_log if file.suffix.lower() in (".json", ".jsonl") else read_csv_log
        log = read(self._follower, file, self._step)
        if (self.curves or self.episodes) and log.unit != self.unit:
            raise InputError(
                f"{file.name} counts {log.unit}, while the other logs count {self.unit}."
            )
        self.unit = log.unit
        self.settings |= log.settings
        self.notes += log.notes
        self._add(log.joined, file.name)

    def events(self, files: list[Path]) -> None:
        stretches = []
        folders = {file.parent for file in files}
        for file in files:
            tail = self._follower.tail(file, read_events)
            if tail.left_over:
                self.notes.append(
                    f"The last {tail.left_over:,} bytes of an event file are "
                    "cut off or damaged, and were skipped."
                )
            if damaged := sum(piece.damaged for piece in tail.pieces):
                self.notes.append(f"{damaged} damaged event(s) were skipped.")
            tags = dict.fromkeys(tag for piece in tail.pieces for tag in piece.scalars)
            scalars = {
                tag: tuple(
                    map(
                        np.concatenate,
                        zip(
                            *(p.scalars[tag] for p in tail.pieces if tag in p.scalars), strict=True
                        ),
                    )
                )
                for tag in tags
            }
            # Writers in sibling folders, such as train and eval, reuse their tags.
            prefix = f"{file.parent.name}/" * (
                len(folders) > 1 and file.parent not in {f.parent for f in folders}
            )
            stretches.append(
                (
                    min((p.began for p in tail.pieces), default=0),
                    {prefix + t: s for t, s in scalars.items()},
                )
            )
            for piece in tail.pieces:
                # CleanRL logs its settings as a Markdown table.
                table = piece.texts.get("hyperparameters/text_summary", "")
                self.settings |= {
                    k: _literal(v)
                    for k, v in re.findall(r"^\|(\w+)\|(.*)\|$", table, re.MULTILINE)[1:]
                }
        joined = join([scalars for _, scalars in sorted(stretches, key=lambda pair: pair[0])])  # type: ignore[misc]
        self._add(joined, "the event files")

    def monitors(self, files: list[Path]) -> None:
        log = merge_monitors(
            [episodes_in(follow_table(self._follower, f, HEADER), f.name) for f in files]
        )
        self.notes += log.notes
        self.settings.setdefault("env", log.env_id)
        columns = dict(log.columns)
        steps = columns["length"].cumsum()
        if "NoFrameskip" in str(self.settings["env"]) or "AtariWrapper" in str(
            self.settings.get("env_wrapper")
        ):
            steps /= ATARI_SKIP
            self.notes.append(
                f"Atari monitors count frames, so steps are taken as frames / {ATARI_SKIP}."
            )
        steps = steps.round().astype(np.int64)
        columns["time"] = columns["time"] - columns["time"][:1].sum()
        if "is_success" in columns:
            columns["success"] = columns.pop("is_success")
        self.episodes = {"step": steps} | {
            k: columns.pop(k) for k in SCHEMAS["episodes"].names if k in columns
        }
        self._add(
            Joined({tag: Curve(steps, values).finite() for tag, values in columns.items()}, [], 0),
            "",
        )

    def run(self, name: str) -> Run:
        episodes = self.episodes or self._logged_episodes()
        count = len(episodes.get("step", ()))
        table = {
            field.name: pa.array(episodes[field.name]).cast(field.type)
            if field.name in episodes
            else pa.nulls(count, field.type)
            for field in SCHEMAS["episodes"]
        } | {"start": pa.array(np.ones(count, np.int32))}
        tags = np.repeat(np.arange(len(self.curves)), [len(c.steps) for c in self.curves.values()])
        scalars = {
            "start": np.ones(len(tags), np.int32),
            "step": np.concatenate(
                [np.empty(0, np.int64), *(c.steps for c in self.curves.values())]
            ),
            "tag": pa.array(list(self.curves), pa.string()).take(tags),
            "value": np.concatenate([np.empty(0), *(c.values for c in self.curves.values())]),
        }
        settings = {key: value for key, value in self.settings.items() if value is not None}
        environment = next(
            (str(settings[k]) for k in ("env", "env_id", "gym_id") if k in settings), None
        )
        return Run(
            name,
            pa.table(table, SCHEMAS["episodes"]),
            pa.table(scalars, SCHEMAS["scalars"]),
            settings=settings,
            about={
                "environment": environment,
                "restarts": sorted(self.restarts),
                "parts": list(
                    dict.fromkeys(
                        tag.partition(RUN_MARK)[0] for tag in self.curves if RUN_MARK in tag
                    )
                ),
            },
            notes=tuple(dict.fromkeys(self.notes)),
            step_unit=self.unit,
        )

    def _logged_episodes(self) -> dict[str, Array]:
        """Only CleanRL's tag is known to hold single episodes. Others may be averages."""
        returns, lengths = (
            self.curves.get(f"charts/episodic_{what}") for what in ("return", "length")
        )
        if returns is None:
            return {}
        paired = (
            lengths
            and np.array_equal(lengths.steps, returns.steps)
            and not (lengths.values % 1).any()
        )
        return {"step": returns.steps, "return": returns.values} | (
            {"length": lengths.values} if lengths and paired else {}
        )

    def _add(self, joined: Joined, name: str) -> None:
        """Where one run was logged twice, each tag comes from the fuller copy."""
        for tag, curve in joined.curves.items():
            tag = (
                tag.removeprefix("ray/tune/")
                if tag.removeprefix("ray/tune/") in self.curves
                else tag
            )
            if len(curve.steps) > len(self.curves.get(tag, [()])[0]):
                self.curves[tag] = curve
        self.restarts.update(joined.restarts)
        if joined.replaced:
            self.notes.append(
                "Training was restarted, and replaced "
                f"{joined.replaced:,} earlier point(s) of {name}."
            )


def _literal(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except (ValueError, RecursionError):
        return text
