"""What an agent file can say about the environment that its network was trained in."""

from dataclasses import replace

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray.envs.atari import frames_per_step
from rlxray.envs.capture import spec_of
from rlxray.envs.make import Env
from rlxray.envs.rebuild import can_rebuild
from rlxray.envs.spec import CHANGED_REWARD, EnvSpec, WrapperSpec, is_atari

_VIEWS = ("FrameStack", "GreyScreens", "TimeFeatureWrapper", "WarpFrame", CHANGED_REWARD)


def count_actions(env: Env, job: str) -> int:
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(f"{job} needs Discrete actions, not {env.action_space}.")
    return int(env.action_space.n)


def bare_spec(env: Env) -> EnvSpec:
    """Without an id, which leaves the environment to the user, if it has wrappers of theirs."""
    spec, made = spec_of(env), env.spec
    usual = gym.registry.get(spec.id or "")
    if not (made and usual and made.additional_wrappers == usual.additional_wrappers):
        return EnvSpec()
    plain = all(
        isinstance(value, str | int | float | list | dict | None) for value in spec.options.values()
    )
    return spec if plain else EnvSpec()


def student_spec(env: Env) -> tuple[EnvSpec, int]:
    """The teacher's environment without its view, and the repeat that keeps the teacher's pace."""
    spec = spec_of(env)
    if spec.id not in gym.registry or EnvSpec.from_json(spec.as_json()).unsaved_options:
        return EnvSpec(), 1
    wrappers = spec.wrappers or ()
    if is_atari(env):
        repeat = round(np.mean(frames_per_step(env)) / np.mean(frames_per_step(env.unwrapped)))
        return replace(spec, wrappers=tuple(w for w in wrappers if "Sticky" in w.name)), repeat
    kept = tuple(wrapper for wrapper in wrappers if not _only_shows(wrapper))
    return replace(spec, wrappers=kept) if all(map(can_rebuild, kept)) else EnvSpec(), 1


def _only_shows(wrapper: WrapperSpec) -> bool:
    name = wrapper.name
    ours = "Observation" in name and not name.startswith("MaxAndSkip") and "." not in name
    return ours or name in _VIEWS or bool(wrapper.options.get("observations_only"))
