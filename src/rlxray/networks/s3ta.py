"""Soft, spatial, sequential, top-down attention (Mott et al., 2019)."""

from itertools import pairwise
from math import pi, sqrt
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlxray.networks.attention import Attention
from rlxray.networks.encoders import NATURE, convolutions, geometry
from rlxray.networks.pixels import CONTRAST, FrameNetwork

HEADS, KEYS, BASIS = 4, 8, 64
FIRST_QUERY_SIZE = 8.0


class S3ta(FrameNetwork):
    """The LSTM asks four queries of a ConvLSTM's cells. `full` gives the paper's widths."""

    outputs = ("logits", "value", "memory", "attention")

    def __init__(
        self,
        name: str,
        actions: int,
        stack: int = 1,
        size: int = 84,
        contrast: float = CONTRAST,
        full: bool = False,
        lstm: int = 256,
    ) -> None:
        shape = {"actions": actions, "stack": stack, "size": size, "contrast": contrast}
        super().__init__(name, **shape, full=full, lstm=lstm)
        channels, self.width = ((32, 64), 128) if full else ((16, 16), 16)
        self.side, self.stride, self.field = geometry(size, NATURE[:2])
        self.body = convolutions(stack, channels, NATURE[:2])
        self.gates = nn.Conv2d(channels[-1] + self.width, 4 * self.width, 3, padding=1)
        self.queries = _mlp(lstm, lstm, lstm // 2, HEADS * (KEYS + BASIS))
        told = HEADS * (self.width + 2 * BASIS) + 1 + actions
        self.answers = _mlp(told, 2 * lstm, lstm).append(nn.LayerNorm(lstm))
        # A flat head answers the same whatever it sees, so each starts out seeking something.
        first_queries = self.queries[-1].get_parameter("bias").view(HEADS, -1)
        nn.init.normal_(first_queries.detach()[:, :KEYS], std=FIRST_QUERY_SIZE)
        self.lstm = nn.LSTMCell(lstm, lstm)
        self.actor, self.critic = nn.Linear(lstm, actions), nn.Linear(lstm, 1)
        self.basis: Tensor
        self.register_buffer("basis", _spatial_basis(self.side))

    def forward(self, frames: Tensor, memory: dict[str, Tensor]) -> tuple[Any, ...]:
        return self.decide(self.encode(frames)[0], memory)

    def encode(self, frames: Tensor) -> tuple[Tensor]:
        return (self.body(self.centred(frames)),)

    def decide(self, features: Tensor, memory: dict[str, Tensor]) -> tuple[Any, ...]:
        seen = torch.cat([features, memory["vision_hidden"]], 1)
        admit, keep, show, news = self.gates(seen).chunk(4, 1)
        vision_cell = keep.sigmoid() * memory["vision_cell"] + admit.sigmoid() * news.tanh()
        vision_hidden = show.sigmoid() * vision_cell.tanh()
        keys, values = vision_hidden.flatten(2).tensor_split([KEYS], 1)

        queries = self.queries(memory["hidden"]).unflatten(1, (HEADS, -1))
        content, spatial = queries[..., :KEYS] @ keys, queries[..., KEYS:] @ self.basis
        weights = (content + spatial).softmax(2)
        told = [
            (weights @ values.mT).flatten(1),
            (weights @ self.basis.T).flatten(1),
            queries.flatten(1),
            memory["last_reward"].clamp(-1, 1)[:, None],
            F.one_hot(memory["last_action"], self.options["actions"]).to(weights),
        ]
        answer = self.answers(torch.cat(told, 1))
        hidden, cell = self.lstm(answer, (memory["hidden"], memory["cell"]))

        weights, content, spatial = (
            each.unflatten(2, (self.side, self.side)) for each in (weights, content, spatial)
        )
        return (
            self.actor(hidden),
            self.critic(hidden),
            {
                "hidden": hidden,
                "cell": cell,
                "vision_hidden": vision_hidden,
                "vision_cell": vision_cell,
            },
            Attention(weights, self.stride, self.field, terms=(content, spatial)),
        )

    def first_memory(self) -> dict[str, Tensor]:
        core = torch.zeros(self.lstm.hidden_size)
        vision = torch.zeros(self.width, self.side, self.side)
        return {
            "hidden": core,
            "cell": core,
            "vision_hidden": vision,
            "vision_cell": vision,
            "last_action": torch.tensor(0),
            "last_reward": torch.tensor(0.0),
        }


def _mlp(*widths: int) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        layers.extend([nn.Linear(inputs, outputs), nn.ReLU(inplace=True)])
    layers.pop(-1)
    return layers


def _spatial_basis(side: int) -> Tensor:
    """(64, cells): products of four sines and four cosines along each axis."""
    angles = pi * torch.outer(torch.arange(1, sqrt(BASIS) / 2 + 1), torch.arange(side) + 0.5) / side
    waves = torch.cat([angles.sin(), angles.cos()])
    return torch.einsum("uy,vx->uvyx", waves, waves).reshape(BASIS, -1)
