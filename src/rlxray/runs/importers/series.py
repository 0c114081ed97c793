"""Logs that keep each tag's points apart from those of the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlxray.runs.importers.log import Log
from rlxray.runs.importers.restarts import Points, chained, stretches_in


def logs_of_series(series: Mapping[str, Any]) -> list[Log]:
    """Each tag has rows of a step, a value and perhaps a time in seconds, in the order written."""
    tables = {tag: np.asarray(rows, float) for tag, rows in series.items() if len(rows)}
    tables = {tag: rows[np.abs(rows[:, 0]) < 2**62] for tag, rows in tables.items()}
    if not tables:
        return []
    timed = all(rows.shape[1] > 2 for rows in tables.values())
    # Without a clock, a point's share of its own series says when it was written.
    moments = [
        np.maximum.accumulate(rows[:, 2]) if timed else np.linspace(0, 1, len(rows))
        for rows in tables.values()
    ]
    clock = np.unique(np.concatenate(moments))
    points = {
        tag: Points(rows[:, 0].astype(np.int64), rows[:, 1], np.searchsorted(clock, own))
        for (tag, rows), own in zip(tables.items(), moments, strict=True)
    }
    return chained([log for log in stretches_in(points, clock if timed else None) if log.curves])
