"""What an agent file can say about the environment that its network was trained in."""

import json
from typing import Any

import gymnasium as gym

from rlxray.envs.making import Env
from rlxray.errors import InputError


def count_actions(env: Env, job: str) -> int:
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(f"{job} needs Discrete actions, not {env.action_space}.")
    return int(env.action_space.n)


def registered_as(env: Env, bare: bool) -> tuple[str | None, dict[str, Any]]:
    """The id and options that make `env` again; None leaves the environment to the user.

    With `bare`, an environment under wrappers of the user's has no id.
    """
    spec = env.spec
    if spec is None or spec.id not in gym.registry:
        return None, {}
    usual = gym.registry[spec.id]
    if bare and spec.additional_wrappers != usual.additional_wrappers:
        return None, {}
    options = {k: v for k, v in spec.kwargs.items() if v != usual.kwargs.get(k)}
    options.pop("render_mode", None)
    if spec.max_episode_steps != usual.max_episode_steps:
        options["max_episode_steps"] = spec.max_episode_steps
    survives_json = json.loads(json.dumps(options, default=lambda _: None)) == options
    return (spec.id, options) if survives_json else (None, {})
