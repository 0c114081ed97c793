"""A linear layer with learned, factorised noise (Fortunato et al., 2018)."""

from math import sqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FIRST_NOISE = 0.5


class NoisyLinear(nn.Linear):
    """y = (W + σ_W ⊙ f(ε′) f(ε)ᵀ) x + b + σ_b ⊙ f(ε′), with f(ε) = sign(ε) √|ε|.

    Each call in training draws anew. In eval mode there is no noise.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.noise_weight = nn.Parameter(torch.full((outputs, inputs), FIRST_NOISE / sqrt(inputs)))
        self.noise_bias = nn.Parameter(torch.full((outputs,), FIRST_NOISE / sqrt(inputs)))

    def forward(self, input: Tensor) -> Tensor:
        plain = super().forward(input)
        if not self.training:
            return plain
        draws = torch.randn(self.in_features + self.out_features, device=input.device)
        noise = draws.sign() * draws.abs().sqrt()
        before, after = noise[: self.in_features], noise[self.in_features :]
        return plain + after * F.linear(input * before, self.noise_weight, self.noise_bias)
