"""From an `EnvSpec` to the environment, with those wrappers that need no code of the user's."""

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError, blaming, require_extra
from rlxray.envs.atari import RewardMeter, WholeGames
from rlxray.envs.make import Env, make_registered
from rlxray.envs.spec import (
    ATARI_WRAPPERS,
    CHANGED_REWARD,
    GYMNASIUM_WRAPPERS,
    WITHOUT_EFFECT,
    EnvSpec,
    WrapperSpec,
    is_atari,
)
from rlxray.envs.wrappers import ZeroBasedActions

MOST_WRAPPERS, LARGEST_COUNT = 32, 1024
"""The second limits each size, stack and repeat, so that a file cannot ask for endless work."""
PASS_IT = "Pass the environment that it was trained in, as --env file.py:function."
_MODULES = {
    **dict.fromkeys(GYMNASIUM_WRAPPERS, "gymnasium.wrappers"),
    **dict.fromkeys(ATARI_WRAPPERS, "stable_baselines3.common.atari_wrappers"),
    "TimeFeatureWrapper": "sb3_contrib.common.wrappers",
    ZeroBasedActions.__name__: ZeroBasedActions.__module__,
}
_DONE_BY_THE_AGENT = ("NormalizeObservation", "ClipObservation", "VecFrameStack")
_NOT_COUNTS = ("TimeLimit", "TimeFeatureWrapper", "RescaleAction", "RescaleObservation")


def can_rebuild(wrapper: WrapperSpec) -> bool:
    return wrapper.name in (*_MODULES, *_DONE_BY_THE_AGENT, *WITHOUT_EFFECT, CHANGED_REWARD)


def obstacle(spec: EnvSpec) -> str | None:
    """Why the environment cannot be made again, as a sentence."""
    if unsaved := spec.unsaved_options:
        return (
            f"The environment was made with the option {unsaved[0]}, which is an object or a "
            "secret, and so was not stored."
        )
    if own := [wrapper.name for wrapper in spec.wrappers or () if not can_rebuild(wrapper)]:
        return (
            f"The agent was trained with the wrapper {own[0].removeprefix('__main__.')}, which "
            "rlxray cannot rebuild without running its code."
        )
    return None


def rebuilt(spec: EnvSpec, outermost: Callable[[Env], Env] = lambda env: env) -> Env:
    assert spec.id is not None
    if why := obstacle(spec):
        raise InputError(f"{why} {PASS_IT}")
    return wrapped(make_registered(spec.id, spec.options), spec.wrappers or (), outermost)


def wrapped(env: Env, wrappers: Iterable[WrapperSpec], outermost: Callable[[Env], Env]) -> Env:
    """On Atari, a lost life restarts as it did in training, but whole games are scored."""
    applied = tuple(wrapper for wrapper in wrappers if wrapper.name in _MODULES)
    with blaming("Cannot rebuild the wrappers that the agent was trained with", PASS_IT):
        _check_limits(applied)
        meter = None
        if is_atari(env) and any(wrapper.name in ATARI_WRAPPERS for wrapper in applied):
            env = meter = RewardMeter(env)
        for name, options in applied:
            atari: Any = env.unwrapped
            if name != "FireResetEnv" or "FIRE" in atari.get_action_meanings():
                env = _class_of(name)(env, **_as_arguments(options))
    return outermost(env) if meter is None else WholeGames(outermost(env), meter)


def rebuild_notes(spec: EnvSpec) -> tuple[str, ...]:
    """What the id alone does not tell of the environment that is played."""
    notes = []
    if spec.id and spec.options:
        options = ", ".join(f"{name}={value!r:.40}" for name, value in spec.options.items())
        notes.append(
            f"{spec.id} is made as in training, with {options}. For other options, pass "
            "--env file.py:function."
        )
    if names := spec.reward_wrappers:
        notes.append(
            f"Training logged rewards that {names[0]} had changed. These scores are the "
            "environment's own, so they are not compared with the log."
        )
    return tuple(notes)


def _class_of(name: str) -> Any:
    if name in (*ATARI_WRAPPERS, "TimeFeatureWrapper"):
        require_extra("sb3", f"The wrapper {name}", _MODULES[name].partition(".")[0])
    return getattr(import_module(_MODULES[name]), name)


def _as_arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """YAML has only lists, where Gymnasium wants a tuple or an array."""
    kinds: dict[str, Any] = {"shape": tuple, "min": np.float32, "max": np.float32}
    return {
        key: kinds.get(key.partition("_")[0], list)(value) if isinstance(value, list) else value
        for key, value in options.items()
    }


def _check_limits(wrappers: tuple[WrapperSpec, ...]) -> None:
    counts = [
        number
        for name, options in wrappers
        for value in options.values()
        for number in (value if isinstance(value, list | tuple) else [value])
        if isinstance(number, int | float) and name not in _NOT_COUNTS
    ]
    repeat = EnvSpec(wrappers=wrappers).action_repeat or 1
    if len(wrappers) > MOST_WRAPPERS or max([repeat, *counts]) > LARGEST_COUNT:
        raise InputError(
            f"The agent's wrappers are over the limit of {MOST_WRAPPERS} in all, or of "
            f"{LARGEST_COUNT:,} for a size or a repeat. {PASS_IT}"
        )
