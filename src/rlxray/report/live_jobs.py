"""What a live page asks for: a checkpoint's film, or a test with something hidden."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from rlxray._internal.progress import Progress
from rlxray.report.contents import Results
from rlxray.report.views import PlacedSection, build_sections, placed

FILM_FRAMES = 300
KEPT_JOBS = 16
HIDDEN_EPISODE_STEPS = 1500
GONE = "The server no longer has that film. Click the return chart again."


class Job(TypedDict, total=False):
    """It ends with either `sections` or `error`."""

    job: str
    """Random, so that a tab never gets the job of another run of the server."""
    title: str
    stage: str
    done: int
    total: int
    sections: list[PlacedSection]
    error: str


class _Superseded(BaseException):
    """Not an Exception, so that no fallback on the way catches it."""


class Jobs:
    """They run one at a time. Each asker, such as a tab's player, cancels only its own."""

    def __init__(self, folder: Path, env: str | None, agent: str | None) -> None:
        self._folder, self._env, self._agent = folder, env, agent
        self._jobs: dict[str, Job] = {}
        self._newest: dict[str, str] = {}
        """By the asker."""
        self._filmed: dict[str, tuple[Any, int]] = {}
        """The agent of each recent film, and how many episodes to score it on."""
        self._worker, self._lock = ThreadPoolExecutor(1), threading.Lock()

    def film(self, asker: str, title: str, path: Path) -> Job:
        return self._start(asker, title, partial(self._play, path))

    def hide(self, asker: str, film: str, part: str, region: list[Any]) -> Job:
        """For the agent that the job `film` played."""
        if (filmed := self._filmed.get(film)) is None:
            return {"error": GONE}
        return self._start(asker, "Hiding it", partial(_hide, *filmed, part, region))

    def state(self, job: str) -> Job:
        return self._jobs.get(job, {"error": GONE}).copy()

    def stop(self) -> None:
        self._newest.clear()

    def _start(self, asker: str, title: str, work: Callable[[Job, Progress], Results]) -> Job:
        name = secrets.token_hex(8)
        job: Job = {"job": name, "title": title, "stage": "Waiting its turn", "done": 0, "total": 1}
        with self._lock:
            self._jobs = dict(list(self._jobs.items())[-KEPT_JOBS:]) | {name: job}
            self._newest = {k: v for k, v in self._newest.items() if v in self._jobs} | {
                asker: name
            }

        def progress(stage: str, done: int, total: int) -> None:
            if self._newest.get(asker) != name:
                raise _Superseded
            job.update({"stage": stage, "done": done, "total": total})

        def run() -> None:
            try:
                progress("Loading", 0, 1)
                job["sections"] = [placed(*each) for each in build_sections(work(job, progress))]
            except _Superseded:
                job["error"] = "Something else was asked for."
            except Exception as error:
                job["error"] = str(error).replace(str(self._folder), ".") or type(error).__name__

        self._worker.submit(run)
        return job.copy()

    def _play(self, path: Path, job: Job, progress: Progress) -> Results:
        from rlxray.explain.explain_agent import explain_agent
        from rlxray.explain.shortcut import episodes_for
        from rlxray.loaders.load_agent import load_agent

        agent = load_agent(path, self._env, agent=self._agent)
        agent = replace(agent, name=job["title"])
        found = explain_agent(agent, FILM_FRAMES, replay_episodes=3, episodes=0, progress=progress)
        assert found.played is not None
        recent = dict(list(self._filmed.items())[-KEPT_JOBS:])
        self._filmed = recent | {job["job"]: (agent, episodes_for(found.played))}
        labels = found.played.labels
        labels = replace(labels, notes=(*labels.notes, *(f.message for f in found.findings)))
        played = replace(found.played, labels=labels)
        return Results(
            [played, found.maps, found.attention, found.weak, found.trust, found.shapley]
        )


def _hide(
    agent: Any, episodes: int, part: str, region: list[Any], job: Job, progress: Progress
) -> Results:
    from rlxray.robustness.hide_region import hide_region

    steps = HIDDEN_EPISODE_STEPS
    return Results(
        [hide_region(agent, region, episodes, part=part, max_steps=steps, progress=progress)]
    )
