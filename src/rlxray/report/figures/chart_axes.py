"""One chart on Matplotlib's axes, in the page's colours."""

import textwrap

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlxray._internal.privacy import without_secrets
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.metrics.charts import Chart, Line
from rlxray.metrics.comparison import FINAL_RETURN, Comparison
from rlxray.report.downsample import MOST_BUCKETS, extremes
from rlxray.report.line_styles import LineStyle, LineStyles

SMOOTHING = 0.03
"""The share of a curve that its moving average spans, as on the page."""
MOST_IN_LEGEND = 24
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}


def draw_chart(axes: Axes, chart: Chart, styles: LineStyles) -> None:
    """Of a chart with a menu, the first entry is drawn."""
    lines = [line for line in chart.lines if len(line.x)]
    choice = next((line.choice for line in lines if line.choice is not None), None)
    lines = [line for line in lines if line.choice in (None, choice)]
    handles: list[Artist] = []
    floor: Array = np.zeros(())
    for line in lines:
        style, own = styles.of_line(chart, line), axes
        if chart.right_label and line is lines[-1]:
            own = axes.twinx()
            own.spines["right"].set_visible(True)
            own.set_ylabel(_label(chart.right_label))
        if line.style == "share":
            top = floor + np.nan_to_num(line.y)
            handles.append(own.fill_between(line.x, floor, top, color=style.colour, linewidth=0))
            floor = top
        else:
            handles.append(_draw_line(own, line, style))
    axes.set_title(_label(chart.title + f": {choice}" * bool(choice)))
    axes.set_xlabel(_label(chart.x_label or "steps"))
    axes.set_ylabel(_label(chart.y_label))
    axes.grid(alpha=0.25)
    axes.margins(x=0.01)
    if max(np.nanmax(np.abs(line.x)) for line in lines) >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if chart.log:
        axes.set_yscale("log")
        # The usual labels are mathematics, which is turned off.
        axes.yaxis.set_major_formatter("{x:g}")
        narrow = np.ptp(np.log10(axes.get_ylim())) < 1
        axes.yaxis.set_minor_formatter("{x:g}" if narrow else "")
    if len(lines) > 1:
        names = [_label(line.name, 60) for line in lines[:MOST_IN_LEGEND]]
        more = len(lines) - len(names)
        axes.legend(
            handles[: len(names)],
            names,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.22),
            ncols=int(np.clip(56 // (6 + max(map(len, names))), 1, 4)),
            fontsize=7,
            title=f"{more} more lines are not named" if more else None,
        )


def draw_scores(axes: Axes, comparison: Comparison, styles: LineStyles) -> None:
    scored = [(group, group.iqm) for group in comparison.groups if group.iqm][:MOST_IN_LEGEND]
    for row, (group, score) in enumerate(scored):
        colour = styles.of("groups", group.name).colour
        if score.low is not None and score.high is not None:
            axes.plot(
                [score.low, score.high],
                [row, row],
                color=colour,
                linewidth=6,
                alpha=0.4,
                solid_capstyle="butt",
            )
        axes.plot(score.value, row, "o", color=colour)
        for seeds in () if comparison.normalised else group.scores.values():
            axes.plot(seeds, np.full(len(seeds), row), "|", color="black", markersize=5, alpha=0.6)
    names = [_label(f"{group.name} (n={group.seeds})", 24) for group, _ in scored]
    axes.set_yticks(range(len(scored)), names)
    axes.set_ylim(len(scored) - 0.5, -0.5)
    axes.set_title(FINAL_RETURN + ", scaled for each environment" * comparison.normalised)
    any_interval = any(score.low is not None for _, score in scored)
    kinds = {group.statistic for group, _ in scored}
    statistic = kinds.pop() if len(kinds) == 1 else "interquartile mean (mean if n < 4)"
    parts = [statistic, *["95% interval"] * any_interval, *["seeds"] * (not comparison.normalised)]
    axes.set_xlabel(_label(listed(parts), 44))
    axes.grid(axis="x", alpha=0.25)


def moving_average(x: Array, y: Array) -> Array:
    """Centred, as `smoothed` in assets/timeline.js."""
    reach, sums = SMOOTHING * (x[-1] - x[0]) / 2, np.append(0, np.cumsum(y))
    first, after = np.searchsorted(x, x - reach), np.searchsorted(x, x + reach, "right")
    return (sums[after] - sums[first]) / (after - first).clip(1)


def _draw_line(axes: Axes, line: Line, style: LineStyle) -> Artist:
    x, y = line.x, line.y
    for low, high in line.bands:
        edges = np.asarray(low, float), np.asarray(high, float)
        axes.fill_between(x, *edges, color=style.colour, alpha=0.18, linewidth=0)
    if line.style == "noisy" and (finite := np.isfinite(y)).any():
        x, y = x[finite], y[finite]
        kept = extremes(y, MOST_BUCKETS)
        axes.plot(x[kept], y[kept], color=style.colour, alpha=0.22, linewidth=0.6)
        y = moving_average(x, y)
    kept = extremes(y, MOST_BUCKETS)
    return axes.plot(
        x[kept],
        y[kept],
        color=style.colour,
        linestyle="" if line.style == "scatter" else _DASHES[style.dash],
        marker="o" if line.style in ("points", "scatter") or len(x) < 3 else "",
        markersize=3,
        linewidth=1.4,
    )[0]


def _label(text: str, width: int = 48) -> str:
    return textwrap.fill(without_secrets(text), width)
