"""What a report says about an environment."""

from dataclasses import dataclass
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

from rlxray.envs.capturing import spec_of
from rlxray.envs.making import Env
from rlxray.envs.names import ACTION_NAMES, FEATURE_NAMES


@dataclass(frozen=True)
class Setting:
    name: str
    action_names: tuple[str, ...]
    """One for each entry of the policy's output."""
    feature_names: tuple[str, ...]
    steps_per_second: float
    protocol: str | None
    """For Atari, the frame skip, sticky actions and life handling in force."""


def is_atari(env: Env) -> bool:
    return isinstance(env.unwrapped, ale_py.AtariEnv)


def emulator_frames(env: Env) -> int:
    return env.unwrapped.ale.getEpisodeFrameNumber()  # type: ignore[attr-defined]


def frames_per_step(env: Env) -> int | tuple[int, int]:
    """Atari frames in one step of `env`, measured so that any wrapper counts. Resets `env`."""
    env.reset(seed=0)
    counts = [emulator_frames(env)]
    for _ in range(24):
        env.step(np.zeros(env.action_space.shape or (), env.action_space.dtype)[()])
        counts.append(emulator_frames(env))
    skips = np.diff(counts)
    # A restart after a lost life takes several steps at once.
    skips = skips[(skips > 0) & (skips <= 2 * np.median(skips))]
    low, high = int(skips.min()), int(skips.max())
    return low if low == high else (low, high)


def standard_names(family: str, actions: gym.Space[Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Of the actions and of the features."""
    return _action_names(actions, ACTION_NAMES.get(family, ())), FEATURE_NAMES.get(family, ())


def describe(env: Env) -> Setting:
    """Call it before play, since it may step `env`."""
    spec = env.unwrapped.spec
    family = spec.name if spec else ""
    name = spec.id if spec else type(env.unwrapped).__name__
    if not is_atari(env):
        pace = env.metadata.get("render_fps") or 30
        return Setting(name, *standard_names(family, env.action_space), pace, None)
    atari: Any = env.unwrapped
    skip = frames_per_step(env)
    spec_options = spec_of(env).options_of
    chances = (
        atari.ale.getFloat("repeat_action_probability"),
        spec_options("StickyActionEnv").get("action_repeat_probability"),
        spec_options("StickyAction").get("repeat_action_probability"),
    )
    sticky = " and ".join(f"{chance:g}" for chance in chances if chance)
    protocol = (
        f"frame skip {skip if isinstance(skip, int) else f'{skip[0]} to {skip[1]}'}, "
        + (f"sticky actions {sticky}, " if sticky else "no sticky actions, ")
        + ("a lost life ends the episode" if _ends_on_life_loss(env) else "all lives are played")
    )
    actions = _action_names(env.action_space, tuple(atari.get_action_meanings()))
    return Setting(name, actions, (), 60 / float(np.mean(skip)), protocol)


def _ends_on_life_loss(env: Env) -> bool:
    if env.has_wrapper_attr("plays_all_lives"):
        return False
    # The marks of SB3's and CleanRL's EpisodicLifeEnv, and of Gymnasium's AtariPreprocessing.
    if env.has_wrapper_attr("was_real_done"):
        return True
    flag = "terminal_on_life_loss"
    return env.has_wrapper_attr(flag) and bool(env.get_wrapper_attr(flag))


def _action_names(space: gym.Space[Any], known: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(space, gym.spaces.MultiDiscrete):
        sizes = space.nvec.ravel()
        return tuple(f"action {a} = {n}" for a, size in enumerate(sizes) for n in range(size))
    count = gym.spaces.flatdim(space)
    return known if len(known) == count else tuple(f"action {a}" for a in range(count))
