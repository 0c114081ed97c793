"""Prioritised n-step replay (Schaul et al., 2016) that keeps each frame once."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.agents.devices import CPU
from rlxray.envs.frame_stack import stack_offsets
from rlxray.training.cuda_graphs import Graphed, as_tensor
from rlxray.training.settings import RainbowSettings
from rlxray.training.vector_env import StepResult

LEAST_ERROR = 1e-4


class Batch(NamedTuple):
    places: Tensor
    states: Tensor
    actions: Tensor
    rewards: Tensor
    """Σ γᵏ r over up to n steps."""
    discounts: Tensor
    """Of the value of `reached`: γᵏ, or 0 after a terminal step."""
    reached: Tensor
    weights: Tensor
    """Undo the bias of prioritised sampling. The largest in a batch is 1."""


class ReplayBuffer:
    """A ring of rows, one for each step of all environments.

    Priorities are summed by row, so a draw searches the rows and then one row. It lies on the
    frames' GPU if it takes under half of the free memory there.
    """

    def __init__(self, settings: RainbowSettings, first_frames: Tensor) -> None:
        self._settings, device = settings, first_frames.device
        needed = settings.buffer_size * first_frames[0].numel()
        if not (first_frames.is_cuda and needed < torch.cuda.mem_get_info(device)[0] / 2):
            device = CPU
        self._device, shape = device, (settings.buffer_size // settings.n_envs, settings.n_envs)
        self._frames = first_frames.new_empty((*shape, *first_frames.shape[1:]), device=device)
        self._steps = torch.zeros((*shape, 5), dtype=torch.float32, device=device)
        """The action, the reward, terminal, over, and the age of the frame that it led to."""
        self._ages = np.zeros(settings.n_envs, int)
        """Frames since the episode's first, up to the depth of a stack."""
        self._idle = np.zeros(shape, bool)
        self._offsets = as_tensor(stack_offsets(np.arange(settings.stack), settings.stack), device)
        self._priorities = torch.zeros(shape, dtype=torch.float64, device=device)
        self._row_sums, self._highest = self._priorities.sum(1), self._priorities.new_ones(())
        self._frames[0], self._now = first_frames, 0
        self._draw = Graphed(self._drawn, device)

    @property
    def ready(self) -> bool:
        return self._now > self._settings.n_step

    def add(self, actions: Array, step: StepResult, frames: Tensor) -> None:
        """`frames` are those that the step led to."""
        size, stack = len(self._frames), self._settings.stack
        row, following = self._now % size, (self._now + 1) % size
        self._ages = np.where(step.idle, 0, np.minimum(self._ages + 1, stack - 1))
        columns = actions, step.rewards, step.terminal, step.over, self._ages
        self._steps[row] = as_tensor(np.stack(columns, 1, dtype=np.float32), self._device)
        self._idle[row], self._frames[following] = step.idle, frames
        self._now += 1
        # The oldest rows have lost the frames that they were stacked on.
        oldest = (following + stack - 1) % size
        self._priorities[oldest].zero_()
        self._row_sums[oldest].zero_()
        if self._now >= self._settings.n_step:
            whole = (self._now - self._settings.n_step) % size
            self._priorities[whole] = self._highest * as_tensor(~self._idle[whole], self._device)
            self._row_sums[whole] = self._priorities[whole].sum()

    def sample(self, beta: float, rng: np.random.Generator) -> Batch:
        count = self._settings.batch_size
        row_shares = (np.arange(count) + rng.random(count)) / count
        return self._draw(np.stack([row_shares, rng.random(count), np.full(count, beta)]))

    def prioritise(self, places: Tensor, errors: Tensor) -> None:
        rows, env_index = places
        errors = errors.to(self._device).double()
        priorities = (errors + LEAST_ERROR) ** self._settings.priority_exponent
        # A row may have been given up since it was drawn.
        self._priorities[rows, env_index] = priorities * (self._priorities[rows, env_index] > 0)
        self._row_sums[rows] = self._priorities[rows].sum(1)
        self._highest.clamp_(min=priorities.max())

    def _drawn(self, draws: Tensor) -> Batch:
        row_shares, env_shares, beta = draws
        cumulative = self._row_sums.cumsum(0)
        rows = torch.searchsorted(cumulative, (1 - 1e-12) * row_shares * cumulative[-1], right=True)
        within = self._priorities[rows].cumsum(1)
        env_index = (within <= env_shares[:, None] * within[:, -1:]).sum(1)

        going = torch.ones_like(beta, dtype=torch.float32)
        rewards, discounts, reached = torch.zeros_like(going), going, rows
        for _ in range(self._settings.n_step):
            _, reward, terminal, over, _ = self._steps[reached, env_index].T
            rewards = rewards + going * discounts * reward
            discounts = discounts * torch.where(going > 0, self._settings.gamma * (1 - terminal), 1)
            reached = (reached + going.long()) % len(self._frames)
            going = going * (1 - terminal) * (1 - over)
        weights = self._priorities[rows, env_index] ** -beta
        return Batch(
            torch.stack([rows, env_index]),
            self._stacked(rows, env_index),
            self._steps[rows, env_index, 0].long(),
            rewards,
            discounts,
            self._stacked(reached, env_index),
            (weights / weights.max()).float(),
        )

    def _stacked(self, rows: Tensor, env_index: Tensor) -> Tensor:
        size, n_envs = self._frames.shape[:2]
        ages = self._steps[rows - 1, env_index, 4].long()
        places = (rows[:, None] - self._offsets[ages]) % size * n_envs + env_index[:, None]
        return (
            self._frames.flatten(0, 1).index_select(0, places.flatten()).unflatten(0, places.shape)
        )
