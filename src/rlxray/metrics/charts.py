"""Charts as plain data. Analysers return them, and a report draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.notebook import Displayable


@dataclass(frozen=True)
class Line:
    name: str
    x: Any
    y: Any
    style: Literal["line", "points", "noisy", "share"] = "line"
    """The page's smoothing and outlier controls act on a noisy line. Shares are stacked."""
    bands: Sequence[tuple[Any, Any]] = ()
    """Pairs of lower and upper edges, shaded around the line."""
    choice: str | None = None
    """Lines with a choice are shown one choice at a time, from a menu."""

    def __post_init__(self) -> None:
        for axis in ("x", "y"):
            object.__setattr__(self, axis, np.asarray(getattr(self, axis), float))
        if self.x.ndim != 1 or self.x.shape != self.y.shape:
            raise InputError(f"The line {self.name!r} needs an x and a y of one length.")


@dataclass(frozen=True)
class Chart(Displayable):
    title: str
    lead: str
    """One sentence on how to read it."""
    lines: Sequence[Line]
    y_label: str = ""
    x_label: str | None = None
    """None for the run's steps, which follow the timeline."""
    log: bool = False
    id: str = ""
    """What a finding calls it."""
    missing: str = "The run has no data for this chart."
    """Shown in its place if it has no points."""

    def __post_init__(self) -> None:
        if not isinstance(self.lines, Sequence) or not all(isinstance(x, Line) for x in self.lines):
            raise InputError(f"The chart {self.title!r} needs a list of rlxray.Line as its lines.")
