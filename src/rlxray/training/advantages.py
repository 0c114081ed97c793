"""Generalised advantage estimation (Schulman et al., 2016)."""

import torch
from torch import Tensor


def advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ended: Tensor,
    gamma: float,
    smoothing: float,
) -> Tensor:
    """A_t = δ_t + γλ A_{t+1} within an episode, where δ_t = r_t + γ V(s_{t+1}) − V(s_t).

    All are (steps, environments). `next_values` is 0 after a termination, but not after a timeout.
    """
    result = rewards + gamma * next_values - values
    carried = gamma * smoothing * ~ended
    for step in reversed(range(len(result) - 1)):
        result[step] += carried[step] * result[step + 1]
    return result


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    return 1 - torch.var(returns - values) / torch.var(returns)
