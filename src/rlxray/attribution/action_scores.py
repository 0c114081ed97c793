"""Scores that ask about the greedy action alone. Each takes (rows, actions) logits or Q-values."""

import torch
from torch import Tensor

from rlxray.agents.devices import float64_device


def action_scores(before: Tensor, after: Tensor, allowed: Tensor) -> Tensor:
    """(2, rows): the drop in advantage (Huber et al., 2022), and SARFA (Puri et al., 2020).

    The advantage is out[a] − mean(out). SARFA is 2KΔp / (K + Δp), where Δp is the drop in
    softmax(out)[a] and K = 1 / (1 + KL(P‖P′)) over the other actions. A rise counts as 0 in both.
    """
    # Actions go first, since reducing along a short last axis is slow.
    both = torch.stack([before.T, after.T]).to(float64_device(before.device)).double()
    allowed = allowed.T.contiguous().to(both.device)
    both.masked_fill_(~allowed, 0)
    best = both[0].masked_fill(~allowed, -torch.inf).max(0, keepdim=True).indices
    lost = both[0] - both[1]
    advantage = lost.gather(0, best)[0] - lost.sum(0) / allowed.sum(0)

    others = both.masked_fill(~allowed.scatter(0, best, False), -1e30)
    top = others.amax(1)
    # Far below −700 the exponential is zero, and slow to compute.
    weights = (others - top[:, None]).clamp_(min=-700).exp_()
    sums = weights.sum(1)
    totals = top + sums.log()
    chances = (both.gather(1, best.expand(2, 1, -1))[:, 0] - totals).sigmoid()
    drop = chances[0] - chances[1]
    closeness = 1 / (1 + (weights[0] * lost).sum(0) / sums[0] - totals[0] + totals[1])
    sarfa = (2 * closeness * drop / (closeness + drop)).where(drop > 0, 0)
    return torch.stack([advantage.clamp_(min=0), sarfa]).to(before.device, torch.float32)
