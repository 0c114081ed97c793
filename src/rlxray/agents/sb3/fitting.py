"""Rebuilding the environment that an SB3 agent was trained in, wrappers and all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.atari_wrappers import AtariWrapper

from rlxray.agents.normalising import Statistics
from rlxray.agents.sb3.views import parts_of_space
from rlxray.agents.sb3.wrappers import FrameStack, RewardMeter, WholeGames
from rlxray.envs.describing import frames_per_step, is_atari
from rlxray.envs.making import Env, MakeEnv, make_registered, open_env
from rlxray.errors import InputError

Wrappers = Sequence[tuple[str, Mapping[str, Any]]]
"""Class names, without their modules, and their options; innermost first."""

_WITHOUT_EFFECT = {
    *("Monitor", "RecordEpisodeStatistics", "RecordVideo", "ClipAction", "NormalizeReward"),
    # Parts of AtariWrapper.
    *("NoopResetEnv", "MaxAndSkipEnv", "EpisodicLifeEnv", "FireResetEnv", "WarpFrame"),
    *("ClipRewardEnv", "StickyActionEnv"),
}
_ATARI_LIMITS = {"noop_max": 1000, "frame_skip": 100, "action_repeat_probability": 1}


@dataclass(frozen=True)
class Origin:
    """What is known of the training environment."""

    env_id: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    wrappers: Wrappers = ()
    frame_stack: int | None = None


@dataclass(frozen=True)
class FittedEnv:
    """Makes an environment whose spaces are the policy's."""

    origin: Origin
    make_own: MakeEnv | None
    """The user's, in place of `origin.env_id`. It is wrapped only if it does not fit as it is."""
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    statistics: Mapping[str, Statistics]

    def __call__(self) -> Env:
        env = open_env(self.make_own) if self.make_own else self._registered()
        given = env.observation_space
        if not (self.make_own and self._takes(given)):
            env = self._wrapped(env)
        if not self._takes(env.observation_space) or not _alike(
            env.action_space, self.action_space
        ):
            raise InputError(
                f"The agent sees {_brief(self.observation_space)} and acts in "
                f"{_brief(self.action_space)}, but the environment has "
                f"{_brief(given)} "
                f"and {_brief(env.action_space)}. Pass the one that it was trained in, with its "
                "wrappers, as --env file.py:function."
            )
        have, want = env.action_space, self.action_space
        if (
            isinstance(have, spaces.Box)
            and isinstance(want, spaces.Box)
            and not np.allclose([have.low, have.high], [want.low, want.high])
        ):
            raise InputError(
                f"The agent acts in {want}, but the environment takes {have}. Pass it with its "
                "wrappers, such as RescaleAction, as --env file.py:function."
            )
        return env

    def _registered(self) -> Env:
        assert self.origin.env_id is not None
        options = dict(self.origin.options)
        spec = gym.registry.get(self.origin.env_id)
        if spec and "game" in spec.kwargs and self._atari_size():
            # AtariWrapper skips and pools frames itself. The game must not skip them as well.
            options["frameskip"] = 1
        return make_registered(self.origin.env_id, options)

    def _wrapped(self, env: Env) -> Env:
        atari: Mapping[str, Any] = {}
        for name, options in self.origin.wrappers:
            if name == "AtariWrapper":
                atari = options
            elif name == "TimeFeatureWrapper":
                from sb3_contrib.common.wrappers import TimeFeatureWrapper

                env = TimeFeatureWrapper(env, **options)
            elif name == "FlattenObservation":
                env = gym.wrappers.FlattenObservation(env)
            elif name not in _WITHOUT_EFFECT and not self.make_own:
                raise InputError(
                    f"The agent was trained with the wrapper {name}, which rlxray cannot rebuild "
                    "without running its code. Pass the wrapped "
                    "environment as --env file.py:function."
                )
        size = self._atari_size()
        if not (size and is_atari(env) and len(env.observation_space.shape or ()) == 3):
            return self._stacked(env)
        if env.observation_space != env.unwrapped.observation_space:
            return self._stacked(env)
        options = {
            key: min(atari[key], most) for key, most in _ATARI_LIMITS.items() if key in atari
        }
        if frames_per_step(env) != 1:
            options["frame_skip"] = 1
        meter = RewardMeter(env)
        lives = bool(atari.get("terminal_on_life_loss", True))
        env = AtariWrapper(meter, screen_size=size, terminal_on_life_loss=lives, **options)
        return WholeGames(self._stacked(env), meter)

    def _atari_size(self) -> int | None:
        """The side of the square frames that the policy takes, if it takes such."""
        shape = self.observation_space.shape or ()
        return shape[1] if len(shape) == 3 and shape[1] in (shape[0], shape[2]) else None

    def _stacked(self, env: Env) -> Env:
        have, want = parts_of_space(env.observation_space), parts_of_space(self.observation_space)
        if have.keys() != want.keys() or not all(isinstance(s, spaces.Box) for s in have.values()):
            return env
        key = next(iter(want))
        count = spaces.flatdim(want[key]) // spaces.flatdim(have[key])
        # Without a record of stacking, a multiple of the size alone could be chance.
        same_bounds = all(
            isinstance(want[k], spaces.Box) and set(want[k].high.flat) == set(have[k].high.flat)
            for k in want
        )
        if count < 2 or not (count == self.origin.frame_stack or same_bounds):
            return env
        return FrameStack(env, count, self.statistics)

    def _takes(self, space: gym.Space[Any]) -> bool:
        have, want = parts_of_space(space), parts_of_space(self.observation_space)
        return have.keys() == want.keys() and all(_alike(have[key], want[key]) for key in want)


def _alike(have: Any, want: Any) -> bool:
    if isinstance(want, spaces.Box) and isinstance(have, spaces.Box):
        channels_first = (have.shape[2], *have.shape[:2]) if len(have.shape) == 3 else None
        return want.shape in (have.shape, channels_first)
    return type(have) is type(want) and spaces.flatdim(have) == spaces.flatdim(want)


def _brief(space: gym.Space[Any]) -> str:
    return ", ".join(
        (f"{key}: " if key else "")
        + (f"Box{part.shape}" if isinstance(part, spaces.Box) else str(part))
        for key, part in parts_of_space(space).items()
    )
