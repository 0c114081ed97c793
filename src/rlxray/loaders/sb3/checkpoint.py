"""An SB3 policy in rlxray's own agent file: what its zip would say, as JSON instead of pickles."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from torch import Tensor

from rlxray._internal.errors import InputError
from rlxray._internal.privacy import without_secrets
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import unwrapped, weights_of
from rlxray.agents.normaliser import as_tensors, pop_statistics
from rlxray.agents.spec import AgentSpec, Sb3Network
from rlxray.envs.make import MakeEnv
from rlxray.envs.spec import ATARI_WRAPPERS, WITHOUT_EFFECT, EnvSpec, WrapperSpec, atari_wrappers
from rlxray.loaders.agent_file import write_agent_file
from rlxray.loaders.pickles import PickledName, as_data
from rlxray.loaders.sb3.build_policy import build_policy
from rlxray.loaders.sb3.make_agent import agent_from_policy
from rlxray.loaders.sb3.vec_normalize import statistics_of
from rlxray.loaders.sb3.zip_file import TRAINING_ONLY, ZipContents

MOST_NUMBERS = 1 << 26
OPTIONS_ASSUMED = (
    "This checkpoint does not store the options of its Atari wrappers, so the usual ones are "
    "assumed. If they were others, pass its environment as --env file.py:function."
)


class CheckpointWriter:
    def __init__(self, model: Any, trained: EnvSpec) -> None:
        self._policy, self._normaliser = model.policy, model.get_vec_normalize_env()
        settings = {k: v for k, v in model.policy_kwargs.items() if k not in TRAINING_ONLY}
        options = {
            "policy_class": type(unwrapped(model.policy)),
            "policy_kwargs": without_secrets(_as_json(settings)),
            "use_sde": model.use_sde,
            "observation_space": _space_as_data(model.observation_space),
            "action_space": _space_as_data(model.action_space),
        }
        epsilon = getattr(model, "exploration_final_eps", 0.01)
        self._spec = AgentSpec(Sb3Network(_as_json(options)), trained, epsilon=epsilon)

    def __call__(self, path: Path) -> None:
        statistics = statistics_of(vars(self._normaliser)) if self._normaliser else {}
        write_agent_file(path, self._spec, weights_of(self._policy) | as_tensors(statistics))


def agent_from_checkpoint(
    spec: AgentSpec,
    network: Sb3Network,
    weights: dict[str, Tensor],
    env: str | MakeEnv | None,
    supplied: Any,
) -> Agent:
    """`supplied` is an SB3 model or its agent, to take classes of the user's own from."""
    options = _with_names(as_data(dict(network.description)))
    statistics = pop_statistics(weights)
    saved = ZipContents(
        options["policy_class"],
        options["policy_kwargs"],
        _space_from_data(options["observation_space"]),
        _space_from_data(options["action_space"]),
        weights,
        options["use_sde"],
        spec.epsilon,
    )
    if supplied is None:
        policy = build_policy(saved, None, None)
    elif hasattr(supplied, "policy_kwargs"):
        own = {k: v for k, v in supplied.policy_kwargs.items() if k not in TRAINING_ONLY}
        policy = build_policy(saved, type(supplied.policy), own)
    else:
        raise InputError("For an SB3 checkpoint, --agent must return an SB3 model built like it.")
    trained, notes = spec.env, tuple[str, ...]()
    if network.version_1_wrappers is not None:
        wrappers = _from_version_1(network.version_1_wrappers, saved.observation_space)
        trained = replace(trained, wrappers=wrappers)
        notes = (OPTIONS_ASSUMED,) * bool(set(trained.wrapper_names) & set(ATARI_WRAPPERS))
    agent = agent_from_policy(policy, statistics, trained, env, spec.epsilon, "Checkpoint")
    return replace(agent, notes=agent.notes + notes * (env is None))


def _from_version_1(stored: Sequence[Any], observations: Space[Any]) -> tuple[WrapperSpec, ...]:
    """Version 1 kept the names of wrappers, and not their options."""
    size = (observations.shape or (0, 84))[-2:][0]
    usual = dict(atari_wrappers(screen_size=size, action_repeat_probability=0.25))
    usual |= {"TimeFeatureWrapper": {}, "FlattenObservation": {}}
    return tuple(
        WrapperSpec(name, usual[name])
        if name in usual
        else WrapperSpec(f"{name} (its options were not stored)", {})
        for name, _ in stored
        if name not in (*WITHOUT_EFFECT, "NormalizeReward", "ClipRewardEnv")
    )


def _as_json(value: Any) -> Any:
    def convert(other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        kind = other if isinstance(other, type) else type(other)
        return {"class": [kind.__module__, kind.__name__]}

    return json.loads(json.dumps(value, default=convert))


def _with_names(value: Any) -> Any:
    if isinstance(value, dict):
        return (
            PickledName(*value["class"])
            if set(value) == {"class"}
            else {k: _with_names(v) for k, v in value.items()}
        )
    return [_with_names(part) for part in value] if isinstance(value, list) else value


def _space_as_data(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"parts": [[key, _space_as_data(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Box):
        low, high = (b.flat[0] if (b == b.flat[0]).all() else b for b in (space.low, space.high))
        return {"low": low, "high": high, "shape": space.shape, "dtype": np.dtype(space.dtype).name}
    if isinstance(space, spaces.MultiDiscrete):
        return {"nvec": space.nvec, "start": space.start}
    return (
        {"n": space.n, "start": space.start}
        if isinstance(space, spaces.Discrete)
        else {"bits": space.n}
    )


def _space_from_data(data: dict[str, Any]) -> Space[Any]:
    if "parts" in data:
        return spaces.Dict([(key, _space_from_data(part)) for key, part in data["parts"]])
    if "low" in data:
        if np.prod(data["shape"], dtype=float) > MOST_NUMBERS:
            raise InputError(f"A space in the file is over the limit of {MOST_NUMBERS:,} numbers.")
        low, high = (np.full(data["shape"], data[end], data["dtype"]) for end in ("low", "high"))
        return spaces.Box(low, high, dtype=data["dtype"])
    if "bits" in data:
        return spaces.MultiBinary(data["bits"])
    return spaces.MultiDiscrete(**data) if "nvec" in data else spaces.Discrete(**data)
