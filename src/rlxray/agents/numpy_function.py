"""A policy outside torch, such as one in JAX, as a module without weights or gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from rlxray._internal.trees import Tree, map_leaves
from rlxray.agents.outputs import as_array


class NumpyFunction(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tree) -> Tree:
        returned = self.function(*map_leaves(as_array, inputs))
        return map_leaves(_as_tensor, tuple(returned) if type(returned) is list else returned)


def _as_tensor(array: Any) -> torch.Tensor:
    # A copy, since JAX's arrays are read-only.
    tensor = torch.from_numpy(np.array(array))
    return tensor.float() if tensor.is_floating_point() else tensor
