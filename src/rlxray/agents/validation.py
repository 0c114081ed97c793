"""The observations and memories that an analysis is given, checked once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
import torch

from rlxray._internal.batches import Batches
from rlxray._internal.errors import InputError
from rlxray._internal.trees import (
    Array,
    Tree,
    batch_size,
    lone_or_by_name,
    map_leaves,
    named_leaves,
    parts_of,
    take,
)
from rlxray.agents.agent import Agent, shapes_of
from rlxray.agents.decision_log import DecisionLog
from rlxray.agents.decisions import Decisions
from rlxray.agents.devices import batch_numbers, full_precision
from rlxray.agents.labels import Labels
from rlxray.agents.output_checks import check_finite, check_rows_independent, require_agent
from rlxray.agents.outputs import Outputs, as_array
from rlxray.envs.spaces import space_parts


@runtime_checkable
class Trajectory(Protocol):
    """What an analysis needs of a `Rollout`."""

    @property
    def observations(self) -> Any: ...
    @property
    def memory(self) -> Any: ...
    @property
    def labels(self) -> Labels: ...


@dataclass(frozen=True, eq=False)
class Inputs:
    """An agent with observations that it is known to answer. Only `validated` makes them anew."""

    agent: Agent
    observations: Tree
    memory: Tree
    labels: Labels
    played: Trajectory | None = None
    """The rollout that these are all the steps of, if one was given."""

    def __len__(self) -> int:
        return batch_size(self.observations)

    def __getitem__(self, rows: slice | Array) -> "Inputs":
        return replace(
            self,
            observations=take(self.observations, rows),
            memory=take(self.memory, rows),
            played=None,
        )

    def on(self, device: str | torch.device | None) -> "Inputs":
        agent = self.agent.on(device)
        return self if agent is self.agent else replace(self, agent=agent)

    def outputs(self) -> Iterator[Outputs]:
        """A few frames at a time, checked to be finite. Call it within `agent.analysing()`."""
        numbers = sum(leaf[0].size for leaf in named_leaves(self.observations).values())
        most = batch_numbers(self.agent.device)

        def answer(span: slice) -> Outputs:
            some = self[span]
            outputs = self.agent(some.observations, some.memory)
            check_finite(outputs, some.observations, f"in frames {span.start} to {span.stop - 1}")
            return outputs

        for _, outputs in Batches(min(most >> 10, most // numbers)).map(answer, len(self)):
            yield outputs

    @cached_property
    def decisions(self) -> Decisions:
        log = DecisionLog()
        with self.agent.analysing(), full_precision():
            for outputs in self.outputs():
                log.add(outputs)
        return log.decisions_of(self.agent)


def validated(agent: Agent, observations: Any, memory: Any = None) -> Inputs:
    """The door of every analysis: from a rollout, or from observations and their memory.

    `Inputs` of this agent pass straight through, so one `explain` validates once.
    """
    require_agent(agent)
    if isinstance(observations, Inputs) and observations.agent is agent:
        return observations
    labels, played = agent.labels, None
    if isinstance(observations, Trajectory):
        played = observations
        notes = played.labels.notes if played.labels.identity == agent.identity else agent.notes
        labels = replace(played.labels, agent=agent.name, identity=agent.identity, notes=notes)
        observations, memory = played.observations, played.memory if memory is None else memory
    observations, memory = _as_arrays(observations), _as_arrays(memory)
    _check_shapes(agent, observations, memory)
    with agent.analysing(), full_precision():
        check_rows_independent(agent, observations, memory)
    return Inputs(agent, observations, memory, labels, played)


def as_batch(agent: Agent, observations: Any, memory: Any, like: Any) -> tuple[Any, Any]:
    """One observation becomes a batch of one. `like` is a batch, if one is at hand."""
    if isinstance(observations, Trajectory):
        return observations, memory
    if like is not None:
        ranks = [leaf.ndim - 1 for leaf in named_leaves(_observations_of(like)).values()]
    elif agent.spaces[0] is not None:
        ranks = [len(part.shape or ()) for part in space_parts(agent.spaces[0]).values()]
    else:
        return observations, memory
    given = _as_arrays(observations)
    if [leaf.ndim for leaf in named_leaves(given).values()] == ranks:
        return take((given, _as_arrays(memory)), None)
    return observations, memory


def checked_reference(inputs: Inputs, given: Any) -> Tree:
    """Usual states to compare `inputs` with, from a rollout or from rows of observations."""
    reference = _observations_of(given)
    ours, theirs = (
        {name: leaf.shape[1:] for name, leaf in named_leaves(each).items()}
        for each in (inputs.observations, reference)
    )
    leaves = named_leaves(reference).values()
    if ours != theirs or not all(leaf.size and np.isfinite(leaf).all() for leaf in leaves):
        raise InputError(
            f"The reference needs finite rows of shape {lone_or_by_name(ours)}, one for each state."
        )
    return reference


def _observations_of(given: Any) -> Tree:
    return _as_arrays(given.observations if isinstance(given, Trajectory) else given)


def _as_arrays(steps: Any) -> Tree:
    return map_leaves(
        lambda leaf: as_array(leaf) if isinstance(leaf, torch.Tensor) else np.asarray(leaf),
        parts_of(steps),
    )


def _check_shapes(agent: Agent, frames: Tree, memory: Tree) -> None:
    lengths = {leaf.shape[:1] for leaf in named_leaves(frames).values()}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        raise InputError("Give at least one observation, with one row for each frame in each part.")
    [(count,)] = lengths
    if agent.memory is not None and memory is None:
        raise InputError(
            "This agent has a memory, so pass the whole rollout, or the memory from before each "
            "frame: (agent, played.observations, played.memory)."
        )
    expected = map_leaves(lambda start: [count, *start.shape], agent.memory)
    if shapes_of(memory) != expected:
        raise InputError(
            f"The memory has shape {shapes_of(memory)}, but {count} frames of this agent need "
            f"{expected}. Slice the memory as you slice the observations."
        )


def is_categorical(agent: Agent, name: str, part: Any) -> bool:
    space = agent.spaces[0]
    if space is None:
        return part.ndim == 1 and part.dtype.kind in "iu"
    return isinstance(space_parts(space).get(name), gym.spaces.Discrete | gym.spaces.MultiDiscrete)
