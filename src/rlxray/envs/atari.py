"""How an Atari game is played: its frame skip, sticky actions and lives."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray.envs.capture import layers_of, spec_of
from rlxray.envs.make import Env
from rlxray.envs.spec import is_atari


@dataclass(frozen=True)
class AtariProtocol:
    game: str | None
    frame_skip: int | tuple[int, int]
    """The least and the most, if it varies."""
    sticky_actions: tuple[float, ...]
    """The probability of each layer that repeats actions at random."""
    all_lives: bool
    """False if a lost life ends the episode."""

    def __str__(self) -> str:
        skip = self.frame_skip
        sticky = " and ".join(f"{probability:g}" for probability in self.sticky_actions)
        return (
            f"frame skip {skip if isinstance(skip, int) else f'{skip[0]} to {skip[1]}'}, "
            + (f"sticky actions {sticky}, " if sticky else "no sticky actions, ")
            + ("all lives are played" if self.all_lives else "a lost life ends the episode")
        )


def protocol_of(env: Env) -> AtariProtocol:
    """It resets and steps `env`."""
    atari: Any = env.unwrapped
    options_of = spec_of(env).options_of
    sticky = (
        atari.ale.getFloat("repeat_action_probability"),
        options_of("StickyActionEnv").get("action_repeat_probability"),
        options_of("StickyAction").get("repeat_action_probability"),
    )
    return AtariProtocol(
        game_of(env), frames_per_step(env), tuple(filter(None, sticky)), not _ends_on_life_loss(env)
    )


def vector_protocol(envs: Any) -> tuple[str, bool]:
    """Of an `AtariVectorEnv`, and whether it clips rewards before anything in Python sees them."""
    if envs.spec is None:
        return (
            "unknown: make it with gym.make_vec. "
            "By default it clips rewards, so the return may not be the score"
        ), False
    options = envs.spec.kwargs
    sticky = tuple(filter(None, [options.get("repeat_action_probability")]))
    all_lives, clips = not options.get("episodic_life"), options.get("reward_clipping", True)
    text = str(AtariProtocol(options.get("game"), options.get("frameskip", 4), sticky, all_lives))
    text += "" if all_lives else " and restarts the game"
    advice = (
        ", rewards clipped. For the true score, pass reward_clipping=False and clip in a wrapper"
    )
    return text + advice * clips, clips


def game_of(env: Env) -> str | None:
    """Such as "pong". None off Atari."""
    spec = env.unwrapped.spec
    return spec.kwargs.get("game") if spec and is_atari(env) else None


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


def _ends_on_life_loss(env: Env) -> bool:
    if any(isinstance(layer, WholeGames) for layer in layers_of(env)):
        return False
    # The marks of SB3's and CleanRL's EpisodicLifeEnv, and of Gymnasium's AtariPreprocessing.
    if env.has_wrapper_attr("was_real_done"):
        return True
    flag = "terminal_on_life_loss"
    return env.has_wrapper_attr(flag) and bool(env.get_wrapper_attr(flag))


class RewardMeter(gym.Wrapper[Any, Any, Any, Any]):
    """Counts the game's own points, below the wrappers that clip them or drop them in a reset."""

    points, over = 0.0, True

    def reset(self, **options: Any) -> Any:
        self.points, self.over = 0.0, False
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.points += float(result[1])
        self.over = result[2] or result[3]
        return result


class WholeGames(gym.Wrapper[Any, Any, Any, Any]):
    """Restarts after a lost life as training did, pressing FIRE, but scores whole games."""

    def __init__(self, env: Env, meter: RewardMeter) -> None:
        super().__init__(env)
        self._meter, self._paid = meter, 0.0

    def reset(self, **options: Any) -> Any:
        # Otherwise a reset in mid-game would only move on to the next life.
        self.env.set_wrapper_attr("was_real_done", True)
        self._paid = 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, _, terminated, truncated, info = self.env.step(action)
        points = self._meter.points
        if terminated and not self._meter.over:
            frame = emulator_frames(self)
            observation, _ = self.env.reset()
            # The game can end during the restart, which then begins a new one.
            terminated = emulator_frames(self) < frame
        reward, self._paid = points - self._paid, points
        return observation, reward, terminated, truncated, info
