"""When the agent fails: every episode's return, and films of the worst beside a typical one."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from rlxray._internal.trees import Array
from rlxray.envs.camera import decode_picture
from rlxray.explain.explanation import Explanation
from rlxray.metrics.charts import Chart, Line
from rlxray.report.clips import Frames, ViewData, packed
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Section, numbered_id
from rlxray.robustness.failures import EpisodeFilm, Failures

ORDER = 15
SCREEN_BYTES = 6500


class EpisodeFilmData(TypedDict):
    caption: str
    steps: Array
    view: ViewData


class FailuresData(ChartGrid):
    films: list[EpisodeFilmData]
    seeds: Sequence[int]
    notes: Sequence[str]


def build(results: Results) -> Iterator[Section]:
    every = results.all(Failures)
    for index, found in enumerate(every):
        name, scores = numbered_id("failures", index), found.scores
        lines = [
            Line(title, scores.lengths[rows], scores.returns[rows], "scatter")
            for title, rows in (("Others", ~found.failed), ("Failed", found.failed))
            if np.any(rows)
        ]
        lead = "One point for each episode."
        data: FailuresData = {
            "prefix": name,
            "charts": [drawable(Chart("Return and length", lead, lines, "return", "steps"))],
            "films": [_film(film) for film in found.films if film.screens],
            "seeds": found.seeds,
            "notes": [note for note in found.notes if note not in str(found)],
        }
        subject = f"{results.name_of(found.labels)} on {found.labels.environment}"
        who = results.name_of(found.labels) if len(every) > 1 else "it"
        # Without an explanation's answers above it, the page would open on "No problem found".
        urgent = bool(found.seeds) and not results.all(Explanation)
        yield Section(
            name,
            f"When {who} fails",
            str(found),
            data,
            subject,
            group="Failures",
            plots=True,
            urgent=urgent,
        )


def _film(film: EpisodeFilm) -> EpisodeFilmData:
    height, width = decode_picture(film.screens[0]).shape[:2]
    episode = film.episode
    return {
        "caption": f"Seed {episode.seed} scores {episode.score:.4g} ({episode.ending}).",
        "steps": film.steps,
        "view": packed(Frames(film.title, film.screens, width, height), SCREEN_BYTES),
    }
