"""`EnvSpec`: an environment as data, for everything that has to make it again or read its logs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import blaming
from rlxray._internal.privacy import HIDDEN, without_secrets

_ATARI_ID = re.compile(r"ALE/.+|\w+(NoFrameskip|Deterministic)-v[04]")
_ATARI_PACKAGE = "ale_py."
_NUMBER_TYPES = [np.dtype(code).name for code in "?bhiqBHIQefd"]
_REPEATS = {
    "MaxAndSkipEnv": "skip",
    "MaxAndSkipObservation": "skip",
    "RepeatAction": "num_repeats",
    "AtariPreprocessing": "frame_skip",
}
_ZOO_REWARD_WRAPPERS = ("NormalizeReward", "ClipReward", "ClipRewardEnv")
"""The zoo puts its monitor below every wrapper, so these show in no score."""
_ZOO_LIBRARIES = ("gym.", "gymnasium.", "stable_baselines3.", "sb3_contrib.", "rl_zoo3.", "utils.")

GYMNASIUM_WRAPPERS = (
    *("AtariPreprocessing", "DelayObservation", "DiscretizeObservation", "DtypeObservation"),
    *("FilterObservation", "FlattenObservation", "FrameStackObservation", "GrayscaleObservation"),
    *("MaxAndSkipObservation", "AddRenderObservation", "ResizeObservation", "ReshapeObservation"),
    *("RescaleObservation", "TimeAwareObservation", "AddWhiteNoise", "ObstructView", "TimeLimit"),
    *("DiscretizeAction", "RescaleAction", "StickyAction", "RepeatAction"),
)
ATARI_WRAPPERS = (
    *("StickyActionEnv", "NoopResetEnv", "MaxAndSkipEnv"),
    *("EpisodicLifeEnv", "FireResetEnv", "WarpFrame"),
)
MONITORS = ("Monitor", "VecMonitor", "RecordEpisodeStatistics")
WITHOUT_EFFECT = (
    *MONITORS,
    *("PassiveEnvChecker", "OrderEnforcing", "Autoreset", "ClipAction", "DictInfoToList"),
    *("RecordVideo", "HumanRendering", "RenderCollection", "NumpyToTorch"),
    *("AtariWrapper", "VecNormalize", "VecTransposeImage", "VecCheckNan", "VecVideoRecorder"),
    *("Watched", "WatchedVector", "RewardMeter", "WholeGames"),
)
"""On what the agent sees and does. `AtariWrapper` is described by its parts."""
CHANGED_REWARD = "ChangedReward"
"""Stands for any wrapper that changes only the reward, below the monitor that logs it."""


class WrapperSpec(NamedTuple):
    name: str
    """Of its class. The user's own have their module too, so they never pass for known ones."""
    options: Mapping[str, Any]


@dataclass(frozen=True)
class EnvSpec:
    id: str | None = None
    """None for an environment that Gymnasium did not make."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of `gym.make`."""
    wrappers: tuple[WrapperSpec, ...] | None = ()
    """Innermost first. None if nothing says which there were."""

    @classmethod
    def from_zoo(cls, env_id: str | None, settings: Mapping[str, Any]) -> Self:
        """From the RL Zoo's args.yml and config.yml, merged."""
        with blaming("The zoo's settings are malformed", "Mend them, or move them away."):
            wrappers = [
                part
                for key in ("env_wrapper", "vec_env_wrapper")
                for name, options in _zoo_wrappers(settings.get(key))
                for part in (
                    atari_wrappers(**options)
                    if name == "AtariWrapper"
                    else [WrapperSpec(name, options)] * (name not in _ZOO_REWARD_WRAPPERS)
                )
            ]
            if count := settings.get("frame_stack"):
                wrappers.append(WrapperSpec("VecFrameStack", {"n_stack": int(count)}))
            configured = wrappers or "policy" in settings
            options = dict(settings.get("env_kwargs") or {})
            return cls(env_id, options, tuple(wrappers) if configured else None)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        wrappers = stored["wrappers"] and [
            WrapperSpec(str(name), _decoded(options)) for name, options in stored["wrappers"]
        ]
        return cls(
            stored["environment"],
            _decoded(stored["environment_options"]),
            None if wrappers is None else tuple(wrappers),
        )

    def as_json(self) -> dict[str, Any]:
        """The fields of an agent file. An object or a secret leaves only a mark."""
        wrappers = [[name, _encoded(options)] for name, options in self.wrappers or ()]
        return {
            "environment": self.id,
            "environment_options": without_secrets(_encoded(self.options)),
            "wrappers": None if self.wrappers is None else wrappers,
        }

    def as_stored(self) -> Self:
        """As it would be read back from a file."""
        return self.from_json(self.as_json())

    @property
    def unsaved_options(self) -> list[str]:
        every = [self.options, *(wrapper.options for wrapper in self.wrappers or ())]
        return [key for options in every for key, value in options.items() if _is_mark(value)]

    @property
    def reward_wrappers(self) -> list[str]:
        return [o["name"] for name, o in self.wrappers or () if name == CHANGED_REWARD]

    def options_of(self, wrapper: str) -> Mapping[str, Any]:
        return next((options for name, options in self.wrappers or () if name == wrapper), {})

    @property
    def is_atari(self) -> bool:
        if self.id is None or _ATARI_ID.fullmatch(self.id):
            return self.id is not None
        if self.id not in gym.registry:
            import ale_py  # noqa: F401  # It registers the old ids, such as Pong-v4.
        return str(getattr(gym.registry.get(self.id), "entry_point", "")).startswith(_ATARI_PACKAGE)

    @property
    def action_repeat(self) -> int | None:
        """How many steps of the bare environment the wrappers make of one. None if unknown."""
        if self.wrappers is None:
            return None
        return prod(
            int(options.get(_REPEATS[name], 4))
            for name, options in self.wrappers
            if name in _REPEATS
        )

    @property
    def wrapper_names(self) -> list[str]:
        return [wrapper.name for wrapper in self.wrappers or ()]


