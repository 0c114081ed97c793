"""`jacobian_saliency`: the gradient baseline (Simonyan et al., 2014)."""

from typing import Any

import numpy as np
import torch

from rlxray.agents.agent import Agent
from rlxray.agents.choosing import as_array
from rlxray.agents.gradients import FlatPolicy, gradient
from rlxray.agents.steps import checked_steps
from rlxray.layouts import image_layout
from rlxray.saliency.grids import Grid
from rlxray.trees import Array, split, take


def jacobian_saliency(
    agent: Agent, observations: Any, memory: Any = None, *, stride: int = 1
) -> Any:
    """|∂ out[a] / ∂ I| for the greedy action a, summed over channels, and over cells of `stride`.

    Several choices add their logits first; continuous actions add the maps of their dimensions.
    It is (frames, rows, columns) on an image, (frames, features) on a vector, or a dict of those.
    """
    frames, memory, count = checked_steps(agent, observations, memory)
    policy = FlatPolicy(agent, frames)
    kept: dict[str, list[Array]] = {name: [] for name in policy.shapes}
    with policy.differentiating():
        for span in policy.spans(count):
            flat = policy.flat(take(frames, span)).detach().requires_grad_()
            outputs = policy(flat, take(frames, span), take(memory, span))
            if outputs.kind == "mean":
                targets = list(outputs.actor.T)
            else:
                targets = [torch.stack([c.max(1).values for c in policy.choices(outputs)]).sum(0)]
            sizes = torch.stack([gradient(each, flat, again=True).abs() for each in targets]).sum(0)
            for name, part in split(as_array(sizes), policy.shapes).items():
                kept[name].append(_on_cells(part, stride))
    maps = {name: np.concatenate(chunks) for name, chunks in kept.items()}
    return maps.get("", maps)


def _on_cells(part: Array, stride: int) -> Array:
    if not (layout := image_layout(part.shape[1:])):
        return part.reshape(len(part), -1)
    pixels = part.reshape(-1, *layout.shape).sum((1, 4))
    return Grid.even(pixels, layout.size).pooled(stride).values
