"""What attacks and shifts do to the direction, and to the return."""

from collections.abc import Iterator, Sequence

import numpy as np

from rlxray.analysis.charts import Chart, Line
from rlxray.report.results import Results, Section
from rlxray.report.thinning import drawable
from rlxray.stability.results import Disturbance, StressTest

ORDER = 25
PLOTS = True
SHADE = "Shades are 95% intervals."


def build(results: Results) -> Iterator[Section]:
    tests = results.all(StressTest)
    for index, test in enumerate(tests):
        name = f"stress-{index + 1}" if index else "stress"
        data = vars(test) | {"prefix": name, "charts": list(map(drawable, _charts(test)))}
        title = f"{results.name_of(test.labels)} under stress" if len(tests) > 1 else "Under stress"
        yield Section(name, title, test.verdict, data, group="Stress" if len(tests) > 1 else None)


def _charts(test: StressTest) -> Iterator[Chart]:
    def chart(name: str, title: str, lead: str, shown: Sequence[Disturbance]) -> Chart:
        lines = []
        for each in shown:
            trials = [*test["clean"].trials, *each.trials]
            scores = np.array([[t.score.value, t.score.low, t.score.high] for t in trials], float)
            strengths = [trial.strength for trial in trials]
            lines.append(
                Line(each.name, strengths, scores[:, 0], "points", [(scores[:, 1], scores[:, 2])])
            )
        return Chart(title, lead, lines, "return", shown[0].unit, id=name)

    played = [d for d in test.disturbances if d.trials and np.isfinite(d.trials[0].strength)]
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
            yield chart(each.name, each.name.capitalize().replace("Jpeg", "JPEG"), SHADE, [each])
