"""Results that a sentence and one chart tell: an evaluation, an attack or an agreement."""

from collections.abc import Iterator

import numpy as np

from rlxray.explain.agreement_result import Agreement
from rlxray.metrics.charts import Chart, Line
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Conclusion, Section, Subject, numbered_id
from rlxray.robustness.attacks.attacked import Attacked
from rlxray.rollouts.evaluation import Evaluation

ORDER = 26


def build(results: Results) -> Iterator[Section]:
    for index, scores in enumerate(results.all(Evaluation)):
        line = Line("Return", np.arange(len(scores.returns)), scores.returns, "points")
        chart = Chart("Each episode", "In the order of their seeds.", [line], "return", "episode")
        title = f"What {results.name_of(scores.labels)} scores"
        yield _section(
            numbered_id("scores", index),
            title,
            f"{scores}.",
            chart,
            results.subject_of(scores.labels),
        )
    for index, pair in enumerate(results.all(Agreement)):
        gaps = pair.differences
        lines = [Line("Largest", np.arange(len(gaps)), gaps.max(1), choice="Any output")]
        lines += [
            Line(name, lines[0].x, gaps[:, k], choice=name) for k, name in enumerate(pair.actions)
        ]
        lead = "Rounding alone gives about 1e-6."
        chart = Chart("Difference at each observation", lead, lines, "difference", "row")
        said = " ".join([str(pair), *pair.notes])
        yield _section(numbered_id("agreement", index), "Do the policies agree?", said, chart)
    for index, attacked in enumerate(results.all(Attacked)):
        states = np.arange(len(attacked.l2))
        lines = [
            Line(name, states[rows], attacked.l2[rows], "points")
            for name, rows in (
                ("Action changed", attacked.succeeded),
                ("Action held", ~attacked.succeeded),
            )
        ]
        chart = Chart(
            "Size of each attack",
            "A small one that changes the action marks a fragile state.",
            lines,
            "ℓ2, in shares of the range",
            "state",
        )
        title = f"{results.name_of(attacked.labels)} under attack"
        yield _section(
            numbered_id("attack", index),
            title,
            str(attacked),
            chart,
            results.subject_of(attacked.labels),
        )


def _section(
    name: str, title: str, lead: str, chart: Chart, about: Subject | None = None
) -> Section:
    data: ChartGrid = {"prefix": name, "charts": [drawable(chart)]}
    return Section(
        name,
        title,
        lead,
        data,
        about,
        conclusions=[Conclusion(title, lead, name).in_short()],
        plots=True,
    )
