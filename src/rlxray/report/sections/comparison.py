"""Several runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rlxray._internal.privacy import shareable
from rlxray.metrics.comparison import Comparison, Group, Improvement, compare
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Section
from rlxray.runs.run import Run

ORDER = 30


class ComparisonData(ChartGrid):
    groups: list[Group]
    improvements: Sequence[Improvement]
    normalised: bool
    notes: Sequence[str]
    hidden: list[str]
    """The runs that the page does not show in full."""


def build(results: Results) -> Iterator[Section]:
    runs, given = results.all(Run), results.all(Comparison)
    for index, found in enumerate(given or ([compare(runs)] if len(runs) > 1 else [])):
        count = sum(len(group.runs) for group in found.groups)
        data: ComparisonData = {
            "improvements": found.improvements,
            "normalised": found.normalised,
            "notes": found.notes,
            "prefix": f"compare-{index}",
            "unit": found.unit,
            "last": max((line.x[-1] for chart in found.charts for line in chart.lines), default=0),
            "groups": [
                replace(group, settings=shareable(group.settings)) for group in found.groups
            ],
            "charts": list(map(drawable, found.charts)),
            "hidden": [run.name for run in runs if run not in results.detailed_runs()],
        }
        lead = "Runs with the same settings are grouped as seeds, and scored on their last tenth."
        yield Section(f"compare-{index}", "Comparison", lead, data, f"{count} runs", plots=True)
