"""Choosing what a figure shows, and laying it out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from rlxray._internal.errors import InputError
from rlxray._internal.privacy import without_secrets
from rlxray.metrics.charts import Chart
from rlxray.metrics.comparison import Comparison, compare
from rlxray.metrics.overview import analyse
from rlxray.report.clips import clips_in
from rlxray.report.contents import Results
from rlxray.report.evidence_charts import evidence_charts
from rlxray.report.figures.chart_axes import draw_chart, draw_scores
from rlxray.report.figures.frame_strip import draw_strip
from rlxray.runs.run import Run

PANEL_INCHES = (4.2, 3.0)
STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
    # Users' text is not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    # Publishers refuse Type 3 fonts, and people edit the text of an SVG.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}


def write_figure(path: Path, suffix: str, given: Iterable[Any], title: str | None) -> None:
    results = Results(given)
    runs, comparisons = results.all(Run), results.all(Comparison)
    comparisons = comparisons or ([compare(runs)] if len(runs) > 1 else [])
    charts = [
        *(_in_unit(chart, each.unit) for each in comparisons for chart in each.charts),
        *(() if comparisons or not runs else _charts_of(runs[0], results)),
        *results.all(Chart),
    ]
    charts = [chart for chart in charts if any(len(line.x) for line in chart.lines)]
    has_frames = any(clip.views for clip in clips_in(results))
    ranked = [each for each in comparisons if _ranks(each)]
    if bool(charts or ranked) == has_frames:
        raise InputError(
            "A figure shows either charts or frames. Write two figures, or an .html report."
            if has_frames
            else "There is nothing to draw. A figure shows a run with a return or scalars, a "
            "comparison, a chart, or play with screens or images. Write an .html report instead."
        )
    with matplotlib.rc_context(STYLE):
        figure = Figure(layout="constrained")
        if has_frames:
            draw_strip(figure, results)
        else:
            _draw_panels(figure, charts, ranked, results)
        if title:
            figure.suptitle(without_secrets(title))
        figure.savefig(path, format=suffix[1:], dpi=200)


def _ranks(comparison: Comparison) -> bool:
    on_one_scale = comparison.normalised or len(comparison.environments) == 1
    return on_one_scale and any(group.iqm for group in comparison.groups[1:])


def _draw_panels(
    figure: Figure, charts: Sequence[Chart], ranked: Sequence[Comparison], results: Results
) -> None:
    count = len(charts) + len(ranked)
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure.set_size_inches(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    panels = (figure.add_subplot(rows, columns, k + 1) for k in range(count))
    for chart in charts:
        draw_chart(next(panels), chart, results.line_styles)
    for comparison in ranked:
        draw_scores(next(panels), comparison, results.line_styles)


def _charts_of(run: Run, results: Results) -> Iterator[Chart]:
    """The reward and the trainer's signals. Any other chart can be passed by itself."""
    views = analyse(replace(run, states=run.states.slice(0, 0)))
    for chart in (*evidence_charts(results.findings_of(run)), *views.reward, *views.trainer):
        if chart.id not in ("scalars", "volatility", "risk"):
            yield _in_unit(chart, run.step_unit)


def _in_unit(chart: Chart, unit: str) -> Chart:
    return replace(chart, x_label=chart.x_label or unit)
