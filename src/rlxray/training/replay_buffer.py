"""Prioritised n-step replay (Schaul et al., 2016) that keeps each frame once."""

from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array
from rlxray.envs.frame_stack import stack_offsets
from rlxray.training.settings import RainbowSettings
from rlxray.training.vector_env import StepResult

LEAST_ERROR = 1e-4


@dataclass(frozen=True)
class Batch:
    places: Array
    states: Array
    actions: Array
    rewards: Array
    """Σ γᵏ r over up to n steps."""
    discounts: Array
    """Of the value of `reached`: γᵏ, or 0 after a terminal step."""
    reached: Array
    weights: Array
    """Undo the bias of prioritised sampling. The largest in a batch is 1."""


class ReplayBuffer:
    """A ring of rows, one for each step of all environments.

    Priorities are summed by row, so a draw searches the rows and then one row.
    """

    def __init__(self, settings: RainbowSettings, first_frames: Array) -> None:
        self._settings = settings
        shape = (settings.buffer_size // settings.n_envs, settings.n_envs)
        self._frames = np.empty((*shape, *first_frames.shape[1:]), np.uint8)
        self._ages = np.zeros(shape, np.int32)
        """Frames since the episode's first."""
        self._actions, self._rewards = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
        self._terminal, self._over, self._idle = np.zeros((3, *shape), bool)
        self._priorities, self._row_sums = np.zeros(shape), np.zeros(shape[0])
        self._highest = 1.0
        self._frames[0], self._now = first_frames, 0

    @property
    def ready(self) -> bool:
        return self._now > self._settings.n_step

    def add(self, actions: Array, step: StepResult, frames: Array) -> None:
        """`frames` are those that the step led to."""
        size = len(self._frames)
        row, following = self._now % size, (self._now + 1) % size
        self._actions[row], self._rewards[row] = actions, step.rewards
        self._terminal[row], self._over[row], self._idle[row] = step.terminal, step.over, step.idle
        self._frames[following] = frames
        self._ages[following] = np.where(step.idle, 0, self._ages[row] + 1)
        self._now += 1
        # The oldest rows have lost the frames that they were stacked on.
        self._set_row((following + self._settings.stack - 1) % size, 0)
        if self._now >= self._settings.n_step:
            whole = (self._now - self._settings.n_step) % size
            self._set_row(whole, self._highest * ~self._idle[whole])

    def sample(self, beta: float, rng: np.random.Generator) -> Batch:
        count, size, gamma = self._settings.batch_size, len(self._frames), self._settings.gamma
        rows = _drawn(self._row_sums.cumsum(), (np.arange(count) + rng.random(count)) / count)
        within = self._priorities[rows].cumsum(1)
        env_index = (within <= rng.random((count, 1)) * within[:, -1:]).sum(1)

        rewards, discounts = np.zeros(count, np.float32), np.ones(count, np.float32)
        reached, going = rows, np.ones(count, bool)
        for _ in range(self._settings.n_step):
            at = (reached, env_index)
            rewards += going * discounts * self._rewards[at]
            discounts *= np.where(going, gamma * ~self._terminal[at], 1)
            reached = (reached + going) % size
            going &= ~(self._terminal[at] | self._over[at])
        weights = self._priorities[rows, env_index] ** -beta
        return Batch(
            np.stack([rows, env_index]),
            self._stacked(rows, env_index),
            self._actions[rows, env_index],
            rewards,
            discounts,
            self._stacked(reached, env_index),
            (weights / weights.max()).astype(np.float32),
        )

    def prioritise(self, batch: Batch, errors: Array) -> None:
        rows, env_index = batch.places
        priorities = (errors.astype(float) + LEAST_ERROR) ** self._settings.priority_exponent
        # A row may have been given up since it was drawn.
        self._priorities[rows, env_index] = priorities * (self._priorities[rows, env_index] > 0)
        self._row_sums[rows] = self._priorities[rows].sum(1)
        self._highest = max(self._highest, priorities.max())

    def _set_row(self, row: int, priorities: Array | float) -> None:
        self._priorities[row] = priorities
        self._row_sums[row] = self._priorities[row].sum()

    def _stacked(self, rows: Array, env_index: Array) -> Array:
        back = stack_offsets(self._ages[rows, env_index], self._settings.stack)
        return self._frames[rows[:, None] - back, env_index[:, None]]


def _drawn(cumulative: Array, shares: Array) -> Array:
    total = cumulative[-1]
    return cumulative.searchsorted(np.minimum(shares * total, np.nextafter(total, 0)), "right")
