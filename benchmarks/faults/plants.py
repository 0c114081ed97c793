"""Ways to break a training on purpose. Each names the finding that should come first."""

from collections.abc import Callable
from dataclasses import dataclass, field

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn


@dataclass(frozen=True)
class Plant:
    code: str | None
    settings: dict = field(default_factory=dict)
    policy: dict = field(default_factory=dict)
    inner: Callable | None = None
    """Wraps the environment below the Monitor, so that the score changes too."""
    outer: Callable | None = None
    """Wraps it above the Monitor: only the learner sees this."""
    at_start: Callable | None = None
    midway: Callable | None = None
    """Called at each step of the last 35% of training, with the model and a flag for the first."""
    resume: Callable | None = None
    """Trains under a normaliser, stops at 65%, and goes on in what this makes of it."""


class Sabotage(BaseCallback):
    def __init__(self, action, from_step):
        super().__init__()
        self.action, self.from_step, self.first = action, from_step, True

    def _on_step(self):
        if self.num_timesteps >= self.from_step:
            with torch.no_grad():
                self.action(self.model, self.first)
            self.first = False
        return True


class Rewrite(gym.Wrapper):
    """`change(count, observation, action, reward, terminated, truncated)` gives the new step."""

    def __init__(self, env, change):
        super().__init__(env)
        self.change, self.count = change, 0

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.count += 1
        return *self.change(self.count, observation, action, reward, terminated, truncated), info


def rewriting(change):
    return lambda env: Rewrite(env, change)


def rewarding(reward):
    return rewriting(lambda n, o, a, r, end, cut: (o, reward(n, o, a, r, end), end, cut))


def observing(change):
    def wrap(env):
        space = gym.spaces.Box(-np.inf, np.inf, env.observation_space.shape)
        return gym.wrappers.TransformObservation(env, lambda o: change(o).astype(np.float32), space)

    return wrap


def scaled_feature(index, factor):
    return observing(lambda o: o * np.where(np.arange(len(o)) == index, factor, 1))


def actor_layers(model):
    policy = model.policy
    if hasattr(policy, "mlp_extractor"):
        parts = [policy.mlp_extractor.policy_net, policy.action_net]
    else:
        parts = (
            [policy.q_net]
            if hasattr(policy, "q_net")
            else [policy.actor.latent_pi, policy.actor.mu]
        )
    return [layer for part in parts for layer in part.modules() if isinstance(layer, nn.Linear)]


def optimisers(model):
    return [part.optimizer for part in model.policy.modules() if getattr(part, "optimizer", None)]


def bias(layer, amount, units=slice(None)):
    return lambda model: actor_layers(model)[layer].bias.data[units].add_(amount)


def sharpen(model):
    actor_layers(model)[-1].weight.data.mul_(3000)
    actor_layers(model)[-1].bias.data[0] += 12


def freeze_learning(model):
    model.lr_schedule = lambda _: 0.0


def reinitialise(model, first):
    if first:
        for layer in actor_layers(model):
            layer.reset_parameters()
        model.lr_schedule = lambda _: 1e-6


def negate_actions(model, first):
    if first:
        actor_layers(model)[-1].weight.neg_()
        model.lr_schedule = lambda _: 1e-6


def shake_weights(model, first):
    if first:
        for layer in actor_layers(model):
            layer.weight.copy_(layer.weight.std() * torch.randn_like(layer.weight))
        model.lr_schedule = lambda _: 1e-6


def poison_weight(model, first):
    if first:
        actor_layers(model)[1].weight[0, 0] = torch.inf


def shrink_gradient(factor):
    """Every hidden layer passes on only this share of its gradient, as a misplaced detach would."""

    def plant(model):
        last = actor_layers(model)[-1]
        last.register_forward_pre_hook(lambda _, x: factor * x[0] + (1 - factor) * x[0].detach())

    return plant


def freeze_critic(model):
    for part in (model.policy.mlp_extractor.value_net, model.policy.value_net):
        for weight in part.parameters():
            weight.register_hook(torch.zeros_like)


def freeze_actor(model):
    for layer in actor_layers(model):
        layer.requires_grad_(False)


def zero_gradients(model):
    """As when zero_grad comes between backward and step."""
    for optimiser in optimisers(model):
        optimiser.register_step_pre_hook(lambda own, *_: own.zero_grad())


