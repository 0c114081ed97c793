"""`attention_maps`: read a network's own attention, and place it on the image."""

from collections import defaultdict
from math import isqrt
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import image_parts
from rlxray.agents.agent import Agent
from rlxray.agents.decision_log import DecisionLog
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import validated
from rlxray.attribution.grids import Axis
from rlxray.attribution.maps import AttentionMaps
from rlxray.networks.attention import Attention


def attention_maps(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    device: str | torch.device | None = None,
) -> AttentionMaps:
    """Read the network's own attention on each frame, and place it on the image.

    If the observation has several images, the attention is placed on the first.

    Args:
        agent: An agent with an `attention` output, such as one from `train`. The weights must not
            be negative, and have shape (batch, rows, columns) or (batch, heads, rows, columns).
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        device: Where to run the network. By default it runs where it already is.

    Returns:
        `AttentionMaps`, which `write_report` can show. Its `.weights` has shape (frames, heads,
        rows, columns).

    Raises:
        NotApplicable: The agent sees no image, or has no attention that can be drawn.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> def forward(net, images):  # Uniform weights stand in for a real attention layer.
        ...     return net(images), torch.full((len(images), 7, 7), 1 / 49)
        >>> agent = rlxray.wrap(net, ("q", "attention"), forward=forward)
        >>> rlxray.attention_maps(agent, np.zeros((2, 84, 84, 1), np.uint8)).weights.shape
        (2, 1, 7, 7)
    """
    inputs = validated(agent, observations, memory).on(device)
    if "attention" not in agent.outputs:
        raise NotApplicable(
            "This agent has no attention. Get one that has with `rlxray train` or "
            "`rlxray distill --network ife`, or name an `attention` output in rlxray.wrap."
        )
    if not (images := image_parts(inputs.observations)):
        raise NotApplicable("Attention is drawn on an image, and this agent sees none.")
    part, (_, layout) = next(iter(images.items()))
    agent, log = inputs.agent, DecisionLog()
    kept: dict[str, list[Any]] = defaultdict(list)
    with agent.analysing():
        for outputs in inputs.outputs():
            log.add(outputs)
            found = _as_attention(outputs.attention, len(outputs.actor))
            kept["weights"].append(as_array(found.weights).copy())
            if found.features is not None:
                used = found.weights * found.features.norm(dim=1, keepdim=True)
                kept["weighted"].append(as_array(used / used.sum((2, 3), True).clamp_min(1e-30)))
            if found.terms is not None:
                kept["spreads"].append(np.stack([as_array(t.std((2, 3))) for t in found.terms], 1))

    def axis(pixels: int, cells: int) -> Axis:
        if found.stride is None or found.field is None:
            return Axis.even(pixels, cells)
        return Axis(found.field / 2, found.stride, cells, pixels)

    joined = {name: np.concatenate(batches) for name, batches in kept.items()}
    shares = kinds = None
    if "spreads" in joined:
        content, spatial = joined["spreads"].mean(0)
        shares = content / np.maximum(content + spatial, 1e-30)
        kinds = tuple("what" if share > 0.5 else "where" for share in shares)
    return AttentionMaps(
        joined["weights"],
        joined.get("weighted"),
        kinds,
        shares,
        axis(layout.height, found.weights.shape[2]),
        axis(layout.width, found.weights.shape[3]),
        part,
        inputs.observations,
        log.decisions_of(agent),
        inputs.labels,
    )


def _as_attention(output: Any, batch: int) -> Attention:
    if isinstance(output, Attention):
        return output
    if isinstance(output, Tensor) and output.shape[:1] == (batch,):
        if output.ndim == 2 and (side := isqrt(output.shape[1])) ** 2 == output.shape[1]:
            output = output.reshape(batch, side, side)
        if output.ndim in (3, 4) and min(output.shape[-2:]) > 1 and (output >= 0).all():
            return Attention(output.reshape(batch, -1, *output.shape[-2:]))
    found = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
    raise NotApplicable(
        f"The 'attention' output ({found}) cannot be drawn. It needs weights of zero or more, of "
        "shape (batch, rows, columns) or (batch, heads, rows, columns)."
    )
