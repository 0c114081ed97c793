"""Watching an environment whose thousands of copies are rows of tensors, and reset within a step.

That is rsl_rl's `VecEnv`, Isaac Lab's kind of Gymnasium environment, and skrl's wrappers.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from rlxray._internal.trees import Tree
from rlxray.agents.agent import Agent
from rlxray.recording.fault_guard import FaultGuard
from rlxray.recording.run_recording import RunRecording

ACTOR_GROUPS = ("policy", "actor")


def copies_in(env: Any) -> int | None:
    """None if it is not such an environment."""
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "step_async"):
        return None
    core = env.unwrapped if isinstance(env, gym.Env) else env
    return getattr(core, "num_envs", None) if hasattr(core, "device") else None


def action_space_of(env: Any) -> gym.Space[Any]:
    """Of one copy."""
    core = env.unwrapped if isinstance(env, gym.Env) else env
    space = getattr(core, "single_action_space", None)
    if space is None and hasattr(core, "num_actions"):
        return gym.spaces.Box(-np.inf, np.inf, (core.num_actions,))
    space = core.action_space if space is None else space
    if isinstance(space, gym.spaces.Box) and len(space.shape) == 2:
        return gym.spaces.Box(space.low[0], space.high[0])
    return space


def with_actor_group(agent: Agent) -> Agent:
    """A network that cannot take all the groups of an observation is given the actor's."""

    def forward(module: nn.Module, groups: Tree, *memory: Tree) -> Any:
        call = partial(agent.forward, module) if agent.forward else module
        try:
            return call(groups, *memory)
        except (TypeError, AttributeError):
            if not (isinstance(groups, dict) and (own := groups.keys() & set(ACTOR_GROUPS))):
                raise
            return call(groups[own.pop()], *memory)

    return replace(agent, forward=forward)


class WatchedTensors:
    """It passes for the environment, since trainers test its class and set its attributes."""

    _env: Any
    _guard: FaultGuard
    _last: dict[str, Tree]

    def __init__(self, env: Any, guard: FaultGuard) -> None:
        vars(self).update(_env=env, _guard=guard, _last={})

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._env)

    def __getattr__(self, name: str) -> Any:
        found = getattr(vars(self).get("_env"), name)
        if name not in ("reset", "get_observations"):
            return found

        def observed(*arguments: Any, **options: Any) -> Any:
            result = found(*arguments, **options)
            self._guard.run(self._observed, result, name == "reset")
            return result

        return observed

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._env, name, value)

    def step(self, actions: Any) -> Any:
        self._guard.run(self._before_step, actions)
        result = self._env.step(actions)
        self._guard.run(self._after_step, result)
        return result

    def _observed(self, session: RunRecording, result: Any, reset: bool) -> None:
        observations, extras = result[:2] if isinstance(result, tuple) else (result, {})
        self._last["observations"] = _groups(observations, extras)
        if reset:
            self._last.pop("stepped", None)

    def _before_step(self, session: RunRecording, actions: Any) -> None:
        assert session.tensor_episodes is not None
        if "stepped" not in self._last:
            self._last["stepped"] = True
            # rsl_rl starts each copy at a random age, so that they do not all end at once.
            session.tensor_episodes.restart(getattr(self._env, "episode_length_buf", None))
        if (observations := self._last.get("observations")) is not None and session.wants_states:
            # skrl hands out what only the critic sees by a call of its own.
            with suppress(NotImplementedError):
                if hasattr(self._env, "_unwrapped") and (states := self._env.state()) is not None:
                    observations = {"policy": observations, "critic": states}
            session.sample_on_device(observations, actions)

    def _after_step(self, session: RunRecording, result: tuple[Any, ...]) -> None:
        observations, rewards, *flags, extras = result
        if len(flags) == 1:
            done = flags[0].reshape(-1).bool()
            cut = done & extras.get("time_outs", torch.zeros_like(done)).reshape(-1).bool()
            flags = [done & ~cut, cut]
        observations = self._last["observations"] = _groups(observations, extras)
        session.stepped_on_device(observations, rewards, *flags, extras)


def _groups(observations: Any, extras: Any) -> Tree:
    """One tensor, or a plain dict of them."""
    # Up to version 2, rsl_rl has what only the critic sees among the extras.
    more = extras.get("observations") if isinstance(extras, Mapping) else extras
    if isinstance(observations, torch.Tensor) and isinstance(more, Mapping) and more:
        return {**more, "policy": observations}
    return observations.to_dict() if hasattr(observations, "to_dict") else observations
