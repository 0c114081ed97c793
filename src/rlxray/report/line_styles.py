"""Colours and dashes, such that a thing keeps its own from chart to chart."""

from collections import defaultdict
from typing import Literal, NamedTuple

from rlxray.metrics.charts import Chart, Line

COLOURS = ("#1c86d6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a8f98", "#b8a600")
"""After Okabe and Ito: people with any common colour blindness can tell them apart."""
Dash = Literal["solid", "dash", "dot", "dashdot"]
DASHES: tuple[Dash, ...] = ("solid", "dash", "dot", "dashdot")


class LineStyle(NamedTuple):
    colour: str
    dash: Dash


class LineStyles:
    def __init__(self) -> None:
        self._given: dict[str, dict[str, LineStyle]] = defaultdict(dict)
        # The usual endings keep their colours from one report to the next.
        for name in ("terminated", "time limit", "success"):
            self.of("endings", name)

    def of(self, palette: str, name: str) -> LineStyle:
        """A name that is new to the palette gets its next style. "fc1 (tanh)" counts as "fc1"."""
        given = self._given[palette]
        layer = name.rpartition(" (")[0] if palette == "layers" else ""
        turn, place = divmod(len(given), len(COLOURS))
        return given.setdefault(layer or name, LineStyle(COLOURS[place], DASHES[turn % 4]))

    def of_line(self, chart: Chart, line: Line) -> LineStyle:
        return self.of(chart.palette or f"{chart.id or chart.title}/{line.choice}", line.name)

    def share_colour(self, palette: str, names: tuple[str, ...], colour: str) -> None:
        """They differ by their dashes, as the seeds of one experiment do."""
        for place, name in enumerate(names):
            self._given[palette][name] = LineStyle(colour, DASHES[place % 4])
