"""Every map that the panel judges, in one form."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from scipy.ndimage import gaussian_gradient_magnitude

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import ImageLayout, image_parts
from rlxray._internal.trees import Array
from rlxray.agents.validation import Inputs
from rlxray.attribution.attention import attention_maps
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import MethodMap
from rlxray.attribution.method import AttributionMethod, AttributionRequest
from rlxray.attribution.registry import applicable_maps


def candidate_maps(
    inputs: Inputs, methods: Sequence[AttributionMethod], stride: int, sigma: float
) -> dict[str, MethodMap]:
    """The methods' maps, any attention, and an edge detector that knows nothing of the agent."""
    request = AttributionRequest(inputs, stride, sigma)
    found = list(applicable_maps(request, methods))
    with suppress(NotApplicable):
        found += attention_maps(inputs.agent, inputs).method_maps()
    edges = {
        name: Grid.even(_edges(part, layout), layout.size).pooled(stride)
        for name, (part, layout) in image_parts(inputs.observations).items()
    }
    return {each.name: each for each in (*found, MethodMap("edges", "Edge detector", edges))}


def grids_on(part: str, maps: Mapping[str, MethodMap]) -> dict[str, Grid]:
    return {name: each.grids[part] for name, each in maps.items() if part in each.grids}


def _edges(part: Array, layout: ImageLayout) -> Array:
    grey = layout.newest(part).mean(3, dtype=np.float32)
    return np.stack([gaussian_gradient_magnitude(frame, 1) for frame in grey])
