"""A policy on frames: centred input, an encoder, perhaps an LSTM, and an actor and a critic."""

from typing import Any

import torch
from torch import Tensor, nn

from rlxray._internal.trees import Tree
from rlxray.networks.encoders import AttentiveEncoder, build_encoder
from rlxray.networks.noisy import NoisyLinear

CONTRAST = 16
"""Grey levels to one unit of input. At 255, a faint ball is too small a signal to learn from."""
VALUE_LIMIT = 10.0
"""A distributional head's atoms lie evenly from minus this to this."""
PLAIN_NORM_EPSILON = 1e-5


def sharpening_epsilon(contrast: float) -> float:
    """For the LayerNorm after a mask: well above the variance of the features under a flat mask.

    Otherwise the norm scales those up for free, and the mask has no reason to sharpen.
    """
    return 0.1 * (CONTRAST / contrast) ** 2


def centred(frames: Tensor, mean: Tensor, contrast: float) -> Tensor:
    if frames.stride(1) == 1:  # Broadcasting along the innermost axis is six times slower.
        mean = mean.expand(1, *frames.shape[1:]).contiguous(memory_format=torch.channels_last)
    return (frames - mean).div_(contrast)


class FrameNetwork(nn.Module):
    """Takes (batch, stack, size, size) grey levels. Subclasses return their `outputs`."""

    outputs: tuple[str, ...]
    mean_frame: Tensor

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__()
        self.name, self.options = name, options
        self.register_buffer("mean_frame", torch.zeros(options["size"], options["size"]))

    def centred(self, frames: Tensor) -> Tensor:
        return centred(frames, self.mean_frame, self.options["contrast"])

    def first_memory(self) -> Tree:
        return None


class PixelNetwork(FrameNetwork):
    """With `q`, the actor and the critic are the two streams of a dueling head."""

    def __init__(
        self,
        name: str,
        actions: int,
        stack: int = 4,
        size: int = 84,
        contrast: float = CONTRAST,
        full: bool = False,
        biases: bool = True,
        lstm: int = 0,
        q: bool = False,
        dueling: bool = True,
        atoms: int = 1,
        noisy: bool = False,
        neck_epsilon: float = PLAIN_NORM_EPSILON,
    ) -> None:
        shape = {"actions": actions, "stack": stack, "size": size, "contrast": contrast}
        head = {
            "q": q,
            "dueling": dueling,
            "atoms": atoms,
            "noisy": noisy,
            "neck_epsilon": neck_epsilon,
        }
        super().__init__(name, **shape, full=full, biases=biases, lstm=lstm, **head)
        self.body = build_encoder(name, stack, size, full, biases)
        self.attends = isinstance(self.body, AttentiveEncoder)
        self.lstm = nn.LSTMCell(lstm, lstm) if lstm else None
        if lstm:
            # Without the norm, features that grow as the mask sharpens saturate every gate.
            self.neck = nn.Sequential(
                nn.Linear(self.body.features, lstm, biases),
                nn.LayerNorm(lstm, neck_epsilon),
                nn.ReLU(),
            )
        linear = NoisyLinear if noisy else nn.Linear

        def stream(outputs: int) -> nn.Module:
            if lstm or not self.attends:
                return linear(lstm or self.body.features, outputs)
            hidden = 256 if full else 128
            return nn.Sequential(
                linear(self.body.features, hidden), nn.ReLU(inplace=True), linear(hidden, outputs)
            )

        self.actor = stream(actions * atoms)
        self.critic = stream(atoms) if dueling else None
        self.outputs = (
            *(("q",) if q else ("logits", "value")),
            *(("memory",) if lstm else ()),
            *(("attention",) if self.attends else ()),
        )

    def forward(self, frames: Tensor, memory: Tree = None) -> tuple[Any, ...]:
        features, *attention = self.encode(frames)
        return *self.decide(features, memory), *attention

    def decide(self, features: Tensor, memory: Tree) -> tuple[Any, ...]:
        carried = []
        if self.lstm is not None:
            carried.append(self.lstm(self.neck(features), memory))
            features = carried[0][0]
        if self.options["q"]:
            return self.expectation(self.scores(features)), *carried
        assert self.critic is not None
        return self.actor(features), self.critic(features), *carried

    def encode(self, frames: Tensor) -> tuple[Any, ...]:
        """The features, and the attention if there is one."""
        encoded = self.body(self.centred(frames))
        return encoded if self.attends else (encoded,)

    def scores(self, features: Tensor) -> Tensor:
        """(batch, actions, atoms): Q-values if there is one atom, and else their logits."""
        advantages = self.actor(features).unflatten(1, (self.options["actions"], -1))
        if self.critic is None:
            return advantages
        return self.critic(features)[:, None] + advantages - advantages.mean(1, keepdim=True)

    def expectation(self, scores: Tensor) -> Tensor:
        return scores[..., 0] if scores.shape[-1] == 1 else scores.softmax(-1) @ support(scores)

    def first_memory(self) -> Tree:
        if self.lstm is None:
            return None
        return torch.zeros(self.lstm.hidden_size), torch.zeros(self.lstm.hidden_size)


def support(scores: Tensor) -> Tensor:
    return torch.linspace(-VALUE_LIMIT, VALUE_LIMIT, scores.shape[-1], device=scores.device).to(
        scores
    )
