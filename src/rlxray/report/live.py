"""What `rlxray view` knows: the runs under one folder, kept up to date, and checkpoint jobs."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from rlxray._internal.errors import InputError
from rlxray._internal.progress import Progress
from rlxray.diagnosis.diagnose import diagnose
from rlxray.diagnosis.finding import Diagnosis, Outcome
from rlxray.report.contents import Results
from rlxray.report.page import build_sections
from rlxray.report.section import PlacedSection
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import LogSource, find_sources
from rlxray.runs.open_run import named_apart, read_source, with_meanings
from rlxray.runs.run import Checkpoint, Run

FILM_FRAMES = 300
KEPT_JOBS = 4
HIDDEN_EPISODE_STEPS = 1500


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
    sections: list[PlacedSection]


class Job(TypedDict, total=False):
    """It ends with either `sections` or `error`."""

    job: int
    title: str
    stage: str
    done: int
    total: int
    sections: list[PlacedSection]
    error: str


class _Superseded(BaseException):
    """Not an Exception, so that no fallback on the way catches it."""


class LiveFolder:
    def __init__(self, folder: Path, options: ViewOptions) -> None:
        self._diagnoses: dict[Run, Diagnosis] = {}
        self.folder, self._options = folder.resolve(), options
        self._file_cache, self._lock = FileCache(), threading.Lock()
        self._opened: dict[Path, tuple[Any, list[Run]]] = {}
        self._runs: list[Run] = []
        self._version = 0
        self._built: tuple[str, list[PlacedSection]] = ("", [])
        self._jobs: dict[int, Job] = {}
        self._filmed: dict[int, tuple[Any, int]] = {}
        """The agent of each recent film, and how many episodes to score it on."""
        self._worker = ThreadPoolExecutor(1)
        self._newest = 0

    def news(self, version: str, focus: str) -> News:
        """Every section, or nothing if the page already has this version."""
        with self._lock:
            self._refresh()
            latest = f"{id(self)}-{self._version}-{focus}"
            if latest == version:
                return {}
            if self._built[0] != latest:
                runs = self._runs or [
                    Run(self.folder.name, notes=("Waiting for a run to appear in this folder.",))
                ]
                known = self._diagnoses
                self._diagnoses = {
                    run: known[run] if run in known else self._diagnose(run) for run in runs
                }
                results = Results([runs, *self._diagnoses.values()], focus)
                self._built = latest, build_sections(results)
            return {"version": latest, "sections": self._built[1]}

    def explain(self, name: str, step: float) -> Job:
        with self._lock:
            runs = [run.current for run in self._runs if run.name == name]
            if not (runs and runs[0].checkpoints):
                return {"error": "This run has no checkpoints. Record it with rlxray to get them."}
            nearest = min(runs[0].checkpoints, key=lambda checkpoint: abs(checkpoint.step - step))
            return self._start(f"{name} at step {nearest.step:,}", partial(self._play, nearest))

    def hide(self, film: int, part: str, region: list[Any]) -> Job:
        """For the agent that the job `film` played."""
        with self._lock:
            if film not in self._filmed:
                return {"error": "That film is gone. Click the return chart again."}
            return self._start("Hiding it", partial(self._hide, *self._filmed[film], part, region))

    def job(self, number: int) -> Job:
        return self._jobs.get(number, {"error": "That film is gone. Click again."}).copy()

    def stop(self) -> None:
        self._newest += 1

    def _diagnose(self, run: Run) -> Diagnosis:
        try:
            return diagnose(run, self._options.true_measure, self._options.checks)
        except InputError as error:  # The true measure may not have been logged yet.
            usual = diagnose(run)
            skipped = Outcome("your-options", "skipped", str(error))
            return Diagnosis(usual, (skipped, *usual.checks), run.name, run.identity)

    def _refresh(self) -> None:
        before, self._opened = self._opened, {}
        for source in find_sources(self.folder):
            mark = self._mark(source)
            if source.path in before and before[source.path][0] == mark:
                self._opened[source.path] = before[source.path]
                continue
            try:
                if mark is None:
                    raise InputError(
                        "This run links to files outside the folder, so it is not shown."
                    )
                runs = [
                    each.run for each in read_source(source, self._file_cache, self._options.step)
                ]
                # A run that has just begun may not have logged the tag yet.
                runs = with_meanings(runs, self._options.meanings, strict=False)
            except Exception as error:  # One run's fault, or our own bug, must not cost the others.
                ours = f"rlxray failed on this run, which is probably a bug: {error!r}"
                note = str(error) if isinstance(error, InputError) else ours
                runs = [Run(source.path.name, notes=(note.replace(str(self.folder), "."),))]
            self._opened[source.path] = mark, runs
        if self._opened != before:
            self._version += 1
            self._runs = named_apart(
                (path, run) for path, (_, runs) in self._opened.items() for run in runs
            )

    def _mark(self, source: LogSource) -> list[Any] | None:
        """It changes whenever a file of the run does. None if one is a link that leads outside."""
        folder = source.path.is_dir()
        nearby = [*source.path.glob("*"), *source.path.glob("*/*")] if folder else []
        watched = {file.path for file in source.files} or set(nearby)
        for place in [file.path for file in source.files if file.path.is_dir()]:
            watched.update(place.rglob("*"))
        settings = [path for path in nearby if path.suffix in (".yml", ".yaml", ".json")]
        links = [path for path in (*watched, *settings) if path.is_symlink()]
        if not all(link.resolve().is_relative_to(self.folder) for link in links):
            return None
        marks = []
        for path in sorted(watched):
            with suppress(FileNotFoundError):  # Sealed or thinned just now.
                status = path.stat()
                marks.append((path, status.st_size, status.st_mtime_ns))
        return marks

    def _start(self, title: str, work: Callable[[Job, Progress], Results]) -> Job:
        """Any job before it is stopped."""
        self._newest += 1
        job: Job = {"job": self._newest, "title": title, "stage": "Loading", "done": 0, "total": 1}
        self._jobs = dict(list(self._jobs.items())[-KEPT_JOBS:]) | {self._newest: job}

        def progress(stage: str, done: int, total: int) -> None:
            if job["job"] != self._newest:
                raise _Superseded
            job.update({"stage": stage, "done": done, "total": total})

        def run() -> None:
            try:
                progress("Loading", 0, 1)
                job["sections"] = build_sections(work(job, progress))
            except _Superseded:
                job["error"] = "Something else was asked for."
            except Exception as error:
                job["error"] = str(error).replace(str(self.folder), ".") or type(error).__name__

        self._worker.submit(run)
        return job.copy()

    def _play(self, checkpoint: Checkpoint, job: Job, progress: Progress) -> Results:
        from rlxray.explain.explain_agent import explain_agent
        from rlxray.explain.shortcut import episodes_for
        from rlxray.loaders.load_agent import load_agent

        agent = load_agent(checkpoint.path, self._options.env, agent=self._options.agent)
        agent = replace(agent, name=job["title"])
        found = explain_agent(agent, FILM_FRAMES, replay_episodes=3, episodes=0, progress=progress)
        assert found.played is not None
        self._filmed = dict(list(self._filmed.items())[-KEPT_JOBS:])
        self._filmed[job["job"]] = agent, episodes_for(found.played)
        labels = found.played.labels
        labels = replace(labels, notes=(*labels.notes, *(f.message for f in found.findings)))
        played = replace(found.played, labels=labels)
        return Results(
            [played, found.maps, found.attention, found.weak, found.trust, found.shapley]
        )

    def _hide(
        self, agent: Any, episodes: int, part: str, region: list[Any], job: Job, progress: Progress
    ) -> Results:
        from rlxray.robustness.hide_region import hide_region

        return Results(
            [
                hide_region(
                    agent,
                    region,
                    episodes,
                    part=part,
                    max_steps=HIDDEN_EPISODE_STEPS,
                    progress=progress,
                )
            ]
        )
