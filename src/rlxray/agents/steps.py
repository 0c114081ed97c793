"""The observations and memories that an analysis is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlxray.agents.agent import Agent, shapes_of
from rlxray.agents.checking import check_finite, check_rows_independent, require_agent
from rlxray.agents.choosing import as_array
from rlxray.agents.outputs import Outputs
from rlxray.agents.results import Rollout
from rlxray.envs.spaces import space_parts
from rlxray.errors import InputError
from rlxray.trees import Tree, map_leaves, named_leaves, parts_of, take


def checked_steps(agent: Agent, observations: Any, memory: Any) -> tuple[Tree, Tree, int]:
    """Both as arrays, and the number of steps. The agent must answer them repeatably."""
    require_agent(agent)
    if isinstance(observations, Rollout):
        raise InputError("Pass played.observations and played.memory, not the rollout itself.")
    frames, memory = _as_arrays(observations), _as_arrays(memory)
    count = _check_steps(agent, frames, memory)
    with agent.analysing(), full_precision():
        check_rows_independent(agent, frames, memory)
    return frames, memory, count


def _as_arrays(steps: Any) -> Tree:
    return map_leaves(
        lambda leaf: as_array(leaf) if isinstance(leaf, torch.Tensor) else np.asarray(leaf),
        parts_of(steps),
    )


def _check_steps(agent: Agent, frames: Tree, memory: Tree) -> int:
    lengths = {leaf.shape[:1] for leaf in named_leaves(frames).values()}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        raise InputError("Give at least one observation, with one row for each frame in each part.")
    [(count,)] = lengths
    if agent.memory is not None and memory is None:
        raise InputError(
            "This agent has a memory, so pass the one from before each frame: "
            "(agent, played.observations, played.memory)."
        )
    expected = map_leaves(lambda start: [count, *start.shape], agent.memory)
    if shapes_of(memory) != expected:
        raise InputError(
            f"The memory has shape {shapes_of(memory)}, but {count} frames of this agent need "
            f"{expected}. Slice the memory as you slice the observations."
        )
    return count


def answers(agent: Agent, frames: Tree, memory: Tree) -> Iterator[Outputs]:
    """The agent's outputs, a few frames at a time, checked to be finite."""
    leaves = list(named_leaves(frames).values())
    step = max(1, min(1024, (1 << 20) // sum(leaf[0].size for leaf in leaves)))
    for start in range(0, len(leaves[0]), step):
        some = take(frames, slice(start, start + step))
        outputs = agent(some, take(memory, slice(start, start + step)))
        check_finite(outputs, some, f"in frames {start} to {start + len(outputs.actor) - 1}")
        yield outputs


def is_categorical(agent: Agent, name: str, part: Any) -> bool:
    space = agent.spaces[0]
    if space is None:
        return part.ndim == 1 and part.dtype.kind in "iu"
    return isinstance(space_parts(space).get(name), gym.spaces.Discrete | gym.spaces.MultiDiscrete)


@contextmanager
def full_precision() -> Iterator[None]:
    # cuDNN rounds convolutions to TF32 by default, which is coarser than our tolerances.
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before = convolutions.fp32_precision
    try:
        convolutions.fp32_precision = "ieee"
        yield
    finally:
        convolutions.fp32_precision = before
