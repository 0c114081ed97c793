"""From what a user or a file calls an environment to the environment itself."""

import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ale_py
import gymnasium as gym

from rlxray._internal.errors import InputError, blaming, did_you_mean
from rlxray._internal.user_code import find_function, names_code
from rlxray.envs.retired import RETIRED, successor_of

Env = gym.Env[Any, Any]
MakeEnv = Callable[[], Env]

gym.register_envs(ale_py)


def env_maker(env: str | MakeEnv, options: Mapping[str, Any] | None = None) -> MakeEnv:
    """For what the user typed: a Gymnasium id, `file.py:function`, or a function."""
    if callable(env):
        return env
    if not isinstance(env, str):
        raise InputError(
            f"Expected an environment id or a function that makes one, not {type(env).__name__}. "
            'Pass, for example, lambda: gym.make("CartPole-v1", render_mode="rgb_array").'
        )
    return find_function(env) if names_code(env) else partial(make_registered, env, options or {})


def make_registered(env_id: str, options: Mapping[str, Any]) -> Env:
    """Safe for ids read from files: Gymnasium would import the module of a `module:Env` id."""
    if successor := successor_of(env_id):
        env_id, options = successor.env_id, {**successor.options, **options}
    if env_id not in gym.registry:
        raise InputError(
            f"Gymnasium has no environment {env_id!r}.{did_you_mean(env_id, gym.registry)} "
            "For one of your own, or from a package such as gymnasium-robotics, import it "
            "in a function that makes it, and give file.py:function in place of the id."
        )
    spec = gym.registry[env_id]
    remedy = (
        'Box2D and MuJoCo games need an extra: pip install ".[box2d]" or ".[mujoco]" in a clone. '
        "Or give file.py:function in place of the id."
    )
    with blaming(f"Could not make {env_id}", remedy), warnings.catch_warnings():
        # An agent needs the version that it was trained on, however old.
        warnings.filterwarnings("ignore", message=".*is out of date")
        maker: Any = spec.entry_point
        maker = gym.envs.registration.load_env_creator(maker) if isinstance(maker, str) else maker
        draws = "rgb_array" in getattr(maker, "metadata", {}).get("render_modes", ())
        filming = {"render_mode": "rgb_array"} if draws else {}
        return gym.make(env_id, **{"disable_env_checker": True, **options, **filming})


def open_env(make_env: MakeEnv | None) -> Env:
    if make_env is None:
        raise InputError(
            "This agent has no environment to play in. "
            "Pass --env ID or --env file.py:function; in Python, env= to `load_agent` "
            "or make_env= to `wrap`."
        )
    with blaming("Making the environment failed", "Check the function that makes it."):
        env = make_env()
    if hasattr(env, "possible_agents"):
        raise InputError(
            "This is a multi-agent environment, and rlxray follows one agent. Wrap it so that the "
            "policy moves the others, as examples/pettingzoo_policy.py does."
        )
    if not isinstance(env, gym.Env):
        raise InputError(
            f"The environment function returned {type(env).__name__}. "
            "It must return one Gymnasium environment, not a vector of them."
        )
    return env


def id_in_name(name: str) -> str | None:
    """The longest known environment id within a name such as "ppo-ALE-Pong-v5_1"."""
    found = [
        env_id
        for env_id in (*gym.registry, *RETIRED)
        if (spelled := env_id.replace("/", "-").lower()) in name.lower()
        and re.search(rf"(?<![a-z0-9]){re.escape(spelled)}(?![0-9])", name.lower())
    ]
    return max(found, key=len, default=None)
