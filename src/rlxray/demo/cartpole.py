"""A CartPole training that learns the task, and then farms a bonus instead."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from rlxray._internal.progress import Progress
from rlxray.runs.open_run import open_run
from rlxray.runs.run import Run
from rlxray.training.ppo import PpoSettings, train_ppo

SETTINGS = PpoSettings(total_steps=60_000)


class SwingBonus(gym.Wrapper[Any, Any, Any, Any]):
    """Pays for swinging the pole fast, phased in once the task is learned. A fall is fastest."""

    steps = 0

    def step(self, action: Any) -> Any:
        state, reward, *rest = self.env.step(action)
        self.steps += SETTINGS.n_envs
        weight = 6 * min(1, max(0, self.steps - 15_000) / 24_000)
        return state, float(reward) + weight * state[3] ** 4, *rest


def _with_bonus() -> gym.Env[Any, Any]:
    return SwingBonus(gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1")))


def bonus_run(folder: Path, progress: Progress) -> Run:
    place = folder / "CartPole with a bonus"
    train_ppo(_with_bonus, place, SETTINGS, progress, {"reward": "task + swing bonus"})
    return open_run(place)
