"""From a live environment, or a vector of them, to the `EnvSpec` that makes it again."""

import inspect
import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray.envs.spec import (
    CHANGED_REWARD,
    GYMNASIUM_WRAPPERS,
    MONITORS,
    WITHOUT_EFFECT,
    EnvSpec,
    WrapperSpec,
)

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.", "rlxray.")
_BY_ATTRIBUTES = {
    "StickyActionEnv": ("action_repeat_probability",),
    "NoopResetEnv": ("noop_max",),
    "MaxAndSkipEnv": ("_skip",),
    "EpisodicLifeEnv": (),
    "FireResetEnv": (),
    "WarpFrame": ("width", "height"),
    "TimeFeatureWrapper": ("_max_steps", "_test_mode"),
}
"""These keep no record of their arguments. CleanRL has its own copies of the Atari ones."""
_NOT_THE_ENVIRONMENTS = ("render_mode", "num_envs", "vectorization_mode", "vector_kwargs")
_COMMUTE_WITH_NORMALISER = ("ClipObservation", "FrameStackObservation")
_PROBE = "rlxray_describe"


def layers_of(env: Any) -> list[Any]:
    """From the outermost wrapper down to what it wraps. SB3 calls the inner one `venv`."""
    inner = vars(env).get("env", vars(env).get("venv"))
    wraps = isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) or "venv" in vars(env)
    return [env, *layers_of(inner)] if wraps else [env]


def spec_of(env: Any) -> EnvSpec:
    """A vector is described by its first member, and by the wrappers around the whole."""
    raw = _with_every_wrapper(env)
    wrappers = list(raw.wrappers or ())
    monitor = max((k for k, each in enumerate(wrappers) if each.name in MONITORS), default=None)
    kept = [
        each
        for place, each in enumerate(wrappers)
        if each.name not in WITHOUT_EFFECT
        # Above the monitor, a changed reward shows in no score.
        if each.name != CHANGED_REWARD or monitor is None or place < monitor
    ]
    return replace(raw, wrappers=tuple(_around_normaliser(kept)))


def _with_every_wrapper(env: Any) -> EnvSpec:
    *outer, core = layers_of(env)
    if isinstance(core, gym.Env):
        inner, outer = _as_made(core, outer[::-1])
    else:
        inner, outer = _first_member(core), outer[::-1]
    return replace(inner, wrappers=(*(inner.wrappers or ()), *map(_described, outer)))


def _as_made(core: Any, layers: list[Any]) -> tuple[EnvSpec, list[Any]]:
    """What `gym.make` was given, and the layers that it did not add itself, innermost first."""
    made: Any = getattr(core, "spec", None)
    usual = gym.registry.get(getattr(made, "id", ""))
    if usual is None:
        return EnvSpec(getattr(made, "id", None), getattr(made, "kwargs", {})), layers
    names = [type(layer).__name__ for layer in layers]
    # Whatever lies below these two came from the environment's own entry point.
    own = next((k for k, n in enumerate(names) if n in ("PassiveEnvChecker", "OrderEnforcing")), 0)
    while names[own:] and names[own] in ("PassiveEnvChecker", "OrderEnforcing"):
        own += 1
    options = {
        key: value
        for key, value in made.kwargs.items()
        if key not in _NOT_THE_ENVIRONMENTS
        if key not in usual.kwargs or repr(value) != repr(usual.kwargs[key])
    }
    limit = options.pop("max_episode_steps", None)
    if names[own:][:1] == ["TimeLimit"]:
        limit, own = layers[own]._max_episode_steps, own + 1
    if limit != usual.max_episode_steps:
        options["max_episode_steps"] = limit or -1
    registered = [wrapper.name for wrapper in usual.additional_wrappers]
    own += len(registered) * (names[own : own + len(registered)] == registered)
    return EnvSpec(made.id, options), layers[own:]


