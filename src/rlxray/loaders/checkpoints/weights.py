"""`Weights`: a checkpoint's tensors, and the layers that they make."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array

Activation = Callable[[], nn.Module]


class Weights:
    """It notes which tensors are used, so that a layer which we do not know is never skipped."""

    def __init__(self, tensors: Mapping[str, Tensor], path: Path) -> None:
        self.tensors = {name.replace("_orig_mod.", ""): each for name, each in tensors.items()}
        self.path = path
        self._unused = set(self.tensors)

    def has(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.tensors)

    def first(self, *prefixes: str) -> str | None:
        return next(filter(self.has, prefixes), None)

    def take(self, name: str) -> Tensor:
        self._unused.discard(name)
        return self.tensors[name].float()

    def array(self, name: str) -> Array:
        return np.atleast_1d(self.take(name).squeeze().double().numpy())

    def ignore(self, prefix: str) -> None:
        self._unused -= {name for name in self._unused if name.startswith(prefix)}

    def require_all_used(self, prefix: str) -> None:
        if left := sorted(name for name in self._unused if name.startswith(prefix)):
            raise InputError(
                f"{self.path.name} has layers that rlxray cannot rebuild, such as {left[0]}. "
                "Export the policy to ONNX and open that, or load it yourself and use rlxray.wrap."
            )

    def filled[M: nn.Module](self, prefix: str, make: Callable[[], M]) -> M:
        with torch.device("meta"):
            layer = make()
        own = {name: self.take(prefix + name) for name in layer.state_dict()}
        layer.load_state_dict(own, assign=True)
        return layer

    def linear(self, prefix: str) -> nn.Linear:
        outputs, inputs = self.tensors[f"{prefix}weight"].shape
        return self.filled(prefix, lambda: nn.Linear(inputs, outputs, self.has(f"{prefix}bias")))

    def places(self, prefix: str) -> list[int]:
        """Of the linear layers in the `Sequential` under `prefix`."""
        found = (re.fullmatch(rf"{re.escape(prefix)}(\d+)\.weight", name) for name in self.tensors)
        return sorted(int(m[1]) for m in found if m and self.tensors[m[0]].ndim == 2)

    def mlp(self, prefix: str, activation: Activation, last_too: bool = False) -> list[nn.Module]:
        """Linear layers with the activation between them."""
        pairs = [(self.linear(f"{prefix}{k}."), activation()) for k in self.places(prefix)]
        return [layer for pair in pairs for layer in pair][: None if last_too else -1]

    def rnn(self, prefix: str) -> nn.RNNBase:
        gates, inputs = self.tensors[f"{prefix}weight_ih_l0"].shape
        units = self.tensors[f"{prefix}weight_hh_l0"].shape[1]
        depth = sum(name.startswith(f"{prefix}weight_hh_l") for name in self.tensors)
        kind = {3: nn.GRU, 4: nn.LSTM}[gates // units]
        return self.filled(prefix, lambda: kind(inputs, units, depth))
