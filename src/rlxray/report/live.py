"""What `rlxray view` knows: the runs under one folder, kept up to date."""

import secrets
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

from rlxray._internal.errors import InputError
from rlxray.diagnosis.diagnose import diagnose
from rlxray.diagnosis.finding import Diagnosis, Outcome
from rlxray.loaders.sb3.zip_names import zip_in
from rlxray.report.contents import LiveState, Results
from rlxray.report.live_jobs import Job, Jobs
from rlxray.report.run_status import RunStatus, status_of
from rlxray.report.views import View, build_sections, views_of
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import LogSource, find_sources
from rlxray.runs.open_run import named_apart, read_source, with_meanings
from rlxray.runs.run import Checkpoint, Run

KEPT_VIEWS = 8
NO_CHECKPOINT = (
    "This run has no checkpoint, and no SB3 zip beside its log. Record it with rlxray to get them."
)


@dataclass(frozen=True)
class ViewOptions:
    """The options of `rlxray view`. No request can change them."""

    step: str | None = None
    env: str | None = None
    agent: str | None = None
    true_measure: str | None = None
    checks: Sequence[str] = ()
    meanings: Mapping[str, str] | None = None


class News(TypedDict, total=False):
    version: str
    views: list[View]
    notice: str
    """Why there are no views."""


class LiveFolder:
    def __init__(self, folder: Path, options: ViewOptions) -> None:
        self.folder, self._options = folder.resolve(), options
        self.jobs = Jobs(self.folder, options.env, options.agent)
        self._file_cache, self._lock = FileCache(), threading.Lock()
        self._opened: dict[Path, tuple[Any, list[Run]]] = {}
        self._runs: list[Run] = []
        self._diagnoses: dict[Run, Diagnosis] = {}
        self._statuses: dict[str, RunStatus] = {}
        self._version, self._notice = "", ""
        self._built: dict[str, list[View]] = {}

    def news(self, version: str, open_view: str) -> News:
        """Every view, but only one of them in full. Nothing if the page has this version."""
        with self._lock:
            self._refresh()
            if not self._runs:
                return {"version": "", "views": [], "notice": self._notice}
            if (latest := f"{self._version}-{open_view}") == version:
                return {}
            if open_view not in self._built:
                known = self._diagnoses
                self._diagnoses = {
                    run: known[run] if run in known else self._diagnose(run) for run in self._runs
                }
                state = LiveState(open_view, self._statuses)
                results = Results([self._runs, *self._diagnoses.values()], state)
                self._built = dict(list(self._built.items())[-KEPT_VIEWS:])
                self._built[open_view] = views_of(build_sections(results), results)
            return {"version": latest, "views": self._built[open_view]}

    def explain(self, asker: str, name: str, step: float) -> Job:
        run = next((run.current for run in self._runs if run.name == name), None)
        if not (run and run.checkpoints):
            return {"error": NO_CHECKPOINT}
        _, at, path = min(run.checkpoints, key=lambda checkpoint: abs(checkpoint.step - step))
        at = min(at, run.last_step or at)  # The last one stands one step after the last step.
        title = f"{name} at step {at:,}" if run.starts else f"{name}: {path.name}"
        return self.jobs.film(asker, title, path)

    def _diagnose(self, run: Run) -> Diagnosis:
        try:
            return diagnose(run, self._options.true_measure, self._options.checks)
        except InputError as error:  # The true measure may not have been logged yet.
            usual = diagnose(run)
            skipped = Outcome("your-options", "skipped", str(error))
            return Diagnosis(usual, (skipped, *usual.checks), run.name, run.identity)

    def _refresh(self) -> None:
        before, self._opened, sources = self._opened, {}, self._sources()
        for source in sources:
            mark = self._mark(source)
            unchanged = source.path in before and before[source.path][0] == mark
            self._opened[source.path] = (
                before[source.path] if unchanged else (mark, self._read(source, mark is not None))
            )
        places = [source for source in sources for _ in self._opened[source.path][1]]
        if changed := self._opened != before:
            self._runs = named_apart(
                (path, run) for path, (_, runs) in self._opened.items() for run in runs
            )
        statuses = {
            run.name: status_of(run, source.path, [file.path for file in source.files])
            for run, source in zip(self._runs, places, strict=True)
        }
        if changed or statuses != self._statuses:
            self._version, self._statuses, self._built = secrets.token_hex(8), statuses, {}

    def _sources(self) -> list[LogSource]:
        self._notice = "Waiting for a run to appear in this folder."
        try:
            return find_sources(self.folder)
        except FileNotFoundError:
            self._notice = "This folder does not exist. Waiting for a run to appear in it."
        except (InputError, OSError) as error:
            self._notice = str(error).replace(str(self.folder), self.folder.name)
        return []

    def _read(self, source: LogSource, inside: bool) -> list[Run]:
        try:
            if not inside:
                raise InputError("This run links to files outside the folder, so it is not shown.")
            runs = [each.run for each in read_source(source, self._file_cache, self._options.step)]
            # A run that has just begun may not have logged the tag yet.
            runs = with_meanings(runs, self._options.meanings, strict=False)
        except Exception as error:  # One run's fault, or our own bug, must not cost the others.
            ours = f"rlxray failed on this run, which is probably a bug: {error!r}"
            note = str(error) if isinstance(error, InputError) else ours
            return [Run(source.path.name, notes=(note.replace(str(self.folder), "."),))]
        # With several trainings in a folder, nothing says whose agent the zip is.
        if len(runs) == 1 and source.files and source.path.is_dir():
            with suppress(InputError, OSError):
                agent = Checkpoint(0, runs[0].last_step, zip_in(source.path))
                return [replace(runs[0], checkpoints=(agent,))]
        return runs

    def _mark(self, source: LogSource) -> list[Any] | None:
        """It changes whenever a file of the run does. None if one is a link that leads outside."""
        folder = source.path.is_dir()
        nearby = [*source.path.glob("*"), *source.path.glob("*/*")] if folder else []
        watched = {file.path for file in source.files} or set(nearby)
        for place in [file.path for file in source.files if file.path.is_dir()]:
            watched.update(place.rglob("*"))
        watched.update(path for path in nearby if path.suffix.lower() == ".zip")
        settings = [path for path in nearby if path.suffix in (".yml", ".yaml", ".json")]
        links = [path for path in (*watched, *settings) if path.is_symlink()]
        if not all(link.resolve().is_relative_to(self.folder) for link in links):
            return None
        marks = []
        for path in sorted(watched):
            with suppress(FileNotFoundError):  # Sealed or thinned just now.
                status = path.stat()
                # A start's file is only ever replaced, and its time is the recorder's heartbeat.
                changes = status.st_ino if path.parent.name == "starts" else status.st_mtime_ns
                marks.append((path, status.st_size, changes))
        return marks
