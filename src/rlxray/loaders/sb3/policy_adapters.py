"""Each family of SB3 policy as a module that returns what an `Agent` needs.

SB3's own `forward` draws an action and drops the logits, so these call the policy's parts.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Tree
from rlxray.agents.normaliser import Normalise, NormaliserStatistics
from rlxray.networks.attention import Attention
from rlxray.networks.encoders import AttentiveEncoder


class PolicyAdapter(nn.Module):
    """Takes observations as the environment gives them."""

    outputs: tuple[str, ...]
    memory: Tree = None

    def __init__(self, policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> None:
        super().__init__()
        self.policy: Any = policy
        self.training = policy.training
        self.parts = parts_of_space(policy.observation_space)
        self.normalisers = nn.ModuleList(
            Normalise(statistics[key]) if key in statistics else nn.Identity() for key in self.parts
        ).to(policy.device)
        space = policy.action_space
        self.continuous = isinstance(space, spaces.Box)
        self.bounds: Any = (
            tuple(torch.tensor(bound).flatten() for bound in (space.low, space.high))
            if self.continuous
            else None
        )
        self.squashes = self.continuous and policy.squash_output

    def __call__(self, *inputs: Tree) -> Any:
        """SB3 passes on only an extractor's features, so its attention is caught on the way."""
        if "attention" not in self.outputs:
            return super().__call__(*inputs)
        caught: list[Attention] = []
        with ExitStack() as hooks:
            for encoder in self.encoders():
                hook = encoder.register_forward_hook(lambda _, __, out: caught.append(out[1]))
                hooks.callback(hook.remove)
            returned = super().__call__(*inputs)
        # Where the critic has an extractor of its own, the actor's runs first.
        return *(returned if isinstance(returned, tuple) else (returned,)), caught[0]

    def encoders(self) -> list[nn.Module]:
        return [part for part in self.modules() if isinstance(part, AttentiveEncoder)]

    def prepared(self, observations: Tree) -> Tree:
        ready = {}
        for (key, space), normalise in zip(self.parts.items(), self.normalisers, strict=True):
            part = observations[key] if key else observations
            if part.ndim == 4 and part.shape[1:] != space.shape:
                part = part.permute(0, 3, 1, 2)
            if part.shape[1:] != space.shape:
                raise ValueError(f"the policy takes {key or 'observations'} of shape {space.shape}")
            ready[key] = normalise(part)
        return ready.get("", ready)

    def in_units(self, action: Tensor) -> Tensor:
        """From [−1, 1] to the environment's range."""
        low, high = (bound.to(action) for bound in self.bounds)
        return low + (action + 1) * (high - low) / 2

    def critic_of(self, observations: Tree, action: Tensor) -> Tensor:
        """Q(s, a) as the algorithm trusts it: the least of its critics, or TQC's mean quantile."""
        critic = self.policy.critic
        # The critic's own forward turns gradients on or off by itself.
        features = critic.extract_features(observations, critic.features_extractor)
        joined = torch.cat([features, action], dim=1)
        values = torch.cat([network(joined) for network in critic.q_networks], dim=1)
        return values.mean(1) if hasattr(critic, "n_quantiles") else values.amin(1)


