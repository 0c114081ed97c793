"""Joining the stretches that restarts leave, without a zigzag or a double count."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rlxray.runs.run import Curve
from rlxray.trees import Array

Curves = dict[str, Curve]
SLACK = 3
"""In logging intervals. Steps that go back by less are merely out of order."""


class Joined(NamedTuple):
    curves: Curves
    restarts: list[int]
    replaced: int


def join(stretches: Sequence[Mapping[str, tuple[Array, Array]]]) -> Joined:
    """`stretches` are in the order they were written. A later one replaces what it overlaps."""
    curves: Curves = {}
    restarts, replaced = set(), 0
    for stretch in stretches:
        # The tag that was logged most often tells best where the new stretch began.
        shared = [tag for tag, (steps, _) in stretch.items() if tag in curves and len(steps)]
        witness = max(shared, key=lambda tag: len(curves[tag].steps), default=None)
        began = (
            np.inf if witness is None else _resumed_at(curves[witness].steps, stretch[witness][0])
        )
        for tag, (steps, values) in stretch.items():
            cuts = np.flatnonzero(np.diff(steps) < -_slack(steps)) + 1
            for index, part in enumerate(map(Curve, np.split(steps, cuts), np.split(values, cuts))):
                if tag in curves and len(part.steps):
                    old = curves[tag]
                    cut = _resumed_at(old.steps, part.steps) if index else min(began, part.steps[0])
                    keep = old.steps < cut
                    replaced += int((~keep).sum())
                    restarts.add(int(max(cut, 0)))
                    part = Curve(
                        *(np.concatenate([a[keep], b]) for a, b in zip(old, part, strict=True))
                    )
                if len(part.steps):
                    curves[tag] = part
    # Each tag sees one restart at a slightly different step.
    ordered = sorted(restarts)
    apart = max((curve.steps.max() for curve in curves.values()), default=0) / 50
    return Joined(
        curves,
        [b for a, b in zip([-np.inf, *ordered], ordered, strict=False) if b - a > apart],
        replaced,
    )


def _interval(steps: Array) -> float:
    gaps = np.diff(steps[:2000])
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 0.0


def _resumed_at(old: Array, new: Array) -> float:
    """−∞ for a fresh run. Episodes end irregularly, so its first may come after the old one's."""
    regular = len(set(np.diff(old[:20]))) <= 1
    fresh = new[0] <= min(old[-1], old[0] + (0 if regular else _interval(old[:20])))
    return -np.inf if fresh else float(new[0])


def _slack(steps: Array) -> float:
    gaps = np.diff(steps[:2000])
    regular = len(np.unique(gaps[gaps > 0])) <= 2
    return 0.0 if regular else SLACK * _interval(steps)
