"""From frames to features: two plain CNNs, and the attentive encoder of Pham and Cangelosi."""

from collections.abc import Sequence
from math import prod, sqrt

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from rlxray.networks.attention import Attention

Windows = Sequence[tuple[int, int]]
"""The kernel and the stride of each convolution."""
PATCHES: Windows = ((3, 3), (2, 2), (1, 1))
"""These do not overlap, so a cell describes one 6×6 patch and nothing else."""
NATURE: Windows = ((8, 4), (4, 2), (3, 1))


def convolutions(inputs: int, channels: Sequence[int], windows: Windows) -> nn.Sequential:
    layers = nn.Sequential()
    for outputs, (kernel, stride) in zip(channels, windows, strict=True):
        layers.extend([nn.Conv2d(inputs, outputs, kernel, stride), nn.ReLU(inplace=True)])
        inputs = outputs
    return layers


def geometry(size: int, windows: Windows) -> tuple[int, int, int]:
    """Cells along a side, pixels between them, and the side of their receptive field."""
    cells, apart, field = size, 1, 1
    for kernel, stride in windows:
        cells, field = (cells - kernel) // stride + 1, field + (kernel - 1) * apart
        apart *= stride
    return cells, apart, field


class PlainEncoder(nn.Sequential):
    def __init__(self, stack: int, size: int, channels: Sequence[int], features: int) -> None:
        windows = NATURE[: len(channels)]
        super().__init__(
            *convolutions(stack, channels, windows),
            nn.Flatten(),
            nn.Linear(channels[-1] * geometry(size, windows)[0] ** 2, features),
            nn.ReLU(inplace=True),
        )
        self.features = features


class AttentiveEncoder(nn.Module):
    """Cells z, a softmax α over them, and an encoding of the masked cells α·z.

    `full` gives the paper's widths, spectral norm and adaptive pooling. A flat mask shrinks the
    features 196-fold, so `biases` after it drown them, and a policy gradient never gets going.
    """

    def __init__(
        self, stack: int, size: Sequence[int], windows: Windows, full: bool, biases: bool
    ) -> None:
        super().__init__()
        channels, scoring = ((32, 64, 64), 512) if full else ((16, 32, 32), 32)
        width = channels[-1]
        _, self.stride, self.field = geometry(size[0], windows)
        self.cells = convolutions(stack, channels, windows)
        with torch.no_grad():
            for name, weight in self.cells.named_parameters():
                weight.mul_(0 if name.endswith("bias") else sqrt(2))
        self.scores = nn.Sequential(
            nn.Conv2d(width, scoring, 1), nn.ReLU(inplace=True), nn.Conv2d(scoring, 1, 1)
        )
        self.summary = nn.Sequential(
            nn.MaxPool2d(3, 2, 1),
            _Residual(width, full, biases),
            _Residual(width, full, biases),
            nn.ReLU(inplace=True),
            *([nn.AdaptiveMaxPool2d(8)] if full else []),
            nn.Flatten(),
        )
        self.features = width * prod(
            8 if full else (geometry(s, windows)[0] + 1) // 2 for s in size
        )

    def forward(self, frames: Tensor) -> tuple[Tensor, Attention]:
        cells = self.cells(frames)
        scores = self.scores(cells)
        weights = scores.flatten(1).softmax(1).view(scores.shape)
        return self.summary(cells * weights), Attention(weights, self.stride, self.field, cells)


class _Residual(nn.Sequential):
    def __init__(self, width: int, normed: bool, biases: bool) -> None:
        first, second = (nn.Conv2d(width, width, 3, padding=1, bias=biases) for _ in range(2))
        for layer in (first, second) if normed else ():
            spectral_norm(layer)
        super().__init__(nn.ReLU(), first, nn.ReLU(inplace=True), second)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def build_encoder(
    name: str, stack: int, size: int, full: bool, biases: bool
) -> PlainEncoder | AttentiveEncoder:
    if name == "cnn":  # Mnih et al. (2016)
        return PlainEncoder(stack, size, (16, 32), 256)
    if name == "nature":  # Mnih et al. (2015)
        return PlainEncoder(stack, size, (32, 64, 64), 512)
    windows = {"ife": PATCHES, "cnn-attention": NATURE}[name]
    return AttentiveEncoder(stack, (size, size), windows, full, biases)
