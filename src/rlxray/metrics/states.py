"""Where the agent has been: its states in two dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from rlxray._internal.trees import Array
from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Curve, Run, rows_of

MOST_POINTS = 2500
GRID = 24


@dataclass(frozen=True)
class StateMap:
    """A sample of states, about even in time. Flags are 0, 1, or NaN where unknown."""

    steps: Array
    points: Array
    explained: Array
    """The share of variance along each of the two axes."""
    features: Array
    pictures: Sequence[bytes] | None
    actions: Array
    values: Array
    exploring: Array
    trained: Array
    coverage: Curve
    """Cells of a grid over the map that have been visited so far."""
    left_out: int
    """States that hold NaN or infinity."""


def state_map(run: Run) -> StateMap | None:
    """Incremental PCA of the features, each scaled to unit variance unless they are pixels."""
    states = run.states
    for name in ("features", "action") if len(states) else ():
        sizes = pc.list_value_length(states[name])
        states = states.filter(pc.equal(sizes, sizes[-1]))
    if not len(states):
        return None
    finite = np.isfinite(rows_of(states["features"])).all(1)
    if finite.sum() < 3:
        return None
    states = states.filter(finite)
    steps = states["step"].to_numpy()
    if len(steps) > MOST_POINTS:
        states = states.take(_even_in_time(steps, MOST_POINTS))
        steps = states["step"].to_numpy()
    features = rows_of(states["features"]).astype(float)
    pictures = None if states["picture"].null_count else states["picture"].to_pylist()
    spread = features.std(0)
    varying = spread > 1e-9 * (1 + np.abs(features).max(0))
    points, explained = np.zeros((len(steps), 2)), np.zeros(2)
    if count := min(2, int(varying.sum())):
        from sklearn.decomposition import IncrementalPCA  # It is slow to import.

        scaled = features[:, varying] / (1 if pictures else spread[varying])
        fitted = IncrementalPCA(count, batch_size=MOST_POINTS).fit(scaled)
        points[:, :count], explained[:count] = (
            fitted.transform(scaled),
            fitted.explained_variance_ratio_,
        )

    # Where states were kept more densely, more cells would be found, and the rest would look flat.
    late = int((steps >= steps[-1] - (steps[-1] - steps[0]) / 4).sum())
    even = _even_in_time(steps, max(3, 4 * late))

    def flags(name: str) -> Array:
        return states[name].cast("float32").to_numpy()

    return StateMap(
        steps,
        points,
        explained,
        features,
        pictures,
        rows_of(states["action"]),
        flags("value"),
        flags("exploring"),
        flags("trained"),
        Curve(steps[even], cells_visited(points[even])),
        int((~finite).sum()),
    )


def _even_in_time(steps: Array, count: int) -> Array:
    """Up to `count` rows. Recording thins out over time, so the early states are thinned here."""
    times, sizes = np.unique(steps, return_counts=True)
    if len(times) < 2:
        return np.arange(min(count, len(steps)))
    rows = np.interp(np.linspace(times[0], times[-1], count), times, sizes.cumsum() - 1)
    return np.unique(rows.round().astype(int))


def cells_visited(points: Array) -> Array:
    span = np.ptp(points, axis=0)
    cells = (
        ((points - points.min(0)) / np.where(span > 0, span, 1) * GRID)
        .clip(max=GRID - 1)
        .astype(int)
    )
    first_visit = np.zeros(len(points))
    first_visit[np.unique(cells @ (GRID, 1), return_index=True)[1]] = 1
    return first_visit.cumsum()


def state_charts(found: StateMap) -> list[Chart]:
    lead = (
        f"Cells of a {GRID} × {GRID} grid over the map. "
        "An early plateau with a poor return means too little exploration."
    )
    return [
        Chart("Coverage", lead, [Line("Visited", *found.coverage)], "cells visited", id="coverage")
    ]