def is_atari(env: gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]) -> bool:
    """`EnvSpec.is_atari` for a live environment, which need not have an id."""
    return any(kind.__module__.startswith(_ATARI_PACKAGE) for kind in type(env.unwrapped).__mro__)


def atari_wrappers(
    noop_max: int = 30,
    frame_skip: int = 4,
    screen_size: int = 84,
    terminal_on_life_loss: bool = True,
    clip_reward: bool = True,
    action_repeat_probability: float = 0.0,
) -> list[WrapperSpec]:
    """The parts that SB3's `AtariWrapper` is made of, for the same arguments."""
    parts: list[tuple[Any, str, dict[str, Any]]] = [
        (
            action_repeat_probability > 0,
            "StickyActionEnv",
            {"action_repeat_probability": action_repeat_probability},
        ),
        (noop_max > 0, "NoopResetEnv", {"noop_max": noop_max}),
        (frame_skip > 1, "MaxAndSkipEnv", {"skip": int(frame_skip)}),
        (terminal_on_life_loss, "EpisodicLifeEnv", {}),
        (True, "FireResetEnv", {}),
        (True, "WarpFrame", {"width": screen_size, "height": screen_size}),
    ]
    return [WrapperSpec(name, options) for used, name, options in parts if used]


def _zoo_wrappers(entry: Any) -> list[tuple[str, dict[str, Any]]]:
    """The zoo writes a name, a {name: options}, or a list of either."""
    entries = entry if isinstance(entry, list) else [entry] if entry else []
    pairs: list[Any] = [
        next(iter(e.items())) if isinstance(e, Mapping) else (e, {}) for e in entries
    ]
    return [
        (name.rpartition(".")[2] if name.startswith(_ZOO_LIBRARIES) else name, dict(options or {}))
        for name, options in pairs
    ]


def _encoded(value: Any) -> Any:
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _encoded(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = list(map(_encoded, value))
        return parts if isinstance(value, list) else {"$tuple": parts}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {"$array": value.tolist(), "$dtype": value.dtype.name}
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number)):
        return {"$dtype": np.dtype(value).name}
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if value is None or type(value) in (str, int, float, bool):
        return value
    return {"$object": [type(value).__module__, type(value).__name__]}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decoded, value))
    if not isinstance(value, dict):
        # The guard against secrets shortened the home folder.
        return str(Path(value).expanduser()) if str(value).startswith("~/") else value
    if "$tuple" in value:
        return tuple(map(_decoded, value["$tuple"]))
    if value.get("$dtype") in _NUMBER_TYPES:
        kind = np.dtype(value["$dtype"])
        return np.array(value["$array"], kind) if "$array" in value else kind.type
    return {key: _decoded(part) for key, part in value.items()}


def _is_mark(value: Any) -> bool:
    if isinstance(value, Mapping):
        return "$object" in value or any(map(_is_mark, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_is_mark, value))
    return isinstance(value, str) and HIDDEN in value