def _first_member(vector: Any) -> EnvSpec:
    if isinstance(members := vars(vector).get("envs"), list):
        return _with_every_wrapper(members[0])
    # An environment's own `spec` may hold a lambda, and a worker that fails to send it dies.
    if "remotes" in vars(vector) and hasattr(vector, "env_method"):
        vector.set_attr(_PROBE, _describe_caller, [0])
        return EnvSpec.from_json(json.loads(vector.env_method(_PROBE, indices=[0])[0]))
    if isinstance(vector, gym.vector.AsyncVectorEnv):
        vector.set_attr(_PROBE, _describe_caller)
        return EnvSpec.from_json(json.loads(vector.call(_PROBE)[0]))
    spec = _as_made(vector, [])[0]
    preprocesses = WrapperSpec(f"{type(vector).__name__}'s own preprocessing", {})
    return replace(spec, wrappers=(preprocesses,) * spec.is_atari)


def _describe_caller() -> str:
    """Runs in a worker, whose loop holds the environment. An error here would end that worker."""
    try:
        return json.dumps(_with_every_wrapper(sys._getframe(1).f_locals["env"]).as_json())
    except Exception:
        return json.dumps(EnvSpec().as_json())


def _described(layer: Any) -> WrapperSpec:
    # A wrapper around a vector may only apply the one for a single environment.
    if isinstance(single := vars(layer).get("wrapper"), gym.Wrapper):
        layer = single
    kind, state = type(layer), vars(layer)
    name, from_library = kind.__name__, kind.__module__.startswith(_LIBRARIES)
    if name in _BY_ATTRIBUTES and state.keys() >= set(_BY_ATTRIBUTES[name]):
        return WrapperSpec(name, {key.lstrip("_"): state[key] for key in _BY_ATTRIBUTES[name]})
    rewards = kind.step in (gym.RewardWrapper.step, gym.vector.VectorRewardWrapper.step)
    if rewards or (from_library and name == "NormalizeReward"):
        return WrapperSpec(CHANGED_REWARD, {"name": name})
    if "obs_rms" in state and name != "VecNormalize":
        return WrapperSpec("NormalizeObservation", {"epsilon": state.get("epsilon", 1e-8)})
    if not from_library:
        only_shows = kind.step is gym.ObservationWrapper.step
        return WrapperSpec(f"{kind.__module__}.{name}", {"observations_only": only_shows})
    if name == "VecFrameStack":
        first = (
            layer.stacked_obs.channels_first
            if "channels_first" in vars(layer.stacked_obs)
            else None
        )
        order = None if first is None else "first" if first else "last"
        return WrapperSpec(name, {"n_stack": layer.stacked_obs.n_stack, "channels_order": order})
    if name == "TransformObservation" and (clip := _clip_of(layer.func)):
        return WrapperSpec("ClipObservation", {"clip": clip})
    saved = state.get("_saved_kwargs", {}) if name in GYMNASIUM_WRAPPERS else {}
    return WrapperSpec(name, {key: value for key, value in saved.items() if key != "env"})


def _clip_of(function: Any) -> float | None:
    """10 for CleanRL's `lambda obs: np.clip(obs, -10, 10)`. No other function is ever called."""
    code = function.__code__ if inspect.isfunction(function) else None
    if (
        not code
        or code.co_freevars
        or not {"clip"} <= set(code.co_names) <= {"np", "numpy", "clip"}
    ):
        return None
    low, middle, high = function(np.array([-np.inf, 0.1, np.inf]))
    return float(high) if middle == 0.1 and low == -high else None


def _around_normaliser(wrappers: list[WrapperSpec]) -> Iterator[WrapperSpec]:
    """A normaliser is stored with the weights and runs last, which few wrappers above it allow."""
    names = [each.name for each in wrappers]
    place = names.index("NormalizeObservation") if "NormalizeObservation" in names else len(names)
    for index, each in enumerate(wrappers):
        padded = each.name == "FrameStackObservation" and each.options["padding_type"] != "reset"
        shows = "Observation" in each.name and each.name not in _COMMUTE_WITH_NORMALISER
        if index > place and (shows or padded):
            yield WrapperSpec(f"{each.name} above NormalizeObservation", {})
        elif index < place and each.name == "ClipObservation":
            yield WrapperSpec("TransformObservation", {})
        else:
            yield each
