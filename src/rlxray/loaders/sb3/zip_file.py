"""Decoding the few things that we need from an SB3 zip."""

import base64
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from torch import Tensor

from rlxray._internal.archives import open_archive, read_member
from rlxray._internal.errors import InputError
from rlxray.loaders.pickles import PickledCall, as_data, as_dtype, read_pickle
from rlxray.loaders.torch_file import read_tensors_in

MAX_SETTINGS_BYTES = 256 << 20
MAX_PARTS = 1000
TRAINING_ONLY = ("optimizer_class", "optimizer_kwargs", "device")


@dataclass(frozen=True)
class ZipContents:
    policy_class: Any
    """Like each value of `policy_kwargs`, it may be an inert `PickledName` or `PickledCall`."""
    policy_kwargs: dict[str, Any]
    observation_space: Space[Any]
    action_space: Space[Any]
    weights: dict[str, Tensor]
    use_sde: bool
    final_epsilon: float | None
    steps: int = 0
    first_step: int = 0
    began: float = 0.0
    """Like `first_step`, it is of the last call of `learn`. In seconds since 1970."""
    used_vec_normalize: bool | None = None
    """None if the file cannot tell."""


def read_zip(path: Path) -> ZipContents:
    with open_archive(path, str(path)) as archive:
        if not {"data", "policy.pth"} <= set(archive.namelist()):
            raise InputError(
                f"{path} is not a Stable-Baselines3 model: it lacks 'data' or 'policy.pth'. "
                "Give the zip that model.save() wrote."
            )
        data = json.loads(read_member(archive, "data", MAX_SETTINGS_BYTES))

        def field(name: str) -> Any:
            value = data[name]
            pickled = isinstance(value, dict) and ":serialized:" in value
            return read_pickle(base64.b64decode(value[":serialized:"])) if pickled else value

        settings = field("policy_kwargs")
        settings = settings.items if isinstance(settings, PickledCall) else settings
        epsilon = data.get("exploration_final_eps")
        return ZipContents(
            field("policy_class"),
            as_data({key: value for key, value in settings.items() if key not in TRAINING_ONLY}),
            _space(field("observation_space")),
            _space(field("action_space")),
            read_tensors_in(
                io.BytesIO(read_member(archive, "policy.pth")), f"policy.pth in {path}"
            ),
            data.get("use_sde") is True,
            None if epsilon is None else float(as_data(field("exploration_final_eps"))),
            int(as_data(field("num_timesteps"))),
            int(as_data(field("_num_timesteps_at_start")))
            if "_num_timesteps_at_start" in data
            else 0,
            _began(data),
            _used_vec_normalize(data),
        )


def training_began(path: Path) -> float:
    """The same for every file that one call of `learn` saved."""
    with open_archive(path, str(path)) as archive:
        return _began(json.loads(read_member(archive, "data", MAX_SETTINGS_BYTES)))


def _began(data: dict[str, Any]) -> float:
    """SB3 once kept seconds, and now keeps nanoseconds."""
    time = data.get("start_time")
    return 0.0 if not isinstance(time, int | float) else time / 1e9 if time > 1e12 else time


def _used_vec_normalize(data: dict[str, Any]) -> bool | None:
    """On-policy algorithms keep the raw observation only under VecNormalize; others always do."""
    if "gae_lambda" not in data or "_last_original_obs" not in data or not data["num_timesteps"]:
        return None
    return data["_last_original_obs"] is not None


def _space(call: PickledCall, nested: bool = False) -> Space[Any]:
    """From a pickled space of Gymnasium or of any version of gym."""
    state = call.state
    if call.kind == "Dict" and not nested:
        parts = (
            state["spaces"].items if isinstance(state["spaces"], PickledCall) else state["spaces"]
        )
        if len(parts) > MAX_PARTS:
            raise InputError(f"The observation is over the limit of {MAX_PARTS:,} parts.")
        # As a list, to keep the saved order: the network joins the parts in it.
        return spaces.Dict([(key, _space(part, nested=True)) for key, part in parts.items()])
    if call.kind == "Box":
        dtype: Any = as_dtype(state["dtype"])
        low, high = (np.array(as_data(state[bound]), dtype) for bound in ("low", "high"))
        return spaces.Box(low, high, dtype=dtype)
    if call.kind == "Discrete":
        return spaces.Discrete(as_data(state["n"]), start=as_data(state.get("start", 0)))
    if call.kind == "MultiDiscrete":
        return spaces.MultiDiscrete(as_data(state["nvec"]), start=as_data(state.get("start")))
    if call.kind == "MultiBinary":
        return spaces.MultiBinary(as_data(state["n"]))
    raise InputError(f"The agent uses a {call.kind!r} space here, which SB3 policies do not take.")
