"""From a chart to what the page draws: at most a few thousand points, with the extremes kept."""

from dataclasses import dataclass
from typing import NotRequired, TypedDict

import numpy as np

from rlxray._internal.trees import Array
from rlxray.metrics.charts import Chart, Line
from rlxray.metrics.rewards import outliers
from rlxray.report.line_styles import LineStyle, LineStyles

FEWEST_BUCKETS, MOST_BUCKETS = 40, 1200
BUCKETS_A_CHART = 240_000


class Summary(TypedDict):
    x: Array
    y: Array
    centres: NotRequired[Array]
    means: NotRequired[Array]
    counts: NotRequired[Array]


class DrawnLine(TypedDict):
    """A noisy line has `all`, `usual` and `bad`. Any other has `x`, `y` and `bands`."""

    name: str
    style: str
    choice: str | None
    colour: str
    dash: str
    thinned: bool
    all: NotRequired[Summary]
    usual: NotRequired[Summary | None]
    bad: NotRequired[Array]
    x: NotRequired[Array]
    y: NotRequired[Array]
    bands: NotRequired[list[list[Array]]]


@dataclass(frozen=True)
class DrawnChart:
    id: str
    title: str
    lead: str
    y_label: str
    x_label: str | None
    log: bool
    missing: str
    right_label: str
    lines: list[DrawnLine]


class ChartGrid(TypedDict):
    """What `chartGrid` in assets/charts.js takes."""

    prefix: str
    """Of the charts' ids on the page."""
    charts: list[DrawnChart]
    unit: NotRequired[str]
    last: NotRequired[float]
    shaded: NotRequired[dict[str, list[tuple[float, float]]]]
    """By the chart's id, the stretches that a finding is about."""


def drawable(chart: Chart, styles: LineStyles | None = None, runs: int = 1) -> DrawnChart:
    """The more `runs` share the page, the fewer points each gets."""
    lines, styles = [line for line in chart.lines if len(line.x)], styles or LineStyles()
    most = np.clip(10 * MOST_BUCKETS // runs, 150, MOST_BUCKETS)
    buckets = int(np.clip(BUCKETS_A_CHART // runs // max(1, len(lines)), FEWEST_BUCKETS, most))
    return DrawnChart(
        chart.id,
        chart.title,
        chart.lead,
        chart.y_label,
        chart.x_label,
        chart.log,
        chart.missing,
        chart.right_label,
        [_line(line, buckets, styles.of_line(chart, line)) for line in lines],
    )


def extremes(values: Array, buckets: int) -> Array:
    """The places of both ends, and of each bucket's lowest, highest and first NaN."""
    if len(values) <= 2 * buckets:
        return np.arange(len(values))
    width = -(-len(values) // buckets)
    rows = np.append(values, np.full(-len(values) % width, values[-1])).reshape(-1, width)
    finite = np.isfinite(rows)
    picks = [np.where(finite, rows, np.inf).argmin(1), np.where(finite, rows, -np.inf).argmax(1)]
    starts = np.arange(len(rows)) * width
    gaps = (starts + finite.argmin(1))[~finite.all(1)]
    return np.unique(
        np.concatenate([[0, len(values) - 1], gaps, *(starts + pick for pick in picks)]).clip(
            max=len(values) - 1
        )
    )


def _line(line: Line, buckets: int, style: LineStyle) -> DrawnLine:
    bad = ~np.isfinite(line.y)
    drawn: DrawnLine = {
        "name": line.name,
        "style": line.style,
        "choice": line.choice,
        "colour": style.colour,
        "dash": style.dash,
        "thinned": len(line.x) > 2 * buckets,
    }
    if line.style == "noisy":
        x, y = line.x[~bad], line.y[~bad]
        usual = ~outliers(y)
        trimmed = None if usual.all() else _summary(x[usual], y[usual], buckets)
        return {**drawn, "all": _summary(x, y, buckets), "usual": trimmed, "bad": line.x[bad][:1]}
    # Stacked lines must share their steps.
    kept = extremes(np.zeros(len(bad)) if line.style == "share" else line.y, buckets)
    bands = [[np.asarray(edge, np.float32)[kept] for edge in band] for band in line.bands]
    return {**drawn, "x": line.x[kept], "y": line.y[kept], "bands": bands}


def _summary(x: Array, y: Array, buckets: int) -> Summary:
    """Extremes to draw, and bucket means to smooth: smoothing the extremes would be biased."""
    kept = extremes(y, buckets)
    points: Summary = {"x": _small(x[kept]), "y": _small(y[kept])}
    if len(kept) == len(y):
        return points
    starts = np.arange(buckets) * len(y) // buckets
    counts = np.diff(starts, append=len(y))
    centres, means = (_small(np.add.reduceat(each, starts) / counts, 1e-5) for each in (x, y))
    return {**points, "centres": centres, "means": means, "counts": counts.astype(np.int32)}


def _small(values: Array, tolerance: float = 0) -> Array:
    """As float32, if that loses at most this share of their range."""
    with np.errstate(over="ignore", invalid="ignore"):
        single = values.astype(np.float32)
        close = len(values) and np.abs(single - values).max() <= tolerance * np.ptp(values)
    return single if close else values
