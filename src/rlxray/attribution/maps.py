"""The results of saliency and attention. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array, lone_or_by_name
from rlxray.agents.decisions import Decisions
from rlxray.agents.labels import Labels
from rlxray.attribution.grids import Axis, Grid

Head = Literal["actor", "critic"]


@dataclass(frozen=True)
class MethodMap:
    """What one attribution method gives. The page, the JSON and the trust panel need no more."""

    name: str
    title: str
    grids: Mapping[str, Grid] = field(repr=False)
    """For each part of the observation that it covers. A vector is a grid of one row."""
    explains: Head = "actor"
    description: str = ""

    def of_part(self, part: str) -> Array:
        """(frames, rows, columns) on an image, and (frames, features) on a vector."""
        grid = self.grids[part]
        return grid.values[:, 0] if grid.rows.pixels == 1 else grid.values

    @property
    def scores(self) -> Any:
        """The same for the whole observation: an array or, for a Dict, a dict of them."""
        return lone_or_by_name({part: self.of_part(part) for part in self.grids})


@dataclass(frozen=True)
class SaliencyMaps(Displayable):
    by_method: Mapping[str, MethodMap] = field(repr=False)
    stride: int
    sigma: float
    method: Mapping[str, str]
    """For each part of the observation: "local" (the fast path), "batched" or "features"."""
    observations: Any = field(repr=False)
    """The array that was given, not a copy."""
    decisions: Decisions = field(repr=False)
    labels: Labels = field(repr=False)
    memory: Array | None = field(default=None, repr=False)
    """`memory_saliency`. None unless asked for."""

    def __len__(self) -> int:
        return len(self.decisions.policy)

    def __getattr__(self, name: str) -> Any:
        """`maps.actor`, and so for each method's name. None for one of ours that was not run."""
        if name in vars(self).get("by_method", ()):
            return self.by_method[name].scores
        if name in BUILT_IN_MAPS:
            return None
        raise AttributeError(f"These maps have no method {name!r}.")

    def on_part(self, part: str) -> list[MethodMap]:
        return [each for each in self.by_method.values() if part in each.grids]


BUILT_IN_MAPS = ("actor", "critic", "advantage", "sarfa", "jacobian")


class ShownAsMaps(Displayable):
    """Plain scores that remember their `SaliencyMaps`, so that a report can show them."""

    maps: SaliencyMaps | None = None


class ScoreArray(ShownAsMaps, np.ndarray[Any, Any]):
    """Whatever is computed from it is an ordinary array."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]


class ScoresByPart(ShownAsMaps, dict[str, Array]):
    pass


def shown_as(maps: SaliencyMaps, scores: Any) -> Any:
    shown = ScoresByPart(scores) if isinstance(scores, dict) else scores.view(ScoreArray)
    shown.maps = maps
    return shown


@dataclass(frozen=True)
class AttentionMaps(Displayable):
    weights: Array = field(repr=False)
    """(frames, heads, rows, columns), as the network gave them."""
    weighted: Array | None = field(repr=False)
    """α‖z‖, scaled to sum to 1: a cell with a small weight and large features is still used."""
    kinds: tuple[str, ...] | None
    """For each head of S3TA, "what" or "where"."""
    content_shares: Array | None = field(repr=False)
    """For each such head: the content term's share of the spread of its logits."""
    rows: Axis
    columns: Axis
    part: str
    """The image of the observation that it lies on."""
    observations: Any = field(repr=False)
    decisions: Decisions = field(repr=False)
    labels: Labels = field(repr=False)

    def __len__(self) -> int:
        return len(self.weights)

    def grid(
        self, head: int | None = None, *, weighted: bool = False, resized: bool = False
    ) -> Grid:
        """One head, or their mean. `resized` stretches the cells over the image, as is usual,
        though that moves those of overlapping convolutions off their true centres."""
        heads = self.weighted if weighted and self.weighted is not None else self.weights
        values = heads.mean(1) if head is None else heads[:, head]
        if resized:
            return Grid.even(values, (self.rows.pixels, self.columns.pixels))
        return Grid(values, self.rows, self.columns)

    def method_maps(self, head: int | None = None) -> list[MethodMap]:
        """The weights and, where there are features, the weights times their size."""
        found = [MethodMap("attention", "Attention", {self.part: self.grid(head)})]
        if self.weighted is not None:
            grids = {self.part: self.grid(head, weighted=True)}
            found.append(MethodMap("weighted", "Attention × features", grids))
        return found
