"""What a training can be told, and the presets. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import isfinite
from typing import Any

from rlxray._internal.errors import InputError, require_choice
from rlxray.networks.names import FEEDFORWARD_NETWORKS, FRAME_NETWORKS

PRESETS = ("laptop", "paper")
ROBUST_LOSSES = ("sa", "radial")


@dataclass(frozen=True)
class Settings:
    """docs/networks.md describes each. The defaults are the laptop preset, off Atari."""

    network: str = "ife"
    seed: int = 0
    total_steps: int = 150_000
    stop_at: float | None = None
    n_envs: int = 16
    stack: int = 2
    full: bool = False
    contrast: float = 16.0
    centre: bool = True
    gamma: float = 0.97
    learning_rate: float = 5e-4
    adam_epsilon: float = 1e-5
    max_grad_norm: float = 10.0


@dataclass(frozen=True)
class RainbowSettings(Settings):
    batch_size: int = 64
    train_every: int = 16
    buffer_size: int = 100_000
    learning_starts: int = 2000
    target_every: int = 1600
    exploration_steps: int = 15_000
    final_epsilon: float = 0.01
    n_step: int = 3
    dueling: bool = True
    priority_exponent: float = 0.5
    first_beta: float = 0.45
    noisy: bool = False
    atoms: int = 1
    robust: str | None = None
    robust_radius: float = 1 / 255
    robust_ramp: int = 30_000
    sa_weight: float = 0.01


@dataclass(frozen=True)
class A3cSettings(Settings):
    total_steps: int = 1_000_000
    stack: int = 1
    lstm: int = 64
    rollout: int = 5
    gamma: float = 0.95
    gae_lambda: float = 0.9
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    max_grad_norm: float = 0.5


ALGORITHMS: dict[str, type[Settings]] = {"rainbow": RainbowSettings, "a3c": A3cSettings}
PLAIN = {"n_step": 1, "dueling": False, "priority_exponent": 0.0}
"""Double DQN, and nothing else of Rainbow."""

_PAPER = {"total_steps": 50_000_000, "full": True, "contrast": 255.0, "centre": False}
_CHANGES: dict[tuple[str, str], dict[str, Any]] = {
    ("rainbow", "atari"): {
        "total_steps": 1_000_000,
        "stack": 4,
        "gamma": 0.99,
        "buffer_size": 200_000,
        "learning_starts": 10_000,
        "target_every": 4000,
        "exploration_steps": 100_000,
        "robust_ramp": 500_000,
    },
    ("rainbow", "paper"): {
        **_PAPER,
        "n_envs": 64,
        "stack": 4,
        "gamma": 0.99,
        "learning_rate": 2.5e-4,
        "batch_size": 512,
        "train_every": 64,
        "buffer_size": 2**20,
        "learning_starts": 100_000,
        "target_every": 32_000,
        "exploration_steps": 1_000_000,
        "robust_ramp": 25_000_000,
    },
    ("a3c", "atari"): {"total_steps": 10_000_000, "gamma": 0.99, "lstm": 256, "rollout": 20},
    ("a3c", "paper"): {
        **_PAPER,
        "lstm": 512,
        "rollout": 20,
        "gamma": 0.99,
        "gae_lambda": 1.0,
        "learning_rate": 1e-4,
        "max_grad_norm": 40.0,
    },
}
_SHARES = {"gamma", "gae_lambda", "final_epsilon", "first_beta", "robust_radius"}
_MAY_BE_ZERO = {"seed", "lstm", "priority_exponent", "entropy_weight", "learning_starts"} | _SHARES
_MOST = {"n_envs": 4096, "stack": 64, "atoms": 1001, "lstm": 8192, "batch_size": 65_536}


def choose_settings(algorithm: str, preset: str, atari: bool, given: Mapping[str, Any]) -> Any:
    require_choice("algorithm", algorithm, ALGORITHMS)
    require_choice("preset", preset, PRESETS)
    kind = ALGORITHMS[algorithm]
    chosen = dict(
        _CHANGES.get((algorithm, "atari" if atari and preset == "laptop" else preset), {})
    )
    if given.get("network") == "s3ta" and preset == "paper":
        chosen["lstm"] = 256
    types = {field.name: field.type for field in fields(kind)}
    for name, value in given.items():
        require_choice(f"{algorithm} setting", name, types)
        chosen[name] = _checked(name, value, types[name])
    settings = kind(**chosen)
    _check_together(settings)
    return settings


def _checked(name: str, value: Any, kind: Any) -> Any:
    if isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value):
        # 1e6 is how people write a million steps.
        value = int(value) if kind is int and value == int(value) else float(value)
        if name != "stop_at" and (value < 0 or (value == 0 and name not in _MAY_BE_ZERO)):
            raise InputError(f"{name} cannot be {value:g}. Give a larger number.")
        if value > (most := 1 if name in _SHARES else _MOST.get(name, value)):
            raise InputError(f"{name} is {value:g}, and can be at most {most}.")
    elif isinstance(value, float) and not (name == "stop_at" and value > 0):
        raise InputError(f"{name} must be a finite number, not {value}.")
    if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
        wanted = {int: "a whole number", bool: "true or false", str: "a name", str | None: "a name"}
        raise InputError(f"{name} must be {wanted.get(kind, 'a number')}, not {value!r}.")
    return value


def _check_together(settings: Settings) -> None:
    require_choice("network", settings.network, FRAME_NETWORKS)
    if isinstance(settings, A3cSettings) and settings.network == "s3ta" and settings.lstm < 2:
        raise InputError("s3ta asks its queries from an LSTM, so lstm must be at least 2.")
    if not isinstance(settings, RainbowSettings):
        return
    if settings.network not in FEEDFORWARD_NETWORKS:
        raise InputError(f"{settings.network} has a memory, which rainbow lacks. Use a3c.")
    if settings.robust is not None:
        require_choice("robust loss", settings.robust, ROBUST_LOSSES)
    least = 4 * settings.n_envs * (settings.stack + settings.n_step)
    if settings.buffer_size < least:
        raise InputError(f"buffer_size must be at least {least:,} for so many environments.")
