"""Watching a Gymnasium environment, or a vector of them in any autoreset mode."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlxray._internal.trees import Array, map_leaves
from rlxray.envs.step_info import EMULATOR_FRAME
from rlxray.recording.fault_guard import FaultGuard
from rlxray.recording.info_sums import InfoSums
from rlxray.recording.run_recording import RunRecording


def _copied(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    return map_leaves(
        lambda x: np.array(x.numpy(force=True) if isinstance(x, torch.Tensor) else x), value
    )


class Watched(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], guard: FaultGuard) -> None:
        super().__init__(env)
        self._guard = guard
        self._last: Any = None
        self._ended = False

    def reset(self, **options: Any) -> Any:
        result = self.env.reset(**options)
        self._guard.run(self._after_reset, result[0])
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._guard.run(self._after_step, action, *result)
        return result

    def _after_reset(self, session: RunRecording, observation: Any) -> None:
        self._last = map_leaves(lambda leaf: leaf[None], _copied(observation))
        if not self._ended:
            session.restarted([0])

    def _after_step(
        self, session: RunRecording, action: Any, observation: Any, reward: Any, *rest: Any
    ) -> None:
        terminated, truncated, info = rest
        after = map_leaves(lambda leaf: leaf[None], _copied(observation))
        self._ended = bool(terminated or truncated)
        if session.lost_lives:
            session.settle_lives(lambda _: info)
        if info:
            session.info_sums.add_each([info])
        endings = [session.ending(0, terminated, truncated, info)] if self._ended else []
        before = after if self._last is None else self._last
        session.stepped(
            before, _copied(action)[None], np.array([float(reward)]), after, endings or ()
        )
        self._last = after


class WatchedVector(gym.vector.VectorWrapper):
    """The autoreset mode is read from each step: some environments share one `metadata` dict."""

    def __init__(self, env: Any, guard: FaultGuard, ale_vector: bool) -> None:
        super().__init__(env)
        self._guard, self._ale_vector = guard, ale_vector
        self._frames = np.zeros(env.num_envs, int)
        """Of each game of an `AtariVectorEnv`, at the last step."""
        self._last: Any = None
        self._ended = np.zeros(env.num_envs, bool)
        """Over, and not yet reset. In next-step mode, the next step only resets these."""

    def reset(self, **options: Any) -> Any:
        # Read first, since Gymnasium removes it from the options.
        mask = (options.get("options") or {}).get("reset_mask")
        result = self.env.reset(**options)
        self._guard.run(self._after_reset, result[0], mask)
        return result

    def step(self, actions: Any) -> Any:
        result = self.env.step(actions)
        self._guard.run(self._after_step, actions, *result)
        return result

    def _after_reset(self, session: RunRecording, observations: Any, mask: Any) -> None:
        reset = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
        if (reset & ~self._ended).any():
            session.restarted(np.flatnonzero(reset & ~self._ended))
        self._last, self._ended = _copied(observations), self._ended & ~reset
        self._frames = self._frames * ~reset

    def _after_step(self, session: RunRecording, actions: Any, *result: Any) -> None:
        after, rewards, terminated, truncated = map(_copied, result[:4])
        info, idle = result[4], self._ended if True in self._ended.tolist() else None
        if session.lost_lives:
            session.settle_lives(partial(_info_of, info))
        frames = self._frames
        if self._ale_vector:
            self._frames = _frames_in(info)
            # With `life_loss_info`, it reports a lost life as an ending, and simply plays on.
            idle = None if idle is None else idle & (self._frames < frames)
        if info:
            _add_info(session.info_sums, info, idle)
        self._ended, endings = terminated | truncated, []
        if True in self._ended.tolist():
            for env in np.flatnonzero(self._ended).tolist():
                own = _info_of(info, env)
                self._ended[env] = "final_obs" not in own
                own |= own.pop("final_info", {})
                endings.append(
                    session.ending(env, terminated[env], truncated[env], own, frames[env])
                )
        before = after if self._last is None else self._last
        session.stepped(before, _copied(actions), rewards, after, endings or (), idle)
        self._last = after


def _add_info(sums: InfoSums, info: Any, idle: Array | None) -> None:
    """The `info` of a reset is no step's. In same-step mode, the step's is under `final_info`."""
    if not isinstance(info, Mapping):
        sums.add_each(
            {} if idle is not None and idle[env] else own.get("final_info", own)
            for env, own in enumerate(info)
        )
    elif "final_info" in info:
        ended = _copied(info["_final_info"])
        sums.add_batch(info["final_info"], ended)
        sums.add_batch(info, ~ended)
    else:
        sums.add_batch(info, True if idle is None else ~idle)


def _frames_in(info: Any) -> Array:
    listed = not isinstance(info, Mapping)
    return np.array(
        [own[EMULATOR_FRAME] for own in info] if listed else _copied(info[EMULATOR_FRAME])
    )


def _info_of(info: Any, env: int) -> dict[str, Any]:
    """From a list, or from a dict that says under `_key` which environments have `key`."""
    if not isinstance(info, Mapping):
        return dict(info[env])
    found: dict[str, Any] = {}
    for key, value in info.items():
        if str(key).startswith("_") or not (f"_{key}" not in info or info[f"_{key}"][env]):
            continue
        if isinstance(value, Mapping):
            found[key] = _info_of(value, env)
        elif isinstance(value, np.ndarray | torch.Tensor) and value.ndim and len(value) > env:
            own = value[env]
            found[key] = own.item() if isinstance(own, torch.Tensor) and not own.ndim else own
    return found
