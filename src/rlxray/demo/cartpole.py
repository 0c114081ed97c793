"""Two CartPole trainings that differ only in their reward: one is healthy, one farms a bonus."""

from pathlib import Path
from typing import Any

import gymnasium as gym

from rlxray.progress import Progress
from rlxray.runs.opening import open_run
from rlxray.runs.run import Run
from rlxray.training.ppo import PpoSettings, train_ppo

SETTINGS = PpoSettings(total_steps=100_000)


class SpeedBonus(gym.Wrapper[Any, Any, Any, Any]):
    """Pays for moving fast, far from the centre. Racing off the track earns the most."""

    def step(self, action: Any) -> Any:
        state, reward, *rest = self.env.step(action)
        return state, float(reward) + 2 * abs(state[0]) * state[1] ** 2, *rest


def _plain() -> gym.Env[Any, Any]:
    return gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))


def cartpole_study(folder: Path, progress: Progress) -> list[Run]:
    studies = {
        "CartPole with a bonus": (lambda: SpeedBonus(_plain()), "task + speed bonus"),
        "CartPole, healthy": (_plain, "task"),
    }
    for name, (make_env, reward) in studies.items():
        train_ppo(make_env, folder / name, SETTINGS, progress, {"reward": reward})
    return [open_run(folder / name) for name in studies]
