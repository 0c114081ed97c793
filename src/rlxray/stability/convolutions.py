"""Making a network's convolutions quick to differentiate on a CPU, without changing the network."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode


class QuickConvolutions(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and args[0].ndim == 4:
            args = (args[0].to(memory_format=torch.channels_last), *args[1:])
        return func(*args, **(kwargs or {}))
