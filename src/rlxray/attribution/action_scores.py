"""Scores that ask about the greedy action alone. Each takes (rows, actions) logits or Q-values."""

import numpy as np

from rlxray._internal.trees import Array


def action_scores(before: Array, after: Array, allowed: Array) -> tuple[Array, Array]:
    """The drop in advantage (Huber et al., 2022), and SARFA (Puri et al., 2020).

    The advantage is out[a] − mean(out). SARFA is 2KΔp / (K + Δp), where Δp is the drop in
    softmax(out)[a] and K = 1 / (1 + KL(P‖P′)) over the other actions. A rise counts as 0 in both.
    """
    # Actions go first, since NumPy is slow to reduce along a short last axis.
    allowed = np.ascontiguousarray(allowed.T)
    before, after = (np.where(allowed, x.T, 0).astype(float, order="C") for x in (before, after))
    best = np.where(allowed, before, -np.inf).argmax(0), np.arange(allowed.shape[1])
    lost = before - after
    advantage = lost[best] - lost.sum(0) / allowed.sum(0)

    others = allowed.copy()
    others[best] = False
    (total, probs), (total_after, _) = (_softmax(x, others) for x in (before, after))
    with np.errstate(all="ignore"):
        drop = 1 / (1 + np.exp(total - before[best])) - 1 / (1 + np.exp(total_after - after[best]))
        closeness = 1 / (1 + (probs * lost).sum(0) - total + total_after)
        sarfa = np.where(drop > 0, 2 * closeness * drop / (closeness + drop), 0)
    return advantage.clip(0), sarfa


def _softmax(scores: Array, among: Array) -> tuple[Array, Array]:
    """The log of the sum of exponentials, and the probabilities."""
    scores = np.where(among, scores, -1e30)
    top = scores.max(0)
    weights = np.exp(scores - top)
    return top + np.log(weights.sum(0)), weights / weights.sum(0)
