"""The network that a checkpoint is rebuilt as: an actor, and a critic if it sees the same."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from rlxray.agents.normaliser import Normalise, NormaliserStatistics

PRIVILEGED = "Its critic sees other inputs than its actor, so there is no value and no map of it."


class Function(nn.Module):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Any:
        return self.function(x)


class WithInput(nn.Module):
    """Marks where a `Tower` joins its normalised input to its features again."""


class Heads(nn.ModuleList):
    """Several layers on the same features."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(head(x) for head in self)


class Constant(nn.Module):
    value: Tensor

    def __init__(self, value: Tensor) -> None:
        super().__init__()
        self.register_buffer("value", value)

    def forward(self, x: Tensor) -> Tensor:
        return self.value.expand(len(x), -1)


class Tower(nn.ModuleList):
    """Layers in a row, of which one may be recurrent."""

    def __init__(
        self, statistics: NormaliserStatistics | None, layers: Iterable[nn.Module]
    ) -> None:
        super().__init__([Normalise(statistics) if statistics else nn.Identity(), *layers])
        self.statistics = statistics

    @property
    def width(self) -> int:
        """Of its input."""
        first = next(m for m in self.modules() if isinstance(m, nn.Linear | nn.RNNBase))
        return first.in_features if isinstance(first, nn.Linear) else first.input_size

    def first_memory(self) -> list[Tensor]:
        return [
            torch.zeros(rnn.num_layers, rnn.hidden_size)
            for rnn in self
            if isinstance(rnn, nn.RNNBase)
            for _ in range(1 + isinstance(rnn, nn.LSTM))
        ]

    def forward(self, x: Any, memory: list[Tensor]) -> tuple[Any, list[Tensor]]:
        """It takes its own states off the front of `memory`, and returns their next values."""
        normaliser, *layers = self
        x = inputs = normaliser(x)
        states: list[Tensor] = []
        for layer in layers:
            if isinstance(layer, nn.RNNBase):
                lstm = isinstance(layer, nn.LSTM)
                before = [memory.pop(0).transpose(0, 1).contiguous() for _ in range(1 + lstm)]
                x, after = layer(x[None], tuple(before) if lstm else before[0])
                x, states = x[0], [each.transpose(0, 1) for each in (after if lstm else [after])]
            else:
                x = torch.cat([x, inputs], 1) if isinstance(layer, WithInput) else layer(x)
        return x, states


class ActorCritic(nn.Module):
    def __init__(self, actor: Tower, critic: Tower | None) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic

    def forward(self, x: Tensor, memory: Sequence[Tensor] | None = None) -> tuple[Any, ...]:
        left = list(memory or ())
        outputs, states = self.actor(x, left)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        if self.critic is not None:
            value, more = self.critic(x, left)
            outputs, states = (*outputs, value), states + more
        return outputs if memory is None else (*outputs, tuple(states))


@dataclass(frozen=True)
class Rebuilt:
    """What one library's layout makes of a checkpoint."""

    actor: Tower
    outputs: tuple[str, ...]
    """What the actor returns, as `wrap` names it."""
    critic: Tower | None = None
    notes: Sequence[str] = ()
    squash: tuple[Tensor, Tensor] | None = None
    choices: Sequence[int] = field(default=())
    """The size of each part of a MultiDiscrete action."""
    unit_actions: bool = False
    """Its actions from −1 to 1 stand for the whole range of the environment's."""


def restoring(statistics: NormaliserStatistics) -> nn.Module:
    """Undoes the normalising of a value."""
    mean, deviation, clip = statistics.mean.item(), statistics.deviation.item(), statistics.clip
    return Function(lambda value: value.clamp(-clip, clip) * deviation + mean)
