"""Showing a run's findings on its charts."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rlxray.diagnosis.finding import Finding
from rlxray.metrics.charts import Chart, Line

NEARLY_ALL = 0.9
"""A shade over more of the run than this would point at nothing."""


def evidence_id(finding: Finding) -> str | None:
    return f"evidence-{finding.code}" if finding.compared else finding.chart


def evidence_charts(findings: Sequence[Finding]) -> list[Chart]:
    """One for each finding that compares two curves."""
    charts = []
    for finding in findings:
        if finding.compared:
            (left, ours), (right, theirs) = finding.compared.curves.items()
            charts.append(
                Chart(
                    f"{left} against {right}",
                    f"The evidence for {finding.code}, which compares the two shaded stretches. "
                    "Each curve has an axis of its own.",
                    [
                        Line(left, *ours, "noisy"),
                        Line(re.sub("^the ", "The ", right), *theirs, "noisy"),
                    ],
                    left.lower(),
                    id=evidence_id(finding) or "",
                    right_label=right,
                )
            )
    return charts


def shaded_stretches(
    findings: Sequence[Finding], last: int
) -> dict[str, list[tuple[float, float]]]:
    """By the chart's id."""
    shaded: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for finding in findings:
        if finding.steps and finding.severity != "info" and (chart := evidence_id(finding)):
            stretches = finding.compared.stretches if finding.compared else [finding.steps]
            shaded[chart] += [(a, b) for a, b in stretches if b - a < NEARLY_ALL * last]
    return shaded
