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
from rlxray.report.section import SUMMARY, Conclusion, Section, numbered_id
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
    for index, found in enumerate(results.all(Failures)):
        name = numbered_id("failures", index)
        charts = [
            *(
                _returns_against(found, values, "Return and start", f"{feature} at the start")
                for feature, values in found.starts.items()
            ),
            _returns_against(found, found.scores.lengths, "Return and length", "steps"),
        ]
        data: FailuresData = {
            "prefix": name,
            "charts": list(map(drawable, charts)),
            "films": [_film(film) for film in found.films if film.screens],
            "seeds": found.seeds,
            "notes": [note for note in found.notes if note not in str(found)],
        }
        # Without an explanation's answers, the view would open on "No problem found".
        alone = all(each.failures is not found for each in results.all(Explanation))
        yield Section(
            name,
            "When it fails",
            str(found),
            data,
            results.subject_of(found.labels),
            SUMMARY if alone else "Failures",
            [Conclusion("When does it fail?", str(found), name)] * alone,
            plots=True,
            urgent=alone and bool(found.seeds),
        )


def _returns_against(found: Failures, x: Array, title: str, x_label: str) -> Chart:
    lines = [
        Line(name, x[rows], found.scores.returns[rows], "scatter")
        for name, rows in (("Others", ~found.failed), ("Failed", found.failed))
        if np.any(rows)
    ]
    return Chart(title, "One point for each episode.", lines, "return", x_label)


def _film(film: EpisodeFilm) -> EpisodeFilmData:
    height, width = decode_picture(film.screens[0]).shape[:2]
    episode = film.episode
    return {
        "caption": f"Seed {episode.seed} scores {episode.score:.4g} ({episode.ending}).",
        "steps": film.steps,
        "view": packed(Frames(film.title, film.screens, width, height), SCREEN_BYTES),
    }
