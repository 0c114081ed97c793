"""Observations and memories: one array, or tuples and dicts of arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError

Tree = Any
Array = np.ndarray[Any, Any]


def map_leaves(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Call `function` on each array of `tree`, with the matching arrays of `others`."""
    if tree is None:
        return None
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple):
        parts = [map_leaves(function, *group) for group in zip(tree, *others, strict=True)]
        return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    return function(tree, *others)


def named_leaves(tree: Tree, name: str = "") -> dict[str, Any]:
    """Each array under its path, such as "camera" or "state/0". A lone array is under ""."""
    if isinstance(tree, Mapping | tuple):
        parts = tree.items() if isinstance(tree, Mapping) else enumerate(tree)
        return {
            path: leaf
            for key, part in parts
            for path, leaf in named_leaves(part, f"{name}/{key}" if name else str(key)).items()
        }
    return {} if tree is None else {name: tree}


def from_leaves(like: Tree, leaves: Mapping[str, Any]) -> Tree:
    """The structure of `like`, holding `leaves` by their paths."""
    names = iter(named_leaves(like))
    return map_leaves(lambda _: leaves[next(names)], like)


def stack(trees: Sequence[Tree]) -> Tree:
    return map_leaves(lambda *leaves: np.array(leaves), *trees)


def take(tree: Tree, index: Any) -> Tree:
    return map_leaves(lambda leaf: leaf[index], tree)


def split(flat: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    """The last axis of an array or tensor, cut into the parts that it lays end to end."""
    parts, first = {}, 0
    for name, shape in shapes.items():
        parts[name] = flat[..., first : first + prod(shape)].reshape((*flat.shape[:-1], *shape))
        first += prod(shape)
    return parts


@dataclass(frozen=True)
class Series:
    """A tuple or dict of arrays over time. `[t]` and `[a:b]` pick steps; `["key"]` picks a part."""

    parts: Tree

    def __len__(self) -> int:
        return batch_size(self.parts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return over_time(self.parts[index])
        picked = take(self.parts, index)
        return picked if isinstance(index, int | np.integer) else Series(picked)

    def __iter__(self) -> Iterator[Tree]:
        return (self[step] for step in range(len(self)))


def over_time(tree: Tree) -> Any:
    """`tree` in a form that is indexed by step, as a lone array already is."""
    return Series(tree) if isinstance(tree, Mapping | tuple) else tree


def parts_of(steps: Any) -> Tree:
    """The arrays of a `Series`, of a list of steps, or of what is a tree already."""
    if isinstance(steps, list):
        return stack(steps) if steps else np.empty(0)
    return steps.parts if isinstance(steps, Series) else steps


MAX_NESTING = 32


def flattened(
    record: Mapping[str, Any], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    if depth > MAX_NESTING:
        raise InputError(f"A record is over the limit of {MAX_NESTING} levels of nesting.")
    for key, value in record.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}/", depth + 1)
        else:
            yield f"{prefix}{key}", value


def batch_size(tree: Tree) -> int:
    return len(next(iter(named_leaves(tree).values())))


def lone_or_by_name(parts: Mapping[str, Any]) -> Any:
    """The array under "" if the observation is one array, and else the dict of parts."""
    return parts[""] if "" in parts else dict(parts)


def spread_evenly(tree: Tree, rows: int) -> Tree:
    """At most `rows` rows, from the first to the last."""
    return take(tree, np.unique(np.linspace(0, batch_size(tree) - 1, rows).round().astype(int)))
