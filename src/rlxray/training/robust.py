"""Losses that keep the greedy action the same within an ℓ∞ ball around each state."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlxray.networks.pixels import PixelNetwork
from rlxray.robustness.attacks.algorithms import projected_ascent

PGD_STEPS = 5
RADIAL_SHARE = 0.2


def sa_loss(network: PixelNetwork, states: Tensor, q: Tensor, radius: float) -> Tensor:
    """max(max_{y ≠ a*} upper[Q(y) − Q(a*)], −1), for each state (Zhang et al., 2020)."""
    best = q.argmax(1, keepdim=True)

    def hinge(gaps: Tensor) -> Tensor:
        return gaps.scatter(1, best, -torch.inf).amax(1).clamp_min(-1)

    if not has_interval_bounds(network):
        return _at_worst_found(network, states, radius, lambda q: hinge(q - q.gather(1, best)))
    centre, spread = _feature_bounds(network, states, radius)
    advantages, weight = network.actor(centre), network.actor.get_parameter("weight")
    slack = ((weight - weight[best]).abs() @ spread[..., None])[..., 0]
    return hinge(advantages - advantages.gather(1, best) + slack)


def radial_loss(
    network: PixelNetwork, states: Tensor, q: Tensor, actions: Tensor, radius: float
) -> Tensor:
    """Σ_y D_y · max(0, upper Q(y) − lower Q(a) + D_y / 2), with D_y = max(0, Q(a) − Q(y)) held
    constant (Oikarinen et al., 2021). A dueling head's value cancels, so it is left out."""
    taken = actions[:, None]
    lead = (q.gather(1, taken) - q).relu().detach()

    def overlap(upper: Tensor, lower: Tensor) -> Tensor:
        return (lead * (upper - lower.gather(1, taken) + lead / 2).relu()).sum(1)

    if not has_interval_bounds(network):
        return _at_worst_found(network, states, radius, lambda q: overlap(q, q))
    centre, spread = _through(network.actor, *_feature_bounds(network, states, radius))
    return overlap(centre + spread, centre - spread)


def has_interval_bounds(network: PixelNetwork) -> bool:
    return type(network.actor) is nn.Linear and network.options["atoms"] == 1


def _feature_bounds(network: PixelNetwork, states: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    """Interval propagation (Gowal et al., 2018), as a centre and a half-width."""
    low, high = (states - radius).clamp_(min=0), (states + radius).clamp_(max=255)
    bounds = network.centred((low + high) / 2), (high - low) / (2 * network.options["contrast"])
    for layer in network.body.children():
        bounds = _through(layer, *bounds)
    return bounds


def _through(layer: nn.Module, centre: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
    if isinstance(layer, nn.Conv2d):
        return layer(centre), F.conv2d(spread, layer.weight.abs(), None, layer.stride)
    if isinstance(layer, nn.Linear):
        return layer(centre), F.linear(spread, layer.weight.abs())
    low, high = layer(centre - spread), layer(centre + spread)
    return (low + high) / 2, (high - low) / 2


def _at_worst_found(
    network: PixelNetwork, states: Tensor, radius: float, loss: Callable[[Tensor], Tensor]
) -> Tensor:
    """`loss` of the Q-values at the point that projected gradient ascent finds."""
    low, high = (states - radius).clamp_(min=0), (states + radius).clamp_(max=255)
    start, size = low.lerp(high, torch.rand_like(states)), 2 * radius / PGD_STEPS
    point = projected_ascent(lambda x: loss(network(x)[0]), start, (low, high), size, PGD_STEPS)
    return loss(network(point)[0])
