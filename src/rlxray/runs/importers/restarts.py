"""Telling a resumed training from a new one, where steps go back or a new file begins."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rlxray._internal.trees import Array
from rlxray.runs.importers.log import Log, Restart, Span, joint_span
from rlxray.runs.meanings import find_tag
from rlxray.runs.run import Curve
from rlxray.runs.trainers.libraries import trainer_of
from rlxray.runs.trainers.trainer import matching

SLACK = 3
"""In logging intervals. Steps that go back by less are merely out of order."""
MOST_RESTARTS = 100
"""A counter that goes back more often than this counts something else, such as an episode."""
FRESH_SHARE = 0.15
"""A stretch that begins within this share of a training does not resume it."""
_ENVIRONMENT = ("env", "env_id", "gym_id")


class Points(NamedTuple):
    """One tag of one file, in the order that it was written."""

    steps: Array
    values: Array
    rows: Array
    """The row or record that each point came from."""


def stretches_in(
    points: Mapping[str, Points], times: Array | None, headers: Sequence[int] = ()
) -> Iterator[Log]:
    """One file, cut where its steps go back or its header is repeated. `times` is for each row."""
    points = _on_one_axis({tag: each for tag, each in points.items() if len(each.steps)})
    if not any(each.steps.any() for each in points.values()):
        # No step was ever passed to the logger, so the order of the points is all there is.
        points = {tag: p._replace(steps=np.arange(len(p.steps))) for tag, p in points.items()}
    # The columns of a table share their steps.
    shared = {id(each.steps): each.steps for each in points.values()}
    found = {key: _going_back(steps) for key, steps in shared.items()}
    backs = {tag: found[id(each.steps)] for tag, each in points.items()}
    cuts = sorted({*headers, *_restart_rows(points, backs, headers)})
    for first, end in pairwise([0, *cuts, np.iinfo(np.int64).max]):
        log, rows = Log(), {}
        for tag, each in points.items():
            low, high = np.searchsorted(each.rows, (first, end))
            inner = backs[tag][(backs[tag] > low) & (backs[tag] < high)] - low
            steps = each.steps[low:high]
            kept = _not_logged_again(steps, inner)
            if len(steps):
                log.curves[tag] = Curve(steps[kept], each.values[low:high][kept])
                log.replaced += len(steps) - len(log.curves[tag].steps)
                rows[tag] = each.rows[low:high][kept]
        # A stretch begins after the row before it, since a trainer logs its first point late.
        own = np.empty(0) if times is None else times[max(0, first - 1) : end]
        if len(own := own[own > 0]):
            log.span = Span(own[0], own[-1])
        if log.span and times is not None and (witness := _witness(log.curves)):
            log.clock = Curve(log.curves[witness].steps, times[rows[witness]])
        yield log


def chained(stretches: Sequence[Log]) -> list[Log]:
    """One log for each training. `stretches` are of one writer, in the order that they began."""
    trainings: list[Log] = []
    for new in stretches:
        misfits = [(_misfit(old, new), -index) for index, old in enumerate(trainings)]
        if fitting := [(misfit, index) for misfit, index in misfits if misfit is not None]:
            _resume(trainings[-min(fitting)[1]], new)
        else:
            trainings.append(new)
    return trainings


def _on_one_axis(points: dict[str, Points]) -> dict[str, Points]:
    """A tag that counts seconds or updates takes the step that was logged nearest to each point."""
    others = set(matching(trainer_of(list(points)).other_units, points))
    main = [each for tag, each in points.items() if tag not in others]
    if not (others and main):
        return points
    steps, _, rows = map(np.concatenate, zip(*main, strict=True))
    order = np.argsort(rows, kind="stable")
    steps, halfway = steps[order], (rows[order][1:] + rows[order][:-1]) / 2
    return points | {
        tag: points[tag]._replace(steps=steps[np.searchsorted(halfway, points[tag].rows)])
        for tag in others
    }


def _going_back(steps: Array) -> Array:
    gaps = np.diff(steps)
    return np.flatnonzero(gaps < -_slack(steps)) + 1 if (gaps < 0).any() else np.empty(0, int)


def _restart_rows(
    points: Mapping[str, Points], backs: Mapping[str, Array], headers: Sequence[int]
) -> Iterator[int]:
    """Where the return goes back or, without one, where most tags do."""
    if not any(map(len, backs.values())):
        return
    found = find_tag("return", list(points))
    by_count = sorted(points, key=lambda tag: len(backs[tag]))
    witness = found.tag if found else by_count[(len(by_count) - 1) // 2]
    if len(backs[witness]) > MOST_RESTARTS:
        return
    rows = np.unique(np.concatenate([points[tag].rows[backs[tag]] for tag in points]))
    for before, after in (points[witness].rows[back - 1 : back + 1] for back in backs[witness]):
        if not any(before < header <= after for header in headers):
            # Other tags may have been logged first.
            yield int(rows[min(np.searchsorted(rows, before, "right"), len(rows) - 1)])


def _not_logged_again(steps: Array, backs: Array) -> Array | slice:
    if not len(backs):
        return slice(None)
    limits = np.append(np.minimum.accumulate(steps[backs][::-1])[::-1], np.inf)
    return steps < limits[np.searchsorted(backs, np.arange(len(steps)), "right")]


def _witness(curves: Mapping[str, Curve]) -> str | None:
    """The tag that tells best how far a training is."""
    found = find_tag("return", list(curves))
    return found.tag if found else max(curves, key=lambda t: len(curves[t].steps), default=None)


def _shared_witness(old: Log, new: Log) -> str | None:
    return _witness({tag: curve for tag, curve in old.curves.items() if tag in new.curves})


def _misfit(old: Log, new: Log) -> tuple[float, float] | None:
    """How far `new` begins beyond `old`'s end, and from its values. None if it cannot resume it."""
    witness = _shared_witness(old, new)
    at_once = old.span and new.span and new.span.began < old.span.ended
    elsewhere = any(
        old.settings[key] != new.settings[key]
        for key in _ENVIRONMENT
        if key in old.settings and key in new.settings
    )
    if witness is None or at_once or elsewhere:
        return None
    before, after = old.curves[witness], new.curves[witness]
    first, last, began = before.steps[0], before.steps[-1], after.steps[0]
    early = max(first + FRESH_SHARE * (last - first), first + _slack(before.steps[:20]))
    # A fresh training logs its first point about one interval after step 0.
    if began <= min(last, max(early, _interval(after.steps[:20]), _slack(after.steps[:20]))):
        return None
    jump = abs(before.values[before.steps < began][-5:].mean() - after.values[:5].mean())
    return max(0, began - last - SLACK * _interval(before.steps)), np.nan_to_num(jump, nan=np.inf)


