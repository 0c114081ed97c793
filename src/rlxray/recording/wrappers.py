"""Watching a Gymnasium environment, or a vector of them in any autoreset mode."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlxray.recording.guard import Guard
from rlxray.recording.session import Session
from rlxray.trees import map_leaves


def _copied(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    return map_leaves(
        lambda x: np.array(x.numpy(force=True) if isinstance(x, torch.Tensor) else x), value
    )


def _goes_on(info: Mapping[str, Any], atari: bool) -> bool:
    return atari and info.get("lives", 0) > 0


class Watched(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], guard: Guard, atari: bool) -> None:
        super().__init__(env)
        self._guard, self._atari = guard, atari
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

    def _after_reset(self, session: Session, observation: Any) -> None:
        self._last = map_leaves(lambda leaf: leaf[None], _copied(observation))
        if not self._ended:
            session.restarted([0])

    def _after_step(
        self, session: Session, action: Any, observation: Any, reward: Any, *rest: Any
    ) -> None:
        terminated, truncated, info = rest
        after = map_leaves(lambda leaf: leaf[None], _copied(observation))
        self._ended = bool(terminated or truncated)
        goes_on = _goes_on(info, self._atari)
        endings = [session.ending(0, terminated, truncated, info, goes_on)] if self._ended else []
        before = after if self._last is None else self._last
        session.stepped(
            before, _copied(action)[None], np.array([float(reward)]), after, endings or ()
        )
        self._last = after


class WatchedVector(gym.vector.VectorWrapper):
    """The autoreset mode is read from each step: some environments share one `metadata` dict."""

    def __init__(self, env: Any, guard: Guard, atari: bool) -> None:
        super().__init__(env)
        self._guard, self._atari = guard, atari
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

    def _after_reset(self, session: Session, observations: Any, mask: Any) -> None:
        reset = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
        if (reset & ~self._ended).any():
            session.restarted(np.flatnonzero(reset & ~self._ended))
        self._last, self._ended = _copied(observations), self._ended & ~reset

    def _after_step(self, session: Session, actions: Any, *result: Any) -> None:
        after, rewards, terminated, truncated = map(_copied, result[:4])
        info, idle = result[4], self._ended if True in self._ended.tolist() else None
        self._ended, endings = terminated | truncated, []
        if True in self._ended.tolist():
            for env in np.flatnonzero(self._ended).tolist():
                own = _info_of(info, env)
                own |= own.pop("final_info", {})
                goes_on = _goes_on(own, self._atari)
                endings.append(session.ending(env, terminated[env], truncated[env], own, goes_on))
            if "final_obs" in info:
                self._ended = np.zeros_like(self._ended)
        before = after if self._last is None else self._last
        session.stepped(before, _copied(actions), rewards, after, endings or (), idle)
        self._last = after


def _info_of(info: Mapping[str, Any], env: int) -> dict[str, Any]:
    """Under `_key`, a vector's info says which environments have `key`."""
    return {
        key: _info_of(value, env) if isinstance(value, Mapping) else value[env]
        for key, value in info.items()
        if not key.startswith("_") and isinstance(value, Mapping | np.ndarray)
        if f"_{key}" not in info or info[f"_{key}"][env]
    }
