"""What a report says about an environment."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray.envs.atari import AtariProtocol, protocol_of
from rlxray.envs.make import Env
from rlxray.envs.names import ACTION_NAMES, FEATURE_NAMES
from rlxray.envs.spec import is_atari


@dataclass(frozen=True)
class EnvDescription:
    name: str
    action_names: tuple[str, ...]
    """One for each entry of the policy's output."""
    feature_names: tuple[str, ...]
    steps_per_second: float
    atari: AtariProtocol | None


def standard_names(family: str, actions: gym.Space[Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the actions and of the features."""
    return _action_names(actions, ACTION_NAMES.get(family, ())), FEATURE_NAMES.get(family, ())


def describe(env: Env) -> EnvDescription:
    """Call it before play, since it may step `env`."""
    spec = env.unwrapped.spec
    family = spec.name if spec else ""
    name = spec.id if spec else type(env.unwrapped).__name__
    if not is_atari(env):
        pace = env.metadata.get("render_fps") or 30
        return EnvDescription(name, *standard_names(family, env.action_space), pace, None)
    atari: Any = env.unwrapped
    protocol = protocol_of(env)
    actions = _action_names(env.action_space, tuple(atari.get_action_meanings()))
    return EnvDescription(name, actions, (), 60 / float(np.mean(protocol.frame_skip)), protocol)


def _action_names(space: gym.Space[Any], known: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(space, gym.spaces.MultiDiscrete):
        sizes = space.nvec.ravel()
        return tuple(f"action {a} = {n}" for a, size in enumerate(sizes) for n in range(size))
    count = gym.spaces.flatdim(space)
    return known if len(known) == count else tuple(f"action {a}" for a in range(count))
