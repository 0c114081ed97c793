"""CleanRL's actor and critic for vectors: two separate Tanh networks."""

from math import sqrt

from torch import Tensor, nn


class MlpActorCritic(nn.Module):
    name, outputs = "mlp", ("logits", "value")

    def __init__(self, features: int, actions: int, width: int = 64) -> None:
        super().__init__()
        self.options = {"features": features, "actions": actions, "width": width}
        # A small last layer starts the policy near uniform.
        self.actor = _tower(features, width, actions, last_gain=0.01)
        self.critic = _tower(features, width, 1, last_gain=1.0)

    def first_memory(self) -> None:
        return None

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(states), self.critic(states)


def _tower(inputs: int, width: int, outputs: int, last_gain: float) -> nn.Sequential:
    layers = nn.Linear(inputs, width), nn.Linear(width, width), nn.Linear(width, outputs)
    for layer, gain in zip(layers, (sqrt(2), sqrt(2), last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])
