"""Saying which environments would fit an agent that has none."""

from contextlib import closing, suppress
from math import prod
from typing import Any

import gymnasium as gym

from rlxray._internal.errors import InputError
from rlxray.envs.make import make_registered
from rlxray.envs.names import FEATURE_NAMES

Spaces = tuple[gym.Space[Any], gym.Space[Any]]
ATARI_SIDE, MOST_ATARI_ACTIONS = 84, 18


def no_environment(spaces: Spaces | None) -> InputError:
    said = ["This agent has no environment to play in."]
    if spaces:
        said.append(
            f"It takes observations in {_short(spaces[0])}, and acts in {_short(spaces[1])}."
        )
        fitting = fitting_ids(spaces)
        said.append(
            f"These would fit: {', '.join(fitting)}."
            if fitting
            else "None of Gymnasium's own fits that."
        )
    return InputError(
        f"{' '.join(said)} Pass --env ID or --env file.py:function; in Python, env= to "
        "`load_agent` or make_env= to `wrap`. Without a simulator, give `explain` logged "
        "observations with --observations FILE."
    )


def fitting_ids(spaces: Spaces) -> list[str]:
    """The newest version of each of Gymnasium's tasks whose spaces have these shapes."""
    observations, actions = spaces
    width = prod(observations.shape or ())
    found = []
    for env_id in {s.name: s.id for s in gym.registry.values() if s.namespace is None}.values():
        # Only a task with as many features is worth making.
        if len(FEATURE_NAMES.get(gym.registry[env_id].name, ())) == width:
            with suppress(InputError), closing(make_registered(env_id, {})) as env:
                own = env.observation_space, env.action_space
                found += [env_id] * (list(map(_short, own)) == list(map(_short, spaces)))
    discrete = isinstance(actions, gym.spaces.Discrete) and actions.n <= MOST_ATARI_ACTIONS
    if discrete and (observations.shape or ()).count(ATARI_SIDE) == 2:
        found.append(f"any Atari game with {gym.spaces.flatdim(actions)} actions")
    return found


def _short(space: gym.Space[Any]) -> str:
    """Without bounds, which change between versions."""
    return (
        f"a Box of shape {space.shape}" if isinstance(space, gym.spaces.Box) else str(space)[:200]
    )
