"""Every map that the panel judges, in one form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from scipy.ndimage import gaussian_gradient_magnitude

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import ImageLayout
from rlxray._internal.trees import Array, Tree, named_leaves
from rlxray.agents.validation import Inputs
from rlxray.attribution.attention import attention_maps
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import MethodMap
from rlxray.attribution.masks import background_of
from rlxray.attribution.method import AttributionMethod, AttributionRequest, parts_by_rank
from rlxray.attribution.registry import applicable_maps


def candidate_maps(
    inputs: Inputs, methods: Sequence[AttributionMethod], stride: int, sigma: float, reference: Tree
) -> dict[str, MethodMap]:
    """The methods' maps, and any attention."""
    request = AttributionRequest(inputs, stride, sigma, reference=reference)
    found = list(applicable_maps(request, methods))
    with suppress(NotApplicable):
        found += attention_maps(inputs.agent, inputs).method_maps()
    return {each.name: each for each in found}


def yardstick_maps(inputs: Inputs, stride: int, reference: Tree) -> dict[str, MethodMap]:
    """Where the edges are, and how far each cell or feature is from its usual value."""
    edges, motion, usual = {}, {}, named_leaves(reference)
    for name, layout in parts_by_rank(inputs).items():
        part = named_leaves(inputs.observations)[name]
        if layout.height > 1:
            apart = np.abs(part - background_of(usual[name]), dtype=np.float32)
            pixels = apart.reshape(-1, *layout.shape).sum((1, 4))
            motion[name] = Grid.even(pixels, layout.size).pooled(stride)
            edges[name] = Grid.even(_edges(part, layout), layout.size).pooled(stride)
        else:
            apart = np.abs(part - usual[name].mean(0)) / usual[name].std(0).clip(1e-12)
            motion[name] = Grid.strided(apart.reshape(len(part), 1, -1), layout.size, 1)
    return {
        "edges": MethodMap("edges", "Edge detector", edges),
        "motion": MethodMap("motion", "Whatever is unusual", motion),
    }


def grids_on(part: str, maps: Mapping[str, MethodMap]) -> dict[str, Grid]:
    return {name: each.grids[part] for name, each in maps.items() if part in each.grids}


def _edges(part: Array, layout: ImageLayout) -> Array:
    grey = layout.newest(part).mean(3, dtype=np.float32)
    return np.stack([gaussian_gradient_magnitude(frame, 1) for frame in grey])
