"""Charts as plain data. Analysers return them, and a report draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.notebook import Displayable


@dataclass(frozen=True)
class Line:
    """One series of a `Chart`.

    Args:
        name: Its name in the legend.
        x: The horizontal positions, of shape (points,). They are kept as a float array.
        y: The values, of shape (points,). They are kept as a float array.
        style: "line", "points" (joined), "scatter", "noisy" or "share". The page's smoothing and
            outlier controls act on a noisy line, and shares are stacked.
        bands: Pairs of lower and upper edges, each of shape (points,), to shade around the line.
        choice: An entry in the chart's menu. Lines that have one are shown one choice at a time.

    Examples:
        >>> rlxray.Line("return", [0, 100], [10, 30], style="noisy").y.tolist()
        [10.0, 30.0]
    """

    name: str
    x: Any
    y: Any
    style: Literal["line", "points", "scatter", "noisy", "share"] = "line"
    bands: Sequence[tuple[Any, Any]] = ()
    choice: str | None = None

    def __post_init__(self) -> None:
        for axis in ("x", "y"):
            object.__setattr__(self, axis, np.asarray(getattr(self, axis), float))
        if self.x.ndim != 1 or self.x.shape != self.y.shape:
            raise InputError(f"The line {self.name!r} needs an x and a y of one length.")


@dataclass(frozen=True)
class Chart(Displayable):
    """A chart as plain data. `analyse` returns charts, and `write_report` also draws your own.

    Args:
        title: Its heading.
        lead: One sentence on how to read it.
        lines: A list of `Line`.
        y_label: The label of the vertical axis.
        x_label: The label of the horizontal axis. None stands for the run's steps, and makes the
            chart follow the report's timeline.
        log: Whether the vertical axis is logarithmic.
        id: The name by which a finding's `chart` points to it.
        missing: The text that is shown in its place if it has no points.
        right_label: If given, the last line gets an axis of its own on the right, with this label.
        palette: Charts that name the same palette give lines of the same name the same colour.

    Examples:
        >>> line = rlxray.Line("heat", [0, 100], [20, 50])
        >>> chart = rlxray.Chart("Motor", "It should stay below 90.", [line], y_label="degrees")
        >>> rlxray.write_report("motor.html", chart).name
        'motor.html'
    """

    title: str
    lead: str
    lines: Sequence[Line]
    y_label: str = ""
    x_label: str | None = None
    log: bool = False
    id: str = ""
    missing: str = "The run has no data for this chart."
    right_label: str = ""
    palette: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.lines, Sequence) or not all(isinstance(x, Line) for x in self.lines):
            raise InputError(f"The chart {self.title!r} needs a list of rlxray.Line as its lines.")
