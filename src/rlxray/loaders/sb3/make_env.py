"""Rebuilding the environment that an SB3 agent was trained in, wrappers and all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from rlxray._internal.errors import InputError
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.envs.atari import frames_per_step
from rlxray.envs.capture import spec_of
from rlxray.envs.frame_stack import FrameStack
from rlxray.envs.make import Env, MakeEnv, open_env
from rlxray.envs.rebuild import PASS_IT, rebuilt, wrapped
from rlxray.envs.retired import successor_of
from rlxray.envs.spec import ATARI_WRAPPERS, EnvSpec, WrapperSpec, atari_wrappers, is_atari
from rlxray.envs.wrappers import ZeroBasedActions, zero_based
from rlxray.loaders.sb3.policy_adapters import parts_of_space


def spec_to_play(
    trained: EnvSpec, env_id: str | None, observations: gym.Space[Any]
) -> tuple[EnvSpec, tuple[str, ...]]:
    """The training environment, or `env_id` under the same wrappers; and what had to be assumed."""
    spec = trained
    if env_id not in (None, trained.id):
        spec = replace(trained, id=env_id, options={})
    if not spec.is_atari:
        return spec, ()
    if trained.is_atari and trained.wrappers is not None:
        # Another version of the game must not skip more frames, or fewer, than the agent saw.
        return replace(spec, options={**spec.options, "frameskip": _game_skip(trained)}), ()
    size = _atari_size(observations)
    if size is None or set(spec.wrapper_names) & set(ATARI_WRAPPERS):
        return spec, ()
    if env_id is None and _game_skip(spec) != 1:
        return replace(spec, wrappers=None), ()
    usual = replace(
        spec,
        options={**spec.options, "frameskip": 1},
        wrappers=(*atari_wrappers(screen_size=size), *(spec.wrappers or ())),
    )
    return usual, (
        "Nothing records this agent's wrappers, so SB3's AtariWrapper is assumed, with 4 frames to "
        "a step. If it was trained otherwise, pass its environment as --env file.py:function.",
    )


def _game_skip(spec: EnvSpec) -> Any:
    """The frames that the game itself skips, below any wrapper."""
    successor = successor_of(spec.id or "")
    registered = gym.registry.get(successor.env_id if successor else spec.id or "")
    usual = getattr(registered, "kwargs", {}) | dict(successor.options if successor else {})
    return (usual | dict(spec.options)).get("frameskip", 4)


def _atari_size(observations: gym.Space[Any]) -> int | None:
    """The side of the square frames that the policy takes, if it takes such."""
    shape = observations.shape or ()
    return shape[1] if len(shape) == 3 and shape[1] in (shape[0], shape[2]) else None


@dataclass(frozen=True)
class TrainingEnvFactory:
    """Makes an environment whose spaces are the policy's."""

    spec: EnvSpec
    make_own: MakeEnv | None
    """The user's, in place of `spec.id`. It is wrapped only if it does not fit as it is."""
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    statistics: Mapping[str, NormaliserStatistics]

    def __call__(self) -> Env:
        env = self._completed(open_env(self.make_own)) if self.make_own else self._as_trained()
        if zero_based(env.action_space) != env.action_space:
            env = ZeroBasedActions(env)
        if not self._takes(env.observation_space) or not _alike(
            env.action_space, self.action_space
        ):
            raise InputError(
                f"The agent sees {_brief(self.observation_space)} and acts in "
                f"{_brief(self.action_space)}, but the environment has "
                f"{_brief(env.observation_space)} "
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

    def _as_trained(self) -> Env:
        spec = self.spec
        if spec.is_atari and spec.wrappers is None and _atari_size(self.observation_space):
            raise InputError(
                f"{spec.id} skips frames itself, and nothing records whether AtariWrapper skipped "
                "more in training, so the agent may have seen every 4th frame or every 16th. For "
                f"every 4th, pass --env {spec.id}. Otherwise pass its environment as "
                "--env file.py:function."
            )
        if "NormalizeObservation" in spec.wrapper_names:
            raise InputError(
                "The agent was trained with the wrapper NormalizeObservation, whose statistics "
                f"SB3 does not save. {PASS_IT}"
            )
        return rebuilt(spec, self._stacked)

    def _completed(self, env: Env) -> Env:
        """The user's environment, with those of the recorded wrappers that it lacks."""
        if self._takes(env.observation_space):
            return env
        present = spec_of(env).wrapper_names
        missing = [each for each in self.spec.wrappers or () if each.name not in present]
        others = [each for each in missing if each.name not in ATARI_WRAPPERS]
        size = _atari_size(self.observation_space)
        if size and is_atari(env) and env.observation_space == env.unwrapped.observation_space:
            missing = missing if missing != others else [*atari_wrappers(screen_size=size), *others]
            return wrapped(env, self._at_trained_skip(missing, frames_per_step(env)), self._stacked)
        return wrapped(env, others if is_atari(env) else missing, self._stacked)

    def _at_trained_skip(self, wrappers: list[WrapperSpec], own: Any) -> list[WrapperSpec]:
        """`own` frames pass in one step of the user's environment already."""
        recorded = self.spec.is_atari and self.spec.wrappers is not None
        below = _game_skip(self.spec) if recorded else 1
        total = np.mean(below) * (EnvSpec(wrappers=tuple(wrappers)).action_repeat or 1)
        if own == below:
            return wrappers
        if np.mean(own) != total:
            raise InputError(
                f"The agent saw {total:g} frames to a step, but the environment skips {own} "
                f"itself. Make it with frameskip={below}. {PASS_IT}"
            )
        return [each for each in wrappers if each.name != "MaxAndSkipEnv"]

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
        recorded = self.spec.options_of("VecFrameStack")
        if count < 2 or not (count == recorded.get("n_stack") or same_bounds):
            return env
        axes, blanks = {}, {}
        for key, space in have.items():
            order, known = recorded.get("channels_order"), self.statistics.get(key)
            axes[key] = StackedObservations.compute_stacking(count, space, order)[3]
            # An empty slot is zero. If frames are normalised first, that is the mean in our units.
            inside = known and known.mean.shape == space.shape
            blanks[key] = known.mean if known and inside else np.zeros(space.shape, space.dtype)
        return FrameStack(env, count, axes, blanks)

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
