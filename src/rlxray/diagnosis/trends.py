"""Whether a noisy curve rose, stayed or fell. Nothing here depends on its scale or its sign."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import hypot

import numpy as np

from rlxray._internal.trees import Array
from rlxray.runs.run import Curve

BINS = 20
SURE = 3.0
"""Standard errors."""
FEWEST_POINTS = 6
SMALLEST_CHANGE = 0.005
"""Of a curve's level. A curve with next to no noise would make a gain of anything."""


@dataclass(frozen=True)
class Segment:
    first: int
    last: int
    values: Array

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def error(self) -> float:
        return float(self.values.std() / np.sqrt(len(self.values)))


@dataclass(frozen=True)
class Trend:
    """`averaged` marks a running mean, whose points are not independent."""

    curve: Curve
    averaged: bool = False

    @classmethod
    def of(cls, curve: Curve | None, averaged: bool = False) -> "Trend | None":
        finite = curve and curve.finite()
        return cls(finite, averaged) if finite and len(finite.steps) >= FEWEST_POINTS else None

    @cached_property
    def start(self) -> Segment:
        """The first episodes: few enough to come before learning, and enough to beat the noise."""
        steps = self.curve.steps
        early = int(np.searchsorted(steps, steps[0] + (steps[-1] - steps[0]) / BINS, side="right"))
        fewest = 1 if self.averaged else min(8, len(steps) // 5)
        first = self._points(0, max(fewest, min(early, max(50, len(steps) // 100))))
        return self._dip(first) or first

    def _dip(self, first: Segment) -> Segment | None:
        """The early low of a running mean that then climbs steadily.

        The episodes that end first are the short ones, which under a penalty score best.
        """
        if not self.averaged or len(self.bins) < BINS // 2:
            return None
        means = np.array([stretch.mean for stretch in self.bins])
        low = int(means[: len(means) // 2].argmin())
        climb = self.end.mean - means[low]
        steady = (
            np.corrcoef(means[low:].argsort().argsort(), np.arange(len(means) - low))[0, 1] > 0.6
        )
        fell = first.mean - np.median(self.bins[low].values) > climb / 4
        return self.bins[low] if fell and steady and climb > 2 * SURE * self.wander else None

    @cached_property
    def end(self) -> Segment:
        steps = self.curve.steps
        return self.between(steps[-1] - 0.15 * (steps[-1] - steps[0]), steps[-1])

    @cached_property
    def bins(self) -> list[Segment]:
        steps = self.curve.steps
        edges = np.searchsorted(steps, np.linspace(steps[0], steps[-1], BINS + 1)[1:-1])
        return [self._points(a, b) for a, b in pairwise([0, *edges, len(steps)]) if b > a]

    @cached_property
    def peak(self) -> Segment:
        """The best tenth of the run, or its start."""
        pairs = [self.between(a.first, b.last) for a, b in pairwise(self.bins)]
        pairs = [pair for pair in pairs if pair.first >= self.start.first]
        return max([self.start, *pairs], key=lambda stretch: stretch.mean)

    @cached_property
    def spread(self) -> float:
        """How much results differ without any learning."""
        first = float(self.start.values.std())
        if not self.averaged:
            return first
        # In a long log, the first points also hold the learning itself.
        return max(self.wander, min(first, 3 * max(self.wander, float(self.end.values.std()))))

    @cached_property
    def wander(self) -> float:
        """The usual jump between neighbouring stretches, beyond any steady drift."""
        jumps = np.diff([stretch.mean for stretch in self.bins])
        return float(np.median(np.abs(jumps - np.median(jumps)))) if len(jumps) else 0.0

    @cached_property
    def level_since(self) -> int | None:
        """The step from which it has stayed at its last level, if that is in its first half."""
        near = abs(self.end.mean - self.start.mean) / 10
        moving = [k for k, part in enumerate(self.bins) if abs(part.mean - self.end.mean) > near]
        early = moving and moving[-1] < len(self.bins) // 2
        return self.bins[moving[-1] + 1].first if early else None

    @cached_property
    def opening(self) -> Segment:
        """Even fewer than `start`, for harm that is done within the first episodes."""
        return self._points(0, min(len(self.start.values), 16))

    @cached_property
    def recovered_falls(self) -> list[Segment]:
        """The low of each time that it lost half of its gain, and then won most of that back."""
        parts = np.array_split(np.arange(len(self.curve.steps)), min(100, len(self.curve.steps)))
        fewest = 1 if self.averaged else 10
        if len(parts[-1]) < fewest:
            parts = np.array_split(
                np.arange(len(self.curve.steps)), max(1, len(self.curve.steps) // fewest)
            )
        floor, whole_gain = self.start.mean, self.peak.mean - self.start.mean
        jitter = float(np.median(np.abs(np.diff(self.curve.values))))

        def doubt(part: Segment) -> float:
            return SURE * max(part.error, jitter / np.sqrt(len(part.values)))

        best, low = floor, None
        falls: list[Segment] = []
        for part in (self._points(rows[0], rows[-1] + 1) for rows in parts):
            gain = best - floor
            if low and part.mean > floor + 0.8 * gain:
                falls, low = [*falls, low], None
            elif gain > 0.4 * whole_gain and part.mean + doubt(part) < floor + gain / 2:
                low = min(low or part, part, key=lambda stretch: stretch.mean)
            best = max(best, min(part.mean, self.peak.mean))
        return falls

    def mostly_above(self, higher: Segment, lower: Segment) -> bool:
        """Four times in five. A few wild episodes inflate a spread, but not the ranks."""
        ours, theirs = higher.values, np.sort(lower.values)
        beaten = (np.searchsorted(theirs, ours) + np.searchsorted(theirs, ours, side="right")) / 2
        enough = min(len(ours), len(theirs)) >= 8 and not self.averaged
        return enough and bool(beaten.mean() > 0.8 * len(theirs))

    def between(self, first: float, last: float) -> Segment:
        """Widened backwards to at least three points."""
        stop = max(3, int(np.searchsorted(self.curve.steps, last, side="right")))
        return self._points(min(int(np.searchsorted(self.curve.steps, first)), stop - 3), stop)

    def above(self, higher: Segment, lower: Segment, spreads: float = 0.0) -> bool:
        """Beyond noise, and by more than `spreads` times the spread."""
        errors = [
            min(part.error, self.spread) if part is self.start else part.error
            for part in (higher, lower)
        ]
        noise = max(hypot(*errors), self.wander if self.averaged else 0.0)
        least = SMALLEST_CHANGE * max(abs(higher.mean), abs(lower.mean))
        return higher.mean - lower.mean > max(SURE * noise, spreads * self.spread, least)

    def _points(self, first: int, stop: int) -> Segment:
        steps = self.curve.steps
        return Segment(int(steps[first]), int(steps[stop - 1]), self.curve.values[first:stop])


def typical(curve: Curve, first: float = 0.0, last: float = 1.0) -> float:
    """The median over time between two shares of the run, however unevenly it was logged."""
    steps, values = curve.finite()
    if not len(steps):
        return float("nan")
    times = steps[0] + (steps[-1] - steps[0]) * np.linspace(first, last, 41)
    return float(np.median(values[np.searchsorted(steps, times).clip(max=len(steps) - 1)]))


def span_where(curve: Curve, bad: Array) -> tuple[int, int]:
    steps = curve.steps[bad] if bad.any() else curve.steps
    return int(steps[0]), int(steps[-1])
