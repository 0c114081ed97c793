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
        for group in found.groups if len(found.groups) > 1 else ():
            styles.share_colour("runs", group.runs, styles.of("groups", group.name).colour)
        charts = [*found.charts, *([overlaid_scalars(own)] if own else [])]
        data: ComparisonData = {
            "improvements": found.improvements,
            "normalised": found.normalised,
            "notes": found.notes,
            "prefix": f"compare-{index}",
            "unit": found.unit,
            "last": max((line.x[-1] for c in charts for line in c.lines if len(line.x)), default=0),
            "groups": [
                replace(group, settings=shareable(group.settings)) for group in found.groups
            ],
            "charts": [drawable(chart, styles) for chart in charts],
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
