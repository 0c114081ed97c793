"""Two CartPole trainings that differ only in their reward: one is healthy, one farms a bonus."""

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


def _plain() -> gym.Env[Any, Any]:
    return gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))


def cartpole_study(folder: Path, progress: Progress) -> list[Run]:
    studies = {
        "CartPole with a bonus": (lambda: SwingBonus(_plain()), "task + swing bonus"),
        "CartPole, healthy": (_plain, "task"),
    }
    for name, (make_env, reward) in studies.items():
        train_ppo(make_env, folder / name, SETTINGS, progress, {"reward": reward})
    return [open_run(folder / name) for name in studies]
