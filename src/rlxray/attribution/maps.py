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

Baseline = Literal["blur", "background"]
Head = Literal["actor", "critic"]


@dataclass(frozen=True)
class MethodMap:
    """One attribution method's map of every frame, and where its cells lie on the observation."""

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
    """What `saliency_maps` returns: a map of every frame from each attribution method.

    Read a map by its method's name: `actor`, `critic`, `advantage` (the action-specific score),
    `sarfa`, `jacobian`, `background`, `background_critic`, or a name from `own`. It has shape
    (frames, rows, columns) on an image and (frames, features) on a vector, and is a dict of those
    for a Dict observation. A built-in map is None if it was not asked for or does not apply. `len`
    gives the number of frames.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "logits")
        >>> maps = rlxray.saliency_maps(agent, np.eye(4)[:3])
        >>> len(maps), maps.actor.shape, maps.critic, list(maps.by_method)
        (3, (3, 4), None, ['actor', 'advantage', 'sarfa'])
    """

    by_method: Mapping[str, MethodMap] = field(repr=False)
    """The `MethodMap` of each method that ran, by its name."""
    stride: int
    """The distance between the centres of the blurs, in pixels."""
    sigma: float
    """The standard deviation of each blur's Gaussian mask, in pixels."""
    method: Mapping[str, str]
    """How each part was computed: "local" (the fast path), "batched" or "features"."""
    observations: Any = field(repr=False)
    """The observations that were given, not a copy, with one row for each frame."""
    decisions: Decisions = field(repr=False)
    """The policy and the value on each unperturbed frame."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""
    memory: Array | None = field(default=None, repr=False)
    """(frames,): `memory_saliency`. None unless `companions=True` and the agent is recurrent."""
    baseline: Baseline = "blur"
    """What `actor`, `critic`, `advantage` and `sarfa` fade an image to."""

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
        """Find the maps that cover one part of the observation.

        Args:
            part: A key of a Dict observation, or "" for an observation that is one array.

        Returns:
            The `MethodMap` of each method that covers it.
        """
        return [each for each in self.by_method.values() if part in each.grids]


BUILT_IN_MAPS = (
    "actor",
    "critic",
    "advantage",
    "sarfa",
    "jacobian",
    "background",
    "background_critic",
)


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
    """What `attention_maps` returns: the attention weights, and where they lie on the image.

    `len` gives the number of frames.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> def forward(net, images):  # Uniform weights stand in for a real attention layer.
        ...     return net(images), torch.full((len(images), 7, 7), 1 / 49)
        >>> agent = rlxray.wrap(net, ("q", "attention"), forward=forward)
        >>> maps = rlxray.attention_maps(agent, np.zeros((2, 84, 84, 1), np.uint8))
        >>> maps.rows.centres.tolist()
        [6.0, 18.0, 30.0, 42.0, 54.0, 66.0, 78.0]
        >>> maps.grid().pixels().shape
        (2, 84, 84)
    """

    weights: Array = field(repr=False)
    """(frames, heads, rows, columns), as the network gave them."""
    weighted: Array | None = field(repr=False)
    """Like `weights`, but times the norm of each cell's features and scaled to sum to 1.

    A cell with a small weight and large features is still used. None if the features are unknown.
    """
    kinds: tuple[str, ...] | None
    """For each head of an S3TA network, "what" or "where". None for other networks."""
    content_shares: Array | None = field(repr=False)
    """(heads,): the content term's share of the spread of each S3TA head's logits, or None."""
    rows: Axis
    """Where the rows of cells lie. `.centres` gives their distances from the top, in pixels."""
    columns: Axis
    """Where the columns of cells lie. `.centres` gives their distances from the left, in pixels."""
    part: str
    """The key of the image in a Dict observation, or "" for an observation that is one array."""
    observations: Any = field(repr=False)
    """The observations that were given, with one row for each frame."""
    decisions: Decisions = field(repr=False)
    """The policy and the value on each frame."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""

    def __len__(self) -> int:
        return len(self.weights)

    def grid(
        self, head: int | None = None, *, weighted: bool = False, resized: bool = False
    ) -> Grid:
        """Place one head's attention, or the mean of all heads, on the image.

        Args:
            head: The index of a head, or None for the mean.
            weighted: Whether to use `weighted` in place of `weights`, where there is one.
            resized: Whether to stretch the cells evenly over the image, as is usual. That moves the
                cells of overlapping convolutions off their true centres.

        Returns:
            A `Grid`. Its `.values` is (frames, rows, columns), and its `.pixels()` is (frames,
            height, width).
        """
        heads = self.weighted if weighted and self.weighted is not None else self.weights
        values = heads.mean(1) if head is None else heads[:, head]
        if resized:
            return Grid.even(values, (self.rows.pixels, self.columns.pixels))
        return Grid(values, self.rows, self.columns)

    def method_maps(self, head: int | None = None) -> list[MethodMap]:
        """Give the attention in the form that saliency maps have, to be judged beside them.

        Args:
            head: The index of a head, or None for the mean of all heads.

        Returns:
            A `MethodMap` named "attention" and, if the features are known, one named "weighted".
        """
        found = [MethodMap("attention", "Attention", {self.part: self.grid(head)})]
        if self.weighted is not None:
            grids = {self.part: self.grid(head, weighted=True)}
            found.append(MethodMap("weighted", "Attention × features", grids))
        return found
