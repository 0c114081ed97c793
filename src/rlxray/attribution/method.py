"""`AttributionMethod`: a name, a title and a map. Everything else follows from those."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from torch import Tensor

from rlxray._internal.errors import InputError, NotApplicable, blaming, require_choice
from rlxray._internal.image_layout import ImageLayout, image_layout, image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array, Tree, map_leaves, named_leaves
from rlxray._internal.user_code import find_function, split_code_address
from rlxray.agents.agent import Agent
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs, is_categorical
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import Baseline, Head, MethodMap, SaliencyMaps
from rlxray.attribution.perturbation import perturbation_scores


@dataclass(eq=False)
class AttributionRequest:
    """What a method is asked to explain."""

    inputs: Inputs
    """Its `.agent`, `.observations` and `.memory`."""
    stride: int = 5
    sigma: float = 5.0
    fast: bool = True
    progress: Progress = silent
    baseline: Baseline = "blur"
    reference: Tree = None
    """Usual states, which give the background and each feature's mean. None means the frames."""
    backends: Mapping[str, str] = field(default_factory=dict)
    """For each part, what computed `perturbation`, once something has asked for it."""
    _scores: dict[Baseline, dict[str, Array]] = field(default_factory=dict, init=False)

    def perturbation(self, baseline: Baseline) -> dict[str, Array]:
        """The four scores that share their forward passes, for each part."""
        if baseline not in self._scores:
            self._scores[baseline], self.backends = perturbation_scores(
                self.inputs,
                self.stride,
                self.sigma,
                self.fast,
                self.progress,
                baseline,
                self.reference,
            )
        return self._scores[baseline]


@dataclass(frozen=True)
class AttributionMethod:
    """An attribution method of your own, for `own=[...]`.

    `saliency_maps`, `trust_panel` and `explain_agent` then treat its map like a built-in one.

    Args:
        name: The map's name in results, as in `maps.<name>`. It must not be a built-in name.
        title: The map's name in reports.
        compute: A function from an `AttributionRequest` to the map. The request has `.stride`,
            `.sigma` and `.inputs`, which has `.agent`, `.observations` and `.memory`. The map is
            (frames, rows, columns) at any resolution, (frames, features), or shaped like the
            observations; for a Dict observation it may be a dict of those. Its sign is ignored. The
            function raises `NotApplicable` to be left out.
        explains: The output that the trust panel tests the map against, "actor" or "critic".
        description: A sentence about the method, for reports.
        companion: If True, `saliency_maps` runs it only with `companions=True`. That suits a method
            that needs costly passes of its own.

    Examples:
        >>> size = rlxray.AttributionMethod("size", "Size", lambda asked: asked.inputs.observations)
        >>> agent = rlxray.wrap(torch.nn.Linear(2, 2), "q")
        >>> rlxray.saliency_maps(agent, np.array([[1.0, -2], [3, 4]]), own=[size]).size.tolist()
        [[1.0, 2.0], [3.0, 4.0]]
    """

    name: str
    title: str
    compute: Callable[[AttributionRequest], Any]
    explains: Head = "actor"
    description: str = ""
    companion: bool = False

    def __call__(self, request: AttributionRequest) -> MethodMap:
        """Compute the map, check its shape, and place it on the observation.

        Args:
            request: The agent and the frames to explain.

        Returns:
            A `MethodMap` with the absolute values of what `compute` returned.
        """
        if self.explains == "critic" and request.inputs.decisions.value is None:
            raise NotApplicable("This agent has no critic.")
        scores, parts = self.compute(request), named_leaves(request.inputs.observations)
        if not isinstance(scores, Mapping):
            scores = {next(iter(parts_by_rank(request.inputs) or parts)): scores}
        grids = {}
        for part, values in scores.items():
            require_choice("part of the observation", part, parts)
            grids[part] = _as_grid(self.name, values, parts[part], request.stride)
        return MethodMap(self.name, self.title, grids, self.explains, self.description)


OwnMap = Callable[[Agent, Any, Any], Any]
"""From an agent, observations and memory to (frames, rows, columns), or (frames, features)."""
OwnMethods = Mapping[str, OwnMap] | Sequence[AttributionMethod] | None


def from_function(name: str, function: OwnMap) -> AttributionMethod:
    def compute(request: AttributionRequest) -> Any:
        inputs = request.inputs
        with blaming(
            f"The map {name!r} failed",
            "It takes (agent, observations, memory), and returns an array.",
        ):
            return function(inputs.agent, inputs.observations, inputs.memory)

    return AttributionMethod(name, name, compute, description="A method of your own.")


def on_copies(method: AttributionMethod) -> AttributionMethod:
    """A user's method may write to its arrays, which every other analysis shares."""

    def compute(request: AttributionRequest) -> Any:
        inputs = request.inputs
        observations, memory = map_leaves(np.copy, (inputs.observations, inputs.memory))
        return method.compute(
            replace(request, inputs=replace(inputs, observations=observations, memory=memory))
        )

    return replace(method, compute=compute)


def method_named(address: str) -> AttributionMethod:
    """From `file.py:name`, which names a method or a function as `from_function` takes it."""
    found = find_function(address)
    return (
        found
        if isinstance(found, AttributionMethod)
        else from_function(split_code_address(address)[1], found)
    )


def maps_from(
    request: AttributionRequest, found: Iterable[MethodMap], memory: Array | None = None
) -> SaliencyMaps:
    by_method, inputs = {each.name: each for each in found}, request.inputs
    return SaliencyMaps(
        by_method,
        request.stride,
        request.sigma,
        request.backends,
        inputs.observations,
        inputs.decisions,
        inputs.labels,
        memory,
        request.baseline,
    )


def parts_by_rank(inputs: Inputs) -> dict[str, ImageLayout]:
    """Images first, and then vectors of two numbers or more, from the widest, each as one row."""
    images = {name: layout for name, (_, layout) in image_parts(inputs.observations).items()}
    widths = {
        name: part[0].size
        for name, part in named_leaves(inputs.observations).items()
        if name not in images and part[0].size > 1 and not is_categorical(inputs.agent, name, part)
    }
    by_width = sorted(widths, key=lambda name: -widths[name])
    return images | {name: ImageLayout(1, 1, widths[name], 1) for name in by_width}


def _as_grid(name: str, scores: Any, part: Array, stride: int) -> Grid:
    """An image's map may have any resolution, or the observation's own shape."""
    with blaming(f"The map {name!r} is not an array of numbers", "Return an array or a tensor."):
        values = np.abs(
            as_array(scores) if isinstance(scores, Tensor) else scores, dtype=np.float32
        )
    if not np.isfinite(values).all():
        raise InputError(f"The map {name!r} holds NaN or infinity.")
    frames, layout = len(part), image_layout(part.shape[1:])
    if layout is None and values.shape[:1] == (frames,) and values.size == part.size:
        return Grid.strided(values.reshape(frames, 1, -1), (1, part[0].size), 1)
    if layout and values.shape == part.shape:
        values = values.reshape(frames, *layout.shape).sum((1, 4))
    if layout is None or values.ndim != 3 or len(values) != frames:
        wanted = "rows, columns" if layout else part[0].size
        raise InputError(
            f"The map {name!r} has shape {values.shape}. For {frames} observations it needs "
            f"({frames}, {wanted}), or their own shape."
        )
    strided = Grid.strided(values, layout.size, stride)
    fits = values.shape[1:] == (strided.rows.cells, strided.columns.cells)
    return strided if fits else Grid.even(values, layout.size)
