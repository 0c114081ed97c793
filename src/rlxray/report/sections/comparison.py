"""Several runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlxray._internal.privacy import shareable
from rlxray.metrics.comparison import Comparison, Group, Improvement, compare
from rlxray.metrics.scalar_overlay import overlaid_scalars
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Conclusion, Section
from rlxray.runs.run import Run

ORDER = 30


class ComparisonData(ChartGrid):
    groups: list[Group]
    improvements: Sequence[Improvement]
    normalised: bool
    notes: Sequence[str]
    environments: int


def build(results: Results) -> Iterator[Section]:
    runs, given = results.all(Run), results.all(Comparison)
    if not results.shows(None):
        return
    for index, found in enumerate(given or ([compare(runs)] if len(runs) > 1 else [])):
        names = {name for group in found.groups for name in group.runs}
        own, styles = [run for run in runs if run.name in names], results.line_styles
        # These come first, so that a group keeps its colour as its rank changes.
        drawn = [drawable(chart, styles) for chart in found.charts]
        for group in found.groups if len(found.groups) > 1 else ():
            styles.share_colour("runs", group.runs, styles.of("groups", group.name).colour)
        scalars = [overlaid_scalars(own)] if own else []
        lines = [line for chart in (*found.charts, *scalars) for line in chart.lines]
        data: ComparisonData = {
            "improvements": found.improvements,
            "normalised": found.normalised,
            "notes": found.notes,
            "prefix": f"compare-{index}",
            "unit": found.unit,
            "last": max((line.x[-1] for line in lines if len(line.x)), default=0),
            "groups": [
                replace(group, settings=shareable(group.settings)) for group in found.groups
            ],
            "charts": drawn + [drawable(chart, styles) for chart in scalars],
            "environments": len(found.charts),
        }
        yield Section(
            f"compare-{index}",
            "Comparison",
            f"{found} Runs with the same settings count as seeds.",
            data,
            tab="Comparison",
            conclusions=[Conclusion("Comparison", str(found), f"compare-{index}")],
            plots=True,
        )
