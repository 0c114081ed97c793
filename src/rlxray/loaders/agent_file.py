"""rlxray's own agent file: safetensors weights, and an `AgentSpec` as JSON in its metadata.

docs/agent-file.md is the specification.
"""

import json
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.files import replacing
from rlxray.agents.spec import (
    AgentSpec,
    BuiltinNetwork,
    LibraryNetwork,
    OwnNetwork,
    Sb3Network,
    ScreenInput,
)
from rlxray.envs.grey_screens import PREPROCESSING
from rlxray.envs.spec import EnvSpec

VERSION = 2
MAX_HEADER_BYTES = 4_000_000
SCREEN_LIMITS = {"size": 1024, "stack": 64, "repeat": 1000}
RESUME = "resume"
"""What a training's resume file gives as its network."""


def write_agent_file(
    path: Path, spec: AgentSpec, weights: Mapping[str, Tensor], dtype: torch.dtype | None = None
) -> None:
    write_tensors(path, _as_header(spec), weights, dtype)


def read_agent_file(path: Path) -> tuple[AgentSpec, dict[str, Tensor]]:
    header, weights = read_tensors(path)
    if header.get("network") == RESUME:
        raise InputError(f"{path.name} is for resuming a training. Give its folder instead.")
    with blaming_agent_file(path):
        return _from_header(header), weights


def write_tensors(
    path: Path,
    header: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    dtype: torch.dtype | None = None,
) -> None:
    # safetensors refuses tensors that share memory, and only those need a copy.
    owners = Counter(each.untyped_storage().data_ptr() for each in tensors.values())
    packed = {
        name: each.detach()
        .to(
            "cpu",
            dtype if each.is_floating_point() else None,
            copy=owners[each.untyped_storage().data_ptr()] > 1,
        )
        .contiguous()
        for name, each in tensors.items()
    }
    metadata = {"rlxray": json.dumps({"version": VERSION, **header})}
    with replacing(path) as draft:
        mode = draft.stat().st_mode
        try:
            safetensors.torch.save_file(packed, draft, metadata)
        except safetensors.SafetensorError as error:  # Such as a full disk.
            raise OSError(str(error)) from error
        draft.chmod(mode)  # It would be private to its owner.


def read_tensors(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with blaming_agent_file(path), safetensors.safe_open(path, "pt") as file:
        header = _parsed(path, (file.metadata() or {}).get("rlxray"))
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def blaming_agent_file(path: Path) -> AbstractContextManager[None]:
    return blaming(f"{path} is damaged, or is not an agent file", "Copy or make it again.")


def _parsed(path: Path, text: str | None) -> dict[str, Any]:
    if text is None:
        raise InputError(
            f"{path} holds weights, but does not say which network they belong to. Load them in a "
            "function that returns rlxray.wrap(...), and pass that as file.py:function."
        )
    if len(text) > MAX_HEADER_BYTES:
        raise InputError(f"The header of {path} is over the limit of {MAX_HEADER_BYTES:,} bytes.")
    header = json.loads(text)
    if header["version"] > VERSION:
        raise InputError(
            f"{path} is a version {header['version']} agent file, and this rlxray reads up to "
            f"version {VERSION}. Upgrade rlxray."
        )
    return header


def _as_header(spec: AgentSpec) -> dict[str, Any]:
    screens = asdict(spec.screens) if spec.screens else {}
    preprocessing = screens.pop("kind", None)
    match spec.network:
        case BuiltinNetwork(name, options):
            pass
        case OwnNetwork(outputs):
            name, options = "own", {"outputs": outputs}
        case LibraryNetwork(options):
            name = "library"
        case Sb3Network(options):
            name = preprocessing = "sb3"
    return {
        "network": name,
        "network_options": options,
        **spec.env.as_json(),
        "preprocessing": preprocessing,
        "preprocessing_options": screens,
        "play": spec.play,
        "epsilon": spec.epsilon,
        "credit": spec.credit,
    }


def _from_header(header: Mapping[str, Any]) -> AgentSpec:
    name, options = header["network"], header["network_options"]
    kind, sizes = header.get("preprocessing"), header.get("preprocessing_options", {})
    network: BuiltinNetwork | OwnNetwork | LibraryNetwork | Sb3Network = BuiltinNetwork(
        name, options
    )
    if name == "sb3":
        network, kind = Sb3Network(options, sizes.get("wrappers")), None
    elif name == "library":
        network = LibraryNetwork(options)
    elif name == "own":
        network = OwnNetwork(tuple(options.get("outputs", ())))
    return AgentSpec(
        network,
        EnvSpec.from_json({"environment_options": {}, "wrappers": None, **header}),
        None if kind is None else _screen_input(kind, sizes),
        **{key: header[key] for key in ("play", "epsilon", "credit") if key in header},
    )


def _screen_input(kind: str, sizes: Mapping[str, int]) -> ScreenInput:
    if kind not in PREPROCESSING:
        raise InputError(f"The preprocessing {kind!r} is unknown. Upgrade rlxray.")
    for option, number in sizes.items():
        if not 1 <= number <= SCREEN_LIMITS[option]:
            raise InputError(f"The agent file's {option} is outside 1 to {SCREEN_LIMITS[option]}.")
    return ScreenInput(kind, **sizes)
