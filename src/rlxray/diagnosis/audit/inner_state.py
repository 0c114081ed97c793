"""An environment's own attributes: its generators, and the numbers that a reset leaves."""

import random
from collections import deque
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray.envs.make import Env
from rlxray.envs.step_info import NUMBER

DEPTH, MOST_ATTRIBUTES, MOST_NUMBERS = 2, 200, 4096
_NORMALISERS = (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward)
_STATISTICS = ("obs_rms", "return_rms", "discounted_reward")
_NOT_STATE = ("spec", "metadata", "env", "_np_random_seed")


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


class InnerState:
    def __init__(self, env: Env) -> None:
        self._layers: list[Any] = [env]
        while isinstance(self._layers[-1], gym.Wrapper):
            self._layers.append(self._layers[-1].env)
        self._normalisers = [
            (layer, {name: deepcopy(v) for name, v in vars(layer).items() if name in _STATISTICS})
            for layer in self._layers
            if isinstance(layer, _NORMALISERS)
        ]

    def pin(self, seed: int) -> None:
        """Fix all that may rightly differ between two episodes of one seed."""
        for layer, statistics in self._normalisers:
            vars(layer).update(deepcopy(statistics))
        self._layers[-1].np_random  # noqa: B018  # It is made on first use.
        for _, value in self._attributes():
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = type(value.bit_generator)(seed).state
            elif isinstance(value, np.random.RandomState | random.Random | gym.Space):
                value.seed(seed)

    def freeze_normalisers(self) -> None:
        for layer, _ in self._normalisers:
            layer.update_running_mean = False

    def numbers(self) -> dict[str, float | tuple[float, ...]]:
        found: dict[str, float | tuple[float, ...]] = {}
        for name, value in self._attributes():
            if isinstance(value, NUMBER):
                found[name] = float(value)
            elif isinstance(value, np.ndarray):
                if value.dtype.kind in "biuf" and value.size <= MOST_NUMBERS:
                    found[name] = tuple(value.ravel().tolist())
            elif isinstance(value, list | tuple | set | deque):
                found[f"len({name})"] = len(value)
                if not isinstance(value, set) and all(isinstance(x, NUMBER) for x in value):
                    found[name] = tuple(map(float, islice(value, MOST_NUMBERS)))
        return found

    def _attributes(self) -> Iterator[tuple[str, Any]]:
        for layer in reversed(self._layers):
            yield from _attributes_of(layer, "", DEPTH)


def _attributes_of(owner: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    own = owner if isinstance(owner, dict) else getattr(owner, "__dict__", {})
    defaults = {
        k: v for k, v in vars(type(owner)).items() if isinstance(v, NUMBER) and k[:2] != "__"
    }
    for name, value in list(islice({**defaults, **own}.items(), MOST_ATTRIBUTES)):
        if name in _NOT_STATE or callable(value):
            continue
        yield f"{prefix}{name}", value
        if depth > 1 and not isinstance(value, gym.Space):
            yield from _attributes_of(value, f"{prefix}{name}.", depth - 1)
