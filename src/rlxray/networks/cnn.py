"""The small convolutional actor-critic of Mnih et al. (2016), on centred frames."""

import torch
from torch import Tensor, nn

CONTRAST = 16
"""Grey levels to one unit of input. At 255, a faint ball is too small a signal to learn from."""


class SmallCnn(nn.Module):
    """(batch, stack, size, size) frames in [0, 255] in; logits and value out."""

    outputs = ("logits", "value")
    mean_frame: Tensor

    def __init__(self, actions: int, stack: int = 4, size: int = 84) -> None:
        super().__init__()
        self.options = {"actions": actions, "stack": stack, "size": size}
        side = ((size - 8) // 4 + 1 - 4) // 2 + 1
        self.register_buffer("mean_frame", torch.zeros(size, size))
        self.body = nn.Sequential(
            nn.Conv2d(stack, 16, 8, 4),
            nn.ReLU(),
            nn.Conv2d(16, 32, 4, 2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * side * side, 256),
            nn.ReLU(),
        )
        self.actor = nn.Linear(256, actions)
        self.critic = nn.Linear(256, 1)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body((frames - self.mean_frame) / CONTRAST)
        return self.actor(features), self.critic(features)
