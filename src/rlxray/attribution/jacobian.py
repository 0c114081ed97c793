"""`jacobian_saliency`: the gradient baseline (Simonyan et al., 2014)."""

from typing import Any

import numpy as np
import torch

from rlxray._internal.errors import NotApplicable, require_positive
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array, split, take
from rlxray.agents.agent import Agent
from rlxray.agents.gradients import FlatPolicy, gradient
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import validated
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import shown_as
from rlxray.attribution.method import AttributionMethod, AttributionRequest, maps_from


def jacobian_saliency(
    agent: Agent, observations: Any, memory: Any = None, *, stride: int = 1
) -> Any:
    """Measure the gradient of the greedy action's score with respect to the observation.

    The map is |∂ out[a] / ∂ I| (Simonyan et al., 2014), summed over channels, where out[a] is the
    logit or Q-value of the greedy action. For MultiDiscrete actions the chosen scores are added
    first. For continuous actions the maps of all dimensions are added.

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        stride: The side, in pixels, of the cells over which an image's gradient is summed.

    Returns:
        An array of shape (frames, ⌈height / stride⌉, ⌈width / stride⌉) on an image or (frames,
        features) on a vector, or a dict of those for a Dict observation. `write_report` can show it
        as it is returned, but not a slice of it.

    Examples:
        >>> net = torch.nn.Linear(2, 2, bias=False)
        >>> net.weight.data = torch.tensor([[3.0, -1], [0, 2]])
        >>> rlxray.jacobian_saliency(rlxray.wrap(net, "q"), np.eye(2)).tolist()
        [[3.0, 1.0], [0.0, 2.0]]
    """
    require_positive(stride=stride)
    request = AttributionRequest(validated(agent, observations, memory), stride)
    found = JACOBIAN(request)
    return shown_as(maps_from(request, [found]), found.scores)


def _gradient_sizes(request: AttributionRequest) -> dict[str, Array]:
    inputs, stride = request.inputs, request.stride
    frames, memory, count = inputs.observations, inputs.memory, len(inputs)
    policy = FlatPolicy(inputs.agent, frames)
    kept: dict[str, list[Array]] = {name: [] for name in policy.shapes}

    def sizes_in(span: slice) -> Array:
        flat = policy.flat(take(frames, span)).detach().requires_grad_()
        outputs = policy(flat, take(frames, span), take(memory, span))
        if outputs.kind == "mean":
            targets = list(outputs.actor.T)
        else:
            targets = [torch.stack([c.max(1).values for c in policy.choices(outputs)]).sum(0)]
        sizes = torch.stack([gradient(each, flat, again=True).abs() for each in targets]).sum(0)
        if not sizes.isfinite().all():
            raise NotApplicable("The gradient is NaN or infinite.")
        return as_array(sizes)

    with policy.differentiating():
        for _, sizes in policy.in_batches(sizes_in, count):
            for name, part in split(sizes, policy.shapes).items():
                kept[name].append(_on_cells(part, stride))
    return {name: np.concatenate(chunks) for name, chunks in kept.items()}


def _on_cells(part: Array, stride: int) -> Array:
    if not (layout := image_layout(part.shape[1:])):
        return part.reshape(len(part), -1)
    pixels = part.reshape(-1, *layout.shape).sum((1, 4))
    return Grid.even(pixels, layout.size).pooled(stride).values


JACOBIAN = AttributionMethod(
    "jacobian",
    "Jacobian",
    _gradient_sizes,
    description="The size of the best action's gradient. Nothing is blurred.",
    companion=True,
)
