"""Getting frames into a network quickly."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array


def as_input(frames: Array, device: torch.device) -> Tensor:
    """(batch, stack, size, size) floats, stored channels-last: convolutions learn twice as fast."""
    batch, stack, size, _ = frames.shape
    planes = [np.ascontiguousarray(frames[:, age]).reshape(-1, size) for age in range(stack)]
    mixed = cv2.merge(planes).reshape(batch, size, size, stack)
    return torch.from_numpy(mixed).to(device).float().permute(0, 3, 1, 2)


def ready_to_train(network: Any, device: torch.device) -> Any:
    return network.to(device, memory_format=torch.channels_last)
