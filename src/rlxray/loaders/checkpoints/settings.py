"""What a checkpoint leaves out, such as its activation, from the settings beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from rlxray._internal.errors import InputError, require_choice
from rlxray.loaders.checkpoints.weights import Activation
from rlxray.runs.settings_files import settings_beside

FILES = ("params/agent.yaml", "agent.yaml", "config.yaml", ".hydra/config.yaml")
CHECKPOINT_FOLDERS = ("nn", "checkpoints", "exported")
ACTIVATIONS: dict[str, Activation] = {
    "elu": nn.ELU,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "selu": nn.SELU,
    "gelu": nn.GELU,
    "mish": nn.Mish,
    "sigmoid": nn.Sigmoid,
    "softplus": nn.Softplus,
    "softsign": nn.Softsign,
    **dict.fromkeys(("silu", "swish"), nn.SiLU),
    **dict.fromkeys(("leaky_relu", "lrelu"), nn.LeakyReLU),
    **dict.fromkeys(("celu", "crelu"), nn.CELU),
    **dict.fromkeys(("identity", "none"), nn.Identity),
}


def activation_named(name: object) -> Activation:
    require_choice("activation", str(name or "none").lower(), ACTIVATIONS)
    return ACTIVATIONS[str(name or "none").lower()]


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any]
    """Flattened."""
    source: str = ""

    @classmethod
    def beside(cls, checkpoint: Path) -> "Settings":
        folder = checkpoint.absolute().parent
        for place in [folder, folder.parent][: 1 + (folder.name in CHECKPOINT_FOLDERS)]:
            for name in FILES:
                if values := settings_beside(place, name):
                    return cls(values, name)
        return cls({})

    def get(self, ending: str, default: Any = None) -> Any:
        """The least deeply nested setting whose path ends so."""
        keys = [key for key in self.values if f"/{key}".endswith(f"/{ending}")]
        return self.values[min(keys, key=lambda key: key.count("/"))] if keys else default

    def activation(self, given: str | None, *endings: str) -> tuple[Activation, str]:
        """With a sentence on where it is from. The weights fit any, so none is ever assumed."""
        if given is not None:
            return activation_named(given), ""
        for ending in endings:
            if (name := self.get(ending)) is not None:
                return activation_named(name), f"The activation is {name}, from {self.source}."
        raise self.lacking("which activation its network has", "--activation, such as elu")

    def lacking(self, what: str, option: str = "") -> InputError:
        return InputError(
            f"The checkpoint does not say {what}, and "
            + (f"neither does {self.source}. " if self.source else "no settings lie beside it. ")
            + f"Put its training's {FILES[0]} or {FILES[2]} in its folder"
            + (f", or pass {option}." if option else ".")
        )
