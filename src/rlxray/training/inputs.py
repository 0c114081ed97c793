"""Getting frames into a network quickly."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor


def as_input(frames: Tensor) -> Tensor:
    """(batch, stack, size, size) floats, stored channels-last: convolutions learn twice as fast."""
    batch, stack, size, _ = frames.shape
    if frames.is_cpu:  # OpenCV interleaves bytes several times faster than torch.
        planes = [
            np.ascontiguousarray(frames.numpy()[:, age]).reshape(-1, size) for age in range(stack)
        ]
        mixed = torch.from_numpy(cv2.merge(planes).reshape(batch, size, size, stack))
    else:
        mixed = frames.permute(0, 2, 3, 1).contiguous()
    return mixed.float().permute(0, 3, 1, 2)


def ready_to_train(network: Any, device: torch.device) -> Any:
    return network.to(device, memory_format=torch.channels_last)
