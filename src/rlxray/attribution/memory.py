"""`memory_saliency`: when a recurrent agent leans on what it remembers (Greydanus et al., 2018)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from rlxray._internal.errors import NotApplicable
from rlxray._internal.trees import Array, Tree
from rlxray.agents.agent import Agent
from rlxray.agents.devices import full_precision
from rlxray.agents.memory import STEP_INPUTS
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs, validated
from rlxray.attribution.maps import shown_as
from rlxray.attribution.method import AttributionRequest, maps_from

FADE = 0.99


def memory_saliency(agent: Agent, observations: Any, memory: Any = None) -> Array:
    """Measure how much a recurrent agent's policy depends on its memory at each frame.

    The score is ½‖out(m) − out(0.99 m)‖² (Greydanus et al., 2018), where m is the memory and out is
    the logits, Q-values or mean action. Of an LSTM's memory, only the cell state is scaled.

    Args:
        agent: An agent with a `memory` output.
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: The memory before each frame. A rollout brings its own.

    Returns:
        An array of shape (frames,). `write_report` can show it as it is returned, but not a slice
        of it.

    Raises:
        NotApplicable: The agent carries no memory from step to step.

    Examples:
        >>> def forward(module, observations, memory):
        ...     return observations + memory, memory
        >>> outputs, start = ("q", "memory"), torch.zeros(2)
        >>> agent = rlxray.wrap(torch.nn.Identity(), outputs, memory=start, forward=forward)
        >>> memory = np.array([[0.0, 0], [200, 0]])
        >>> rlxray.memory_saliency(agent, np.ones((2, 2)), memory).tolist()
        [0.0, 2.0]
    """
    inputs = validated(agent, observations, memory)
    scores = memory_scores(inputs)
    if scores is None:
        raise NotApplicable("This agent carries no memory from step to step.")
    return shown_as(maps_from(AttributionRequest(inputs), [], scores), scores)


def memory_scores(inputs: Inputs) -> Array | None:
    agent = inputs.agent
    if "memory" not in agent.outputs:
        return None
    lstm = any(isinstance(part, nn.LSTM | nn.LSTMCell) for part in agent.module.modules())
    with agent.analysing(), full_precision():
        whole, faded = (
            torch.cat([outputs.masked_actor for outputs in each.outputs()])
            for each in (inputs, replace(inputs, memory=_faded(inputs.memory, lstm)))
        )
    change = (faded - whole).where(whole.isfinite() & faded.isfinite(), 0)
    return as_array(change.float().square().sum(1) / 2)


def _faded(memory: Tree, lstm: bool) -> Tree:
    if isinstance(memory, Mapping):
        cells = [key for key in memory if lstm and str(key).endswith("cell")]
        scaled = cells or [key for key in memory if key not in STEP_INPUTS]
        return {**memory, **{key: _faded(memory[key], lstm) for key in scaled}}
    if isinstance(memory, tuple):
        pair = lstm and len(memory) == 2 and isinstance(memory[0], np.ndarray)
        parts = [memory[0], _faded(memory[1], lstm)] if pair else [_faded(m, lstm) for m in memory]
        return type(memory)(*parts) if hasattr(memory, "_fields") else tuple(parts)
    return memory * FADE if memory.dtype.kind == "f" else memory
