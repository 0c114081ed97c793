"""A rule for when an agent fails: found by a small tree, and kept if fresh episodes confirm it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlxray._internal.trees import Array

DEPTH, FEWEST_FAILURES = 3, 5
PROMISING, NEEDED, CONFIRMED = 1e-3, 0.02, 0.002
"""The p-values of a leaf, of each of its bounds, and of what is left on the fresh episodes."""


class Bound(NamedTuple):
    column: int
    above: bool
    threshold: float


Region = tuple[Bound, ...]


def inside(region: Region, starts: Array) -> Array:
    holds = [(starts[:, b.column] > b.threshold) == b.above for b in region]
    return np.all([np.ones(len(starts), bool), *holds], axis=0)


def suspect_regions(starts: Array, failed: Array) -> list[Region]:
    """The leaves of a tree in which failures gather. Chance alone makes some."""
    if not starts.shape[1] or min(failed.sum(), (~failed).sum()) < FEWEST_FAILURES:
        return []
    from sklearn.tree import DecisionTreeClassifier  # It is slow to import.

    tree = DecisionTreeClassifier(
        criterion="entropy", max_depth=DEPTH, min_samples_leaf=3, random_state=0
    )
    leaves = _leaves(tree.fit(np.nan_to_num(starts), failed).tree_, 0, ())
    return [leaf for leaf in leaves if _p_value(inside(leaf, starts), failed) < PROMISING]


def confirmed(regions: Sequence[Region], starts: Array, failed: Array) -> list[Region]:
    """Those that hold on fresh episodes, without the bounds that these show to be idle."""
    kept: list[Region] = []
    for region in regions:
        # The deepest split is the likeliest to be chance, so it is tried first.
        for bound in reversed(region):
            rest = tuple(other for other in region if other != bound)
            rows = inside(rest, starts)
            if _p_value(inside((bound,), starts)[rows], failed[rows]) > NEEDED:
                region = rest
        if _p_value(inside(region, starts), failed) < CONFIRMED / len(regions):
            kept.append(region)
    widest = sorted(dict.fromkeys(kept), key=lambda region: -inside(region, starts).sum())
    return [
        region
        for place, region in enumerate(widest)
        if not any(inside(other, starts)[inside(region, starts)].all() for other in widest[:place])
    ]


def worded(regions: Sequence[Region], names: Sequence[str], starts: Array) -> str:
    def condition(bound: Bound, region: Region) -> str:
        name, values = names[bound.column], np.unique(starts[inside(region, starts), bound.column])
        if len(values) == 1:  # A category.
            return f"`{name}` is {values[0]:g}"
        return f"`{name}` is {'above' if bound.above else 'below'} {bound.threshold:.3g}"

    return ", or ".join(
        " and ".join(dict.fromkeys(condition(bound, region) for bound in region))
        for region in regions
    )


def _leaves(tree: Any, node: int, path: Region) -> Iterator[Region]:
    if (column := int(tree.feature[node])) < 0:
        yield path
        return
    for above, child in ((False, tree.children_left[node]), (True, tree.children_right[node])):
        yield from _leaves(tree, child, (*path, Bound(column, above, float(tree.threshold[node]))))


def _p_value(chosen: Array, failed: Array) -> float:
    """Fisher's exact test of whether the chosen episodes fail more often than the rest."""
    from scipy.stats import hypergeom

    if not chosen.any():
        return 1.0
    return float(hypergeom.sf(failed[chosen].sum() - 1, len(failed), failed.sum(), chosen.sum()))