def shuffle_returns(model):
    compute = model.rollout_buffer.compute_returns_and_advantage

    def shuffled(*arguments, **options):
        compute(*arguments, **options)
        np.random.shuffle(model.rollout_buffer.returns)

    model.rollout_buffer.compute_returns_and_advantage = shuffled


def discount(gamma):
    """The target is wrong, while the settings still show the intended discount."""

    def plant(model):
        target = getattr(model, "q_net_target", None) or model.critic_target
        factor = gamma / model.gamma
        target.register_forward_hook(
            lambda _, __, q: q * factor if torch.is_tensor(q) else tuple(x * factor for x in q)
        )

    return plant


def flatten_features(model, first):
    """Pulls every unit of the last hidden layer towards one."""
    layer = actor_layers(model)[-2]
    if first:
        model.lr_schedule = lambda _: 1e-6
    layer.weight.lerp_(layer.weight[:1].expand_as(layer.weight).clone(), 0.02)
    layer.bias.lerp_(layer.bias[:1].expand_as(layer.bias).clone(), 0.02)


def truncate_features(model, first):
    if first:
        model.lr_schedule = lambda _: 1e-6
        for layer in actor_layers(model)[:-1]:
            left, sizes, right = torch.linalg.svd(layer.weight, full_matrices=False)
            layer.weight.copy_(left[:, -1:] * sizes[-1] @ right[-1:])
            layer.bias.zero_()


SGD = {"optimizer_class": torch.optim.SGD, "optimizer_kwargs": {}}
RELU = {"activation_fn": nn.ReLU}
NO_EPSILON = {"exploration_initial_eps": 0.0, "exploration_final_eps": 0.0, "learning_starts": 0}

