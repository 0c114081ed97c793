"""Carrying a recurrent agent's memory from step to step. Everything that plays uses these."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import Array, Tree, map_leaves
from rlxray.agents.agent import Agent, shapes_of
from rlxray.agents.outputs import Outputs
from rlxray.envs.make import Env
from rlxray.envs.step_info import action_mask_in

STEP_INPUTS = ("action_mask", "last_action", "last_reward")
"""The keys of a memory that play fills."""


def takes_action_mask(memory: Tree) -> bool:
    return isinstance(memory, Mapping) and "action_mask" in memory


def with_action_masks(memory: Tree, masks: Iterable[Any]) -> Tree:
    """The memory to call the agent with. `masks` is read only if the agent takes them."""
    return _filled(memory, action_mask=list(masks)) if takes_action_mask(memory) else memory


def next_memory(
    agent: Agent,
    memory: Tree,
    outputs: Outputs,
    actions: Any,
    rewards: Any,
    restarted: Array | Tensor | None = None,
) -> Tree:
    """The memory after one step of a batch. The rows that are `restarted` begin a new episode."""
    memory = _filled(_returned(memory, outputs), last_action=actions, last_reward=rewards)
    if memory is None or restarted is None:
        return memory
    rows = torch.as_tensor(restarted)
    if rows.is_cpu and not rows.any():  # Asking a GPU would cost more than it saves.
        return memory
    rows = rows.to(agent.device)
    return map_leaves(
        lambda now, first: torch.where(rows.view(-1, *[1] * first.ndim), first.to(now), now),
        memory,
        agent.memory,
    )


def action_mask(env: Env, info: Mapping[str, Any]) -> Any:
    if (mask := action_mask_in(env, info)) is not None:
        return mask
    raise InputError(
        "The agent needs action masks, but the environment gives none. Give it an action_masks() "
        "method or an 'action_mask' in its info, and pass it as --env file.py:function."
    )


def _returned(before: Tree, outputs: Outputs) -> Tree:
    """A dict keeps the entries that the network does not return, such as its action mask."""
    after = outputs.memory
    if after is None:
        return before
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        after = {**before, **after}
    after = tuple(after) if isinstance(after, list) else after
    if shapes_of(after) != shapes_of(before):
        raise InputError(
            f"The network took a memory of shape {shapes_of(before)} but returned one of shape "
            f"{shapes_of(after)}. They must match, batch axis first: check `outputs`."
        )
    return after


def _filled(memory: Tree, **inputs: Any) -> Tree:
    """`memory` with each of `inputs` that it has a key for."""
    for key in inputs.keys() & memory.keys() if isinstance(memory, Mapping) else ():
        slot = memory[key]
        with blaming(
            f"The memory's {key!r} does not fit", "Give it the shape of one step's value."
        ):
            value = inputs[key] if isinstance(inputs[key], Tensor) else np.array(inputs[key])
            value = torch.as_tensor(value).to(slot).reshape(slot.shape)
        memory = {**memory, key: value}
    return memory