class ActorCritic(PolicyAdapter):
    """PPO, A2C, TRPO and MaskablePPO."""

    def __init__(self, policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> None:
        super().__init__(policy, statistics)
        self.outputs = ("mean", "log_std", "value") if self.continuous else ("logits", "value")
        if hasattr(policy.action_dist, "apply_masking"):
            mask = torch.ones(spaces.flatdim(policy.action_space), dtype=torch.bool)
            self.memory = {"action_mask": mask}

    def forward(self, observations: Tree, memory: Tree = None) -> tuple[Any, ...]:
        return self.heads(*self.features(observations))

    def features(self, observations: Tree) -> tuple[Tensor, Tensor]:
        features = self.policy.extract_features(self.prepared(observations))
        return features if isinstance(features, tuple) else (features, features)

    def heads(self, for_actor: Tensor, for_critic: Tensor) -> tuple[Tensor, ...]:
        policy = self.policy
        if for_actor is for_critic:
            latent, critic_latent = policy.mlp_extractor(for_actor)
        else:
            latent = policy.mlp_extractor.forward_actor(for_actor)
            critic_latent = policy.mlp_extractor.forward_critic(for_critic)
        choice, value = policy.action_net(latent), policy.value_net(critic_latent)
        if not self.continuous:
            return choice, value
        log_std = _sde_log_std(policy, latent) if policy.use_sde else policy.log_std
        return choice, log_std, value


class Recurrent(ActorCritic):
    """RecurrentPPO. The memory is {"actor": (h, c), "critic": (h, c)}, each (layers, units)."""

    def __init__(self, policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> None:
        super().__init__(policy, statistics)
        self.outputs = (*self.outputs, "memory")
        zeros = torch.zeros(policy.lstm_actor.num_layers, policy.lstm_actor.hidden_size)
        sides = ("actor",) if policy.lstm_critic is None else ("actor", "critic")
        self.memory = dict.fromkeys(sides, (zeros, zeros))

    def forward(self, observations: Tree, memory: Tree = None) -> tuple[Any, ...]:
        policy, after = self.policy, {}
        for_actor, for_critic = self.features(observations)
        for_actor, after["actor"] = _lstm_step(policy.lstm_actor, for_actor, memory["actor"])
        if policy.lstm_critic is not None:
            for_critic, after["critic"] = _lstm_step(
                policy.lstm_critic, for_critic, memory["critic"]
            )
        else:
            for_critic = for_actor if policy.shared_lstm else policy.critic(for_critic)
        return *self.heads(for_actor, for_critic), after


class QValues(PolicyAdapter):
    """DQN, and QR-DQN with each action's quantiles averaged."""

    outputs = ("q",)

    def forward(self, observations: Tree) -> Tensor:
        if hasattr(self.policy, "quantile_net"):
            return self.policy.quantile_net(self.prepared(observations)).mean(1)
        return self.policy.q_net(self.prepared(observations))


class SoftActor(PolicyAdapter):
    """SAC, TQC and CrossQ."""

    outputs = ("mean", "log_std", "value")

    def forward(self, observations: Tree) -> tuple[Tensor, ...]:
        observations, actor = self.prepared(observations), self.policy.actor
        mean, log_std, extra = actor.get_action_dist_params(observations)
        if actor.use_sde:
            log_std = _sde_log_std(actor, extra["latent_sde"])
        return mean, log_std, self.critic_of(observations, mean.tanh())


class Deterministic(PolicyAdapter):
    """TD3 and DDPG."""

    outputs = ("mean", "value")

    def __init__(self, policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> None:
        super().__init__(policy, statistics)
        self.squashes = False

    def forward(self, observations: Tree) -> tuple[Tensor, ...]:
        observations = self.prepared(observations)
        action = self.policy.actor(observations)
        return self.in_units(action), self.critic_of(observations, action)


class ActorOnly(PolicyAdapter):
    """ARS."""

    def __init__(self, policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> None:
        super().__init__(policy, statistics)
        self.outputs = ("mean",) if self.continuous else ("logits",)
        self.squashes = False

    def forward(self, observations: Tree) -> Tensor:
        policy = self.policy
        features = policy.extract_features(self.prepared(observations), policy.features_extractor)
        choice = policy.action_net(features)
        return self.in_units(choice) if policy.squash_output else choice


_BY_ATTRIBUTE = {
    "lstm_actor": Recurrent,
    "mlp_extractor": ActorCritic,
    "q_net": QValues,
    "quantile_net": QValues,
    "actor_target": Deterministic,
    "actor": SoftActor,
    "action_net": ActorOnly,
}


def adapter_for(policy: Any, statistics: Mapping[str, NormaliserStatistics]) -> PolicyAdapter:
    for attribute, kind in _BY_ATTRIBUTE.items():
        if hasattr(policy, attribute):
            adapter = kind(policy, statistics)
            adapter.outputs += ("attention",) if adapter.encoders() else ()
            return adapter
    raise InputError(f"{type(policy).__name__} is no known kind of policy. Use rlxray.wrap on it.")


def parts_of_space(space: Any) -> dict[str, Any]:
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}


def _lstm_step(lstm: nn.LSTM, features: Tensor, state: Tree) -> tuple[Tensor, Tree]:
    output, after = lstm(features[None], tuple(s.transpose(0, 1).contiguous() for s in state))
    return output[0], tuple(s.transpose(0, 1) for s in after)


def _sde_log_std(owner: Any, latent: Tensor) -> Tensor:
    """The spread of gSDE's noise at one step."""
    variance = latent.square() @ owner.action_dist.get_std(owner.log_std).square()
    return (variance + owner.action_dist.epsilon).log() / 2