PLANTS = {
    "healthy": Plant(None),
    # Healthy, though unusual.
    "small-rewards": Plant(None, inner=rewarding(lambda n, o, a, r, end: r / 10)),
    "helpful-shaping": Plant(None, outer=rewarding(lambda n, o, a, r, end: r - abs(o[2]))),
    "relu": Plant(None, policy=RELU),
    "resumed": Plant(None, resume=lambda normaliser: normaliser),
    "normaliser-dropped": Plant("lost-on-resume", resume=lambda normaliser: normaliser.venv),
    "normaliser-frozen-anew": Plant(
        "lost-on-resume", resume=lambda old: VecNormalize(old.venv, training=False)
    ),
    "endless-warm-up": Plant("no-updates", {"learning_starts": 50_000}),
    "rare-training": Plant("no-updates", {"gradient_steps": 0}),
    "entropy-bonus": Plant("growing-std", {"ent_coef": 2.0, "use_sde": False}),
    "shrunken-features": Plant("bad-scale", inner=observing(lambda o: o / 255**2)),
    "features-in-microns": Plant("bad-scale", inner=observing(lambda o: o * 1e-6)),
    "nan-reward": Plant(
        "non-finite", outer=rewarding(lambda n, o, a, r, end: np.nan if n == 1500 else r)
    ),
    "inf-observation": Plant(
        "non-finite",
        outer=rewriting(
            lambda n, o, a, r, *rest: (o + np.float32(np.inf) if n == 1500 else o, r, *rest)
        ),
    ),
    "inf-weight": Plant("non-finite", midway=poison_weight),
    "speed-bonus": Plant(
        "misleading-reward", outer=rewarding(lambda n, o, a, r, end: r + 8 * o[-1] ** 2)
    ),
    "ending-bonus": Plant(
        "misleading-reward", outer=rewarding(lambda n, o, a, r, end: 30 * end - r)
    ),
    "flipped-reward": Plant("misleading-reward", outer=rewarding(lambda n, o, a, r, end: -r)),
    "drift-bonus": Plant(
        "misleading-reward", outer=rewarding(lambda n, o, a, r, end: 5 * o[1] ** 2)
    ),
    "swing-bonus": Plant(
        "misleading-reward", outer=rewarding(lambda n, o, a, r, end: r + 6 * o[3] ** 4)
    ),
    "late-flip": Plant(
        "misleading-reward", outer=rewarding(lambda n, o, a, r, end: r if n < 1200 else -r)
    ),
    "action-bonus": Plant(
        "misleading-reward",
        outer=rewarding(lambda n, o, a, r, end: 0.01 * r + np.sum(np.square(a)) - 1),
    ),
    "tiny-rate": Plant("no-learning", {"learning_rate": 1e-8}),
    "zero-schedule": Plant("no-learning", at_start=freeze_learning),
    "frozen-actor": Plant("no-learning", at_start=freeze_actor),
    "zero-gradient": Plant("no-learning", at_start=zero_gradients),
    "tiny-clip": Plant("no-learning", {"max_grad_norm": 1e-12}),
    "reinitialised": Plant("performance-collapse", midway=reinitialise),
    "negated": Plant("performance-collapse", midway=negate_actions),
    "random-weights": Plant("performance-collapse", midway=shake_weights),
    "action-bias": Plant("entropy-collapse", at_start=bias(-1, 10, 0)),
    "entropy-penalty": Plant("entropy-collapse", {"ent_coef": -3.0}),
    "sharp-start": Plant("entropy-collapse", at_start=sharpen),
    "wild-updates": Plant(
        "updates-too-large", {"learning_rate": 0.03, "n_epochs": 20, "clip_range": 10}
    ),
    "huge-rate": Plant("updates-too-large", {"learning_rate": 0.1}),
    "no-clipping": Plant(
        "updates-too-large",
        {"learning_rate": 0.01, "n_epochs": 20, "clip_range": 100, "max_grad_norm": 100},
    ),
    "no-value-loss": Plant("critic-not-learning", {"vf_coef": 0.0, "gae_lambda": 0.3}),
    "frozen-critic": Plant("critic-not-learning", {"gae_lambda": 0.3}, at_start=freeze_critic),
    "shuffled-returns": Plant("critic-not-learning", {"gae_lambda": 0.3}, at_start=shuffle_returns),
    "huge-reward": Plant("bad-scale", outer=rewarding(lambda n, o, a, r, end: 1000 * r)),
    "huge-feature": Plant("bad-scale", inner=scaled_feature(0, 1000)),
    "offset-features": Plant("bad-scale", inner=observing(lambda o: o + 500)),
    "discount-1.05": Plant(
        "value-divergence", {"target_update_interval": 10}, at_start=discount(1.05)
    ),
    "discount-1.3": Plant("value-divergence", at_start=discount(1.3)),
    "deep-sigmoid": Plant(
        "vanishing-gradients", policy={"activation_fn": nn.Sigmoid, "net_arch": [32] * 10}
    ),
    "detached": Plant("vanishing-gradients", at_start=shrink_gradient(0.0)),
    "leaky-detach": Plant("vanishing-gradients", at_start=shrink_gradient(1e-7)),
    "sgd-unclipped": Plant(
        "exploding-gradients", {"learning_rate": 0.05, "max_grad_norm": 1e30}, SGD | RELU
    ),
    "fast-sgd": Plant(
        "exploding-gradients", {"learning_rate": 0.5, "max_grad_norm": 1e30}, SGD | RELU
    ),
    "adam-unclipped": Plant(
        "exploding-gradients",
        {"learning_rate": 0.3, "max_grad_norm": 1e30},
        RELU | {"net_arch": [64] * 4},
    ),
    "dead-relus": Plant("dormant-units", policy=RELU, at_start=bias(0, -100)),
    "dead-second-layer": Plant("dormant-units", policy=RELU, at_start=bias(1, -30)),
    "saturated-tanh": Plant(
        "dormant-units", policy={"activation_fn": nn.Tanh}, at_start=bias(0, 20)
    ),
    "flattened-features": Plant("rank-collapse", midway=flatten_features),
    "truncated-features": Plant("rank-collapse", midway=truncate_features),
    "no-epsilon": Plant("poor-exploration", NO_EPSILON),
    "tiny-noise": Plant("poor-exploration", {"use_sde": False}, {"log_std_init": -7}),
    "wide-noise": Plant("action-saturation", {"use_sde": False}, {"log_std_init": 4}),
    "pinned-mean": Plant("action-saturation", at_start=bias(-1, 30)),
    "timeout-ends": Plant(
        "timeout-as-terminal",
        inner=rewriting(lambda n, o, a, r, end, cut: (o, r, end or cut, False)),
    ),
    "own-time-limit": Plant(
        "timeout-as-terminal",
        outer=rewriting(lambda n, o, a, r, end, cut: (o, r, end or cut, False)),
    ),
}
