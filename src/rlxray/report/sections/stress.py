"""What each disturbance does to the return, and to the unstable direction."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlxray.metrics.charts import Chart, Line
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Section, numbered_id
from rlxray.robustness.stress_report import Disturbance, StressTest

ORDER = 25
SHADE = "Shades are 95% intervals."


class StressData(ChartGrid):
    disturbances: Sequence[Disturbance]
    states: int
    episodes: int
    max_steps: int
    cut: bool
    notes: Sequence[str]


def build(results: Results) -> Iterator[Section]:
    for index, test in enumerate(results.all(StressTest)):
        name = numbered_id("stress", index)
        data: StressData = {
            "disturbances": test.disturbances,
            "states": test.states,
            "episodes": test.episodes,
            "max_steps": test.max_steps,
            "cut": test.cut,
            "notes": test.notes,
            "prefix": name,
            "charts": list(map(drawable, _charts(test))),
        }
        lead = f"{test} {test.verdict}".rstrip()
        subject = results.subject_of(test.labels)
        yield Section(name, "Under stress", lead, data, subject, "Stress", plots=True)


def _charts(test: StressTest) -> Iterator[Chart]:
    def chart(name: str, title: str, lead: str, shown: Sequence[Disturbance]) -> Chart:
        lines = []
        for each in shown:
            trials = [*test["clean"].trials * (each.kind != "deployment"), *each.trials]
            scores = np.array([[t.score.value, t.score.low, t.score.high] for t in trials], float)
            strengths = [trial.strength for trial in trials]
            lines.append(
                Line(each.name, strengths, scores[:, 0], "points", [(scores[:, 1], scores[:, 2])])
            )
        return Chart(title, lead, lines, "return", shown[0].unit, id=name)

    played = [d for d in test.disturbances if d.trials and np.isfinite(d.trials[0].strength)]
    for each in played:
        if each.kind == "deployment":
            breaks = (
                "None costs a fifth of its gain."
                if each.breaking_point is None
                else f"It breaks at {each.breaking_point:g}."
            )
            yield chart(
                each.name,
                each.title,
                f"{breaks} Random play scores {test.random_return:.4g}. {SHADE}",
                [each],
            )
    if jitter := test.jitter:
        lines = [
            Line(name, jitter.frequencies, jitter.shares[:, k])
            for k, name in enumerate(jitter.names)
        ]
        lead = "What lies right of 0.25 is jitter, which wears out motors."
        yield Chart(
            "Spectrum of the actions",
            lead,
            lines,
            "share of the variance",
            "cycles a step",
            log=True,
            id="jitter",
        )
    if not any(each.kind == "attack" for each in played):
        return
    lead = f"The same push at every step, of the same length for both. {SHADE}"
    yield chart(
        "push",
        "Along the direction, and a random one",
        lead,
        [d for d in played if d.kind == "push"],
    )
    lead = f"Every observation is attacked. {SHADE}"
    yield chart("attacks", "Attacks", lead, [d for d in played if d.kind == "attack"])
    for each in played:
        if each.kind == "shift":
            yield chart(each.name, each.title, SHADE, [each])
