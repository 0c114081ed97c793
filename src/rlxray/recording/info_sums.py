"""Sums of the numbers in `info`, over the episode that each environment is in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from rlxray._internal.trees import Array
from rlxray.envs.reward_terms import MOST_ENTRIES, likeliest
from rlxray.envs.step_info import BOOKKEEPING, numbers_in


class InfoSums:
    """Which of them are reward terms is worked out when the run is read."""

    def __init__(self, envs: int, named: Sequence[str]) -> None:
        self._named = named
        self._by_env: list[defaultdict[str, float]] = [defaultdict(float) for _ in range(envs)]
        self._by_key: defaultdict[str, Array] = defaultdict(lambda: np.zeros(envs))

    def add_each(self, infos: Iterable[Mapping[str, Any]]) -> None:
        """From one `info` for each environment."""
        for sums, info in zip(self._by_env, infos, strict=True):
            if not BOOKKEEPING.issuperset(info):
                for key, value in numbers_in(info):
                    sums[key] += value

    def add_batch(self, info: Mapping[str, Any], envs: Array | bool, prefix: str = "") -> None:
        """From a vector environment's dict of arrays, for those `envs` that it describes."""
        for key, values in info.items():
            if key in BOOKKEEPING or str(key).startswith("_"):
                continue
            values = values.numpy(force=True) if isinstance(values, torch.Tensor) else values
            if isinstance(values, Mapping) and not prefix:
                self.add_batch(values, envs, f"{key}/")
            elif _are_numbers(values) and values.shape == (len(self._by_env),):
                sums = self._by_key[f"{prefix}{key}"]
                np.add(sums, values, out=sums, where=envs)

    def take(self, env: int) -> dict[str, float]:
        """The sums of this environment, which then start from zero."""
        found = dict(self._by_env[env])
        self._by_env[env].clear()
        for key, sums in self._by_key.items():
            found[key], sums[env] = found.get(key, 0.0) + float(sums[env]), 0
        found = {key: total for key, total in found.items() if total}
        if len(found) <= MOST_ENTRIES:
            return found
        return {key: found[key] for key in likeliest(dict.fromkeys(found, 1), self._named)}


def _are_numbers(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
