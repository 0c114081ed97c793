"""An observation normaliser, frozen, as a layer inside the agent."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlxray._internal.trees import Array
from rlxray.envs.capture import layers_of
from rlxray.envs.spec import EnvSpec

_IN_FILES = "rlxray.normaliser."


@dataclass(frozen=True)
class NormaliserStatistics:
    mean: Array
    deviation: Array
    clip: float

    def stacked_to(self, shape: tuple[int, ...]) -> "NormaliserStatistics | None":
        """These statistics for the policy's input, or None if they are for something else.

        VecNormalize may sit inside VecFrameStack and VecTransposeImage.
        """
        mean, deviation = self.mean, self.deviation
        if mean.ndim == len(shape) == 3 and mean.shape[:2] == shape[1:] != mean.shape[1:]:
            mean, deviation = (np.moveaxis(array, 2, 0) for array in (mean, deviation))
        if mean.ndim != len(shape) or not mean.size or np.remainder(shape, mean.shape).any():
            return None
        copies = np.floor_divide(shape, mean.shape)
        return NormaliserStatistics(np.tile(mean, copies), np.tile(deviation, copies), self.clip)


class Normalise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, statistics: NormaliserStatistics) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(statistics.mean, dtype=torch.float32))
        self.register_buffer("deviation", torch.tensor(statistics.deviation, dtype=torch.float32))
        self.clip = statistics.clip

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.deviation).clamp(-self.clip, self.clip)


def as_tensors(statistics: Mapping[str, NormaliserStatistics]) -> dict[str, Tensor]:
    """To be stored beside the weights."""
    return {
        f"{_IN_FILES}{part}.{name}": torch.tensor(numbers)
        for part, own in statistics.items()
        for name, numbers in asdict(own).items()
    }


def pop_statistics(weights: dict[str, Tensor]) -> dict[str, NormaliserStatistics]:
    parts: dict[str, dict[str, Any]] = {}
    for name in [name for name in weights if name.startswith(_IN_FILES)]:
        part, _, field = name.removeprefix(_IN_FILES).rpartition(".")
        numbers = weights.pop(name).numpy()
        parts.setdefault(part, {})[field] = float(numbers) if field == "clip" else numbers
    return {part: NormaliserStatistics(**fields) for part, fields in parts.items()}


def gymnasium_statistics(env: Any, spec: EnvSpec) -> dict[str, NormaliserStatistics]:
    """Those of a NormalizeObservation around `env`, or the mean of those of its members."""
    if "NormalizeObservation" not in spec.wrapper_names:
        return {}
    layers = layers_of(env)
    found = [vars(layer)["obs_rms"] for layer in layers if "obs_rms" in vars(layer)][:1]
    if not found and all(layers[-1].call("has_wrapper_attr", "obs_rms")):
        found = layers[-1].get_attr("obs_rms")
    if not found:
        return {}
    mean, variance = np.mean([(each.mean, each.var) for each in found], axis=0, dtype=float)
    epsilon = spec.options_of("NormalizeObservation").get("epsilon", 1e-8)
    clip = spec.options_of("ClipObservation").get("clip", np.inf)
    return {"": NormaliserStatistics(mean, np.sqrt(variance + epsilon), clip)}
