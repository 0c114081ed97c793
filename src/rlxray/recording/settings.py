"""What a run keeps of its settings and its environment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray.envs.description import standard_names
from rlxray.envs.spec import EnvSpec
from rlxray.runs.records import EnvInfo


def plain_settings(settings: Any) -> dict[str, Any]:
    """JSON values, from a mapping, a dataclass or an argparse namespace."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        if isinstance(value, np.generic):
            return value.item()
        if is_dataclass(value) and not isinstance(value, type):
            return plain(vars(value))
        if value is None or isinstance(value, str | int | float):
            return value
        # An address would make two seeds of one experiment look different.
        return getattr(value, "__name__", None) or re.sub(" at 0x[0-9a-f]+", "", str(value))

    return plain(settings if isinstance(settings, Mapping) else vars(settings))


def env_info(spec: EnvSpec, actions: gym.Space[Any], reward_terms: Sequence[str]) -> EnvInfo:
    usual = gym.registry.get(spec.id or "")
    action_names, feature_names = standard_names(usual.name if usual else "", actions)
    limit = spec.options.get("max_episode_steps", usual and usual.max_episode_steps)
    limit = spec.options_of("TimeLimit").get("max_episode_steps", limit)
    box = actions if isinstance(actions, gym.spaces.Box) else None
    return EnvInfo(
        spec.id,
        None if limit == -1 else limit,
        box is not None,
        action_names,
        feature_names,
        action_bounds=np.stack([box.low.ravel(), box.high.ravel()], 1).tolist()
        if box and box.is_bounded()
        else (),
        reward_terms=[reward_terms] if isinstance(reward_terms, str) else list(reward_terms),
    )
