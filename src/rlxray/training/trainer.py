"""What every trainer works with: its environments, its network and updates, and its record."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from rlxray._internal.progress import Progress
from rlxray._internal.trees import Array, Tree
from rlxray.agents.agent import Agent
from rlxray.recording.recorder import Recorder
from rlxray.training.cuda_graphs import as_tensor
from rlxray.training.settings import Settings
from rlxray.training.updates import Loss, LossFunction, OverlappedUpdates
from rlxray.training.vector_env import StepResult, TrainingEnvs

SAVE_SECONDS = 20.0
LOG_EVERY = 500
RECENT_EPISODES = 200
FEWEST_EPISODES, TRIAL_STEPS = 20, 20_000
"""Where episodes are long, a trial of the weights ends after this many of each."""


class Trainer:
    def __init__(
        self,
        agent: Agent,
        updates: OverlappedUpdates,
        envs: TrainingEnvs,
        recorder: Recorder,
        settings: Settings,
        step: int,
        save: Callable[[int], None],
        progress: Progress,
    ) -> None:
        self.agent, self.envs, self._recorder, self.step = agent, envs, recorder, step
        self.network: Any = agent.module
        self.device = agent.device
        self.rng = np.random.default_rng([settings.seed, step])
        self.solved = False
        self._trial: tuple[int, int] | None = None
        """The step and the episode at which the weights were stopped, to be judged."""
        self._updates, self._settings = updates, settings
        self._save, self._progress = save, progress
        self._next_save, self._next_log = time.monotonic() + SAVE_SECONDS, step

    @property
    def recent_return(self) -> float | None:
        recent = self.envs.returns[-RECENT_EPISODES:]
        return sum(recent) / len(recent) if recent else None

    def should_continue(self, may_stop: bool = True) -> bool:
        """False once the steps are used up or the task is solved. It also saves, now and then."""
        total, goal = self._settings.total_steps, self._settings.stop_at
        self._progress("Training", min(self.step, total), total)
        if time.monotonic() >= self._next_save:
            self._save(self.step)
            self._next_save = time.monotonic() + SAVE_SECONDS
        if may_stop and goal is not None:
            self._judge(goal)
        return self.step < total and not self.solved

    @property
    def learning(self) -> bool:
        return self._trial is None

    def _judge(self, goal: float) -> None:
        """A policy changes with every update, so the weights must pass while they stand still."""
        returns = self.envs.returns
        if self._trial:
            step, first = self._trial
            played = len(returns) - first
            if played >= (FEWEST_EPISODES if self.step > step + TRIAL_STEPS else RECENT_EPISODES):
                self.solved, self._trial = bool(np.mean(returns[first:]) >= goal), None
        elif len(returns) >= RECENT_EPISODES and (self.recent_return or 0) >= goal:
            self._updates.finish()
            self._trial = self.step, len(returns)

    def frames(self) -> Tensor:
        """What the environments show now, as bytes on the device."""
        return as_tensor(self.envs.frames, self.device)

    def play(self, actions: Array) -> StepResult:
        self.step += len(actions)
        return self.envs.step(actions)

    def learn(
        self,
        loss: LossFunction,
        frames: Tensor,
        *inputs: Tree,
        afterwards: Callable[[Loss], None] | None = None,
    ) -> None:
        """Apply the last update, and begin one on `loss(frames, *inputs)`, for the next call."""
        last = self._updates.finish()
        due = last and self.step >= self._next_log
        self._recorder.log(last.metrics if last and due else None, batch=frames)
        if due:
            self._next_log = self.step + max(LOG_EVERY, self.step // 2000)
        self._updates.begin(loss, (frames, *inputs), afterwards)
