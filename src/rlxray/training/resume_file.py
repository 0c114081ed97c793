"""The file from which a stopped training goes on."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.privacy import without_secrets
from rlxray.loaders.agent_file import RESUME, read_tensors, write_tensors
from rlxray.networks.pixels import PLAIN_NORM_EPSILON

AGENT_FILE, RESUME_FILE = "agent.safetensors", "resume.safetensors"
FREE_TO_CHANGE = {"total_steps", "stop_at", "neck_epsilon"}


@dataclass(frozen=True)
class ResumeState:
    step: int
    solved: bool
    settings: dict[str, Any]
    tensors: dict[str, Tensor]

    @property
    def weights(self) -> dict[str, Tensor]:
        return {name: each for name, each in self.tensors.items() if not name.startswith("adam.")}

    @property
    def neck_epsilon(self) -> float:
        """It belongs to the weights. A file without it was trained with the plain norm."""
        return self.settings.get("neck_epsilon", PLAIN_NORM_EPSILON)

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        with blaming(f"{RESUME_FILE} does not fit the network", "Train into a new folder."):
            network.load_state_dict(self.weights)
        for name, weight in network.named_parameters():
            if f"adam.step.{name}" in self.tensors:
                # Fused Adam needs its averages laid out as the weight is.
                optimiser.state[weight] = {
                    "step": self.tensors[f"adam.step.{name}"].to(weight.device),
                    **{
                        part: torch.empty_like(weight).copy_(self.tensors[f"adam.{part}.{name}"])
                        for part in ("exp_avg", "exp_avg_sq")
                    },
                }


def save(
    folder: Path,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    settings: Mapping[str, Any],
    step: int,
    solved: bool,
) -> None:
    adam = {
        f"adam.{part}.{name}": tensor
        for name, weight in network.named_parameters()
        for part, tensor in optimiser.state.get(weight, {}).items()
    }
    state = {"step": step, "solved": solved, "settings": without_secrets(settings)}
    header = {"network": RESUME, "network_options": state, "environment": None}
    write_tensors(folder / RESUME_FILE, header, network.state_dict() | adam)


def load(folder: Path, settings: Mapping[str, Any]) -> ResumeState | None:
    """None for a new training. Anything else that is in the way is an error."""
    if not (folder / RESUME_FILE).exists():
        if folder.exists() and not (folder.is_dir() and _is_empty(folder)):
            raise InputError(
                f"{folder} is there already, and holds no training. Give a new folder."
            )
        return None
    header, tensors = read_tensors(folder / RESUME_FILE)
    with blaming(f"{folder / RESUME_FILE} is damaged", "Train into a new folder."):
        saved = ResumeState(**header["network_options"], tensors=tensors)
    now = json.loads(json.dumps(without_secrets(settings)))
    changes = [
        f"{name} was {was!r}, and is now {now.get(name)!r}"
        for name, was in without_secrets(saved.settings).items()
        if name not in FREE_TO_CHANGE and was != now.get(name)
    ]
    if changes:
        raise InputError(
            f"{folder} holds another training: {'; '.join(changes[:4])}. "
            "Repeat its settings to go on with it, or give a new folder."
        )
    return saved


def _is_empty(folder: Path) -> bool:
    return all(path.name.startswith(".") for path in folder.iterdir())