def _resume(old: Log, new: Log) -> None:
    """`new` replaces what it overlaps."""
    witness = _shared_witness(old, new)
    assert witness is not None
    began, last = int(new.curves[witness].steps[0]), old.curves[witness].steps[-1]
    for tag, curve in new.curves.items():
        if earlier := old.curves.get(tag):
            # A rare tag follows the witness, unless it counts in some far larger unit.
            cut = min(began, curve.steps[0]) if earlier.steps[-1] <= 2 * last else curve.steps[0]
            curve, count = _continued(earlier, curve, cut), len(earlier.steps) + len(curve.steps)
            old.replaced += count - len(curve.steps)
        old.curves[tag] = curve
    if old.clock and new.clock:
        old.clock = _continued(old.clock, new.clock, began)
    old.restarts.append(Restart(began, new.span and new.span.began))
    old.span, old.saved = joint_span(old.span, new.span), max(old.saved, new.saved)
    old.replaced += new.replaced
    old.settings = old.settings | new.settings


def _continued(earlier: Curve, later: Curve, cut: float) -> Curve:
    kept = earlier.steps < cut
    return Curve(*(np.concatenate([a[kept], b]) for a, b in zip(earlier, later, strict=True)))


def _interval(steps: Array) -> float:
    gaps = np.diff(steps[:2000])
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 0.0


def _slack(steps: Array) -> float:
    gaps = np.diff(steps[:2000])
    regular = len(np.unique(gaps[gaps > 0])) <= 2
    return 0.0 if regular else SLACK * _interval(steps)
