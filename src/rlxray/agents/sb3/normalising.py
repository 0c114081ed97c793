"""VecNormalize's statistics, frozen, as a layer inside the agent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlxray.agents.sb3.pickles import as_data, read_pickle
from rlxray.errors import InputError, blaming
from rlxray.trees import Array

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Statistics:
    mean: Array
    deviation: Array
    clip: float

    def stacked_to(self, shape: tuple[int, ...]) -> "Statistics | None":
        """These statistics for the policy's input, or None if they are for something else.

        VecNormalize may sit inside VecFrameStack and VecTransposeImage.
        """
        mean, deviation = self.mean, self.deviation
        if mean.ndim == len(shape) == 3 and mean.shape[:2] == shape[1:] != mean.shape[1:]:
            mean, deviation = (np.moveaxis(array, 2, 0) for array in (mean, deviation))
        if mean.ndim != len(shape) or not mean.size or np.remainder(shape, mean.shape).any():
            return None
        copies = np.floor_divide(shape, mean.shape)
        return Statistics(np.tile(mean, copies), np.tile(deviation, copies), self.clip)


class Normalise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, statistics: Statistics) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(statistics.mean, dtype=torch.float32))
        self.register_buffer("deviation", torch.tensor(statistics.deviation, dtype=torch.float32))
        self.clip = statistics.clip

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.deviation).clamp(-self.clip, self.clip)


def statistics_of(state: dict[str, Any]) -> dict[str, Statistics]:
    """From a VecNormalize's attributes, live or pickled. A lone array is under ""."""
    if not state["norm_obs"]:
        return {}
    running = as_data(state["obs_rms"])
    parts = running if isinstance(running, dict) else {"": running}
    keys = state.get("norm_obs_keys") or list(parts)
    keys = keys if isinstance(keys, list | tuple) else list(parts)
    epsilon, clip = (float(as_data(state[name])) for name in ("epsilon", "clip_obs"))
    found = {}
    for key in keys:
        moments = getattr(parts[key], "state", None) or vars(parts[key])
        mean, variance = (np.array(as_data(moments[name]), float) for name in ("mean", "var"))
        found[key] = Statistics(mean, np.sqrt(variance + epsilon), clip)
    return found


def read_statistics(path: Path) -> dict[str, Statistics]:
    with blaming(f"{path} is damaged, or is not a saved VecNormalize", "Copy it again."):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a normaliser.")
        return statistics_of(read_pickle(path.read_bytes()).state)
