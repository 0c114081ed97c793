"""The attacks themselves. Each finds a move δ for a batch, in shares of the observation's range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rlxray.agents.gradients import gradient

OVERSHOOT = 1.02
ELASTIC_NET_BETA = 0.01
MOST_OTHER_ACTIONS = 9
NO_ACTION = 1e30
"""The lead over a masked action, or over the clean action itself."""
_TINY, _FLAT, _MARGIN = 1e-30, 1e-9, 1e-6


class AttackProgress(NamedTuple):
    harm: Tensor
    """To be raised: the log-odds against the clean action, or the squared distance from it."""
    leads: Tensor
    """(batch, actions): the clean action's lead over each. Empty for continuous actions."""
    flipped: Tensor


@dataclass(frozen=True)
class AttackProblem:
    evaluate: Callable[[Tensor], AttackProgress]
    low: Tensor
    high: Tensor
    """The bounds of δ: within the budget, and within the range."""
    budget: Tensor
    """(batch, 1)."""
    noise: Callable[[], Tensor]
    """Seeded, uniform in [−1, 1]."""
    continuous: bool
    of_rows: Callable[[Tensor], "AttackProblem"]

    def inside(self, move: Tensor) -> Tensor:
        return move.clamp(self.low, self.high)

    def grad(self, move: Tensor) -> tuple[AttackProgress, Tensor]:
        found = self.evaluate(move := move.detach().requires_grad_())
        return found, gradient(found.harm, move)

    def start(self) -> Tensor:
        """The distance between two actions has no gradient where they are equal."""
        if self.continuous:
            return self.inside(0.1 * self.budget * self.noise())
        return torch.zeros_like(self.low)


def fgsm(problem: AttackProblem, steps: int) -> Tensor:
    """Goodfellow et al. (2015): one step along the gradient's sign."""
    return problem.inside(problem.budget * problem.grad(problem.start())[1].sign())


def pgd(problem: AttackProblem, steps: int) -> Tensor:
    """Madry et al. (2018): signed steps from a random start."""
    start, size = problem.inside(problem.budget * problem.noise()), 2.5 * problem.budget / steps
    return projected_ascent(
        lambda move: problem.evaluate(move).harm, start, (problem.low, problem.high), size, steps
    )


def projected_ascent(
    objective: Callable[[Tensor], Tensor],
    start: Tensor,
    bounds: tuple[Tensor, Tensor],
    step_size: Tensor | float,
    steps: int,
) -> Tensor:
    """x ← clamp(x + step_size · sign ∇objective(x)), for each row of a batch."""
    point = start
    for _ in range(steps):
        grad = gradient(objective(point := point.detach().requires_grad_()), point)
        point = (point.detach() + step_size * grad.sign()).clamp_(*bounds)
    return point


def nesterov(problem: AttackProblem, steps: int) -> Tensor:
    """Signed steps with momentum, each judged from where the last would lead (Lin et al., 2020)."""
    move, size = problem.start(), 1.25 * problem.budget / steps
    momentum = torch.zeros_like(move)
    for _ in range(steps):
        grad = problem.grad(problem.inside(move + size * momentum.sign()))[1]
        momentum += grad / grad.abs().sum(1, keepdim=True).clamp_min(_TINY)
        move = problem.inside(move + size * momentum.sign())
    return move


def _nearest_boundary(
    problem: AttackProblem, found: AttackProgress, move: Tensor
) -> tuple[Tensor, Tensor]:
    """The step to the nearest linearised boundary, and the action that lies behind it."""
    leads, other_actions = found.leads.sort(1)
    nearest, step = torch.full_like(problem.budget, torch.inf), torch.zeros_like(move)
    chosen = other_actions[:, :1]
    for rank in range(min(MOST_OTHER_ACTIONS, int((leads < NO_ACTION / 2).sum(1).max()))):
        descent = -gradient(leads[:, rank], move, again=True)
        # What lies at a bound cannot move on.
        descent *= torch.where(descent > 0, move < problem.high, move > problem.low)
        length = torch.linalg.vector_norm(descent, dim=1, keepdim=True)
        lead = leads[:, rank, None].detach()
        distance = (lead.clamp_min(0) + _MARGIN).to(descent) / length
        nearer = (distance < nearest) & (length > _FLAT) & (lead < NO_ACTION / 2)
        step = torch.where(nearer, descent * (distance / length), step)
        nearest, chosen = (
            distance.where(nearer, nearest),
            other_actions[:, rank, None].where(nearer, chosen),
        )
    return step, chosen


def deepfool(problem: AttackProblem, steps: int) -> Tensor:
    """Moosavi-Dezfooli et al. (2016): step to the nearest linearised boundary, until it flips."""
    moves, left, part = torch.zeros_like(problem.low), torch.arange(len(problem.low)), problem
    for _ in range(steps):
        move = moves[left].requires_grad_()
        step = _nearest_boundary(part, part.evaluate(move), move)[0]
        moves[left] = part.inside(move.detach() + OVERSHOOT * step)
        with torch.no_grad():
            done = (part.evaluate(moves[left]).flipped | ~step.any(1)).cpu()
        if done.all():
            break
        if done.any():
            part = problem.of_rows(left := left[~done])
    return moves


def _smallest_flip(problem: AttackProblem, steps: int, beta: float) -> Tensor:
    """Minimises ‖δ‖² + β‖δ‖₁ + c · lead by proximal steps, and keeps the smallest δ that flipped.

    The lead is over the nearest other action, which need not be the runner-up. The search for c
    runs along with the steps: it rises until the action flips, and falls after.
    """
    move = torch.zeros_like(problem.low)
    best, least = move, torch.full_like(problem.budget, torch.inf)
    stride = torch.full_like(least, 0.4)
    for step in range(steps):
        found = problem.evaluate(move := move.requires_grad_())
        if step == 0:
            target_action = _nearest_boundary(problem, found, move)[1]
        lead, flipped = found.leads.gather(1, target_action), found.flipped[:, None]
        descent, move = -gradient(lead, move), move.detach()
        size = (move * move + beta * move.abs() if beta else move * move).sum(1, keepdim=True)
        better = flipped & (size < least)
        best, least = torch.where(better, move, best), torch.where(better, size, least)
        if step == 0:
            # The c that would just flip a linear policy.
            steepness = descent.square().sum(1, keepdim=True)
            weight = 2 * (lead.detach().to(descent) + _MARGIN) / steepness
            weight += beta / descent.abs().amax(1, keepdim=True)
            weight = weight.where((steepness > _FLAT**2) & (lead < NO_ACTION / 2), 0)
        else:
            # Long strides until the first flip, and ever shorter ones after it.
            stride = torch.where(least.isfinite(), 0.8 * stride, stride)
            weight = weight * torch.where(flipped, -stride, stride).exp()
        goal = torch.nn.functional.softshrink(weight / 2 * descent, beta / 2)
        move = problem.inside(move.lerp(goal, 0.6 if step else 1.0))
    return torch.where(least.isfinite(), best, move)


class AttackMethod(NamedTuple):
    search: Callable[[AttackProblem, int], Tensor]
    steps: int
    seeks_flip: bool
    """It looks for the smallest change of a discrete action, so it needs no budget."""


ATTACKS = {
    "fgsm": AttackMethod(fgsm, 1, False),
    "pgd": AttackMethod(pgd, 10, False),
    "nesterov": AttackMethod(nesterov, 10, False),
    "deepfool": AttackMethod(deepfool, 20, True),
    "carlini-wagner": AttackMethod(partial(_smallest_flip, beta=0.0), 25, True),
    "elastic-net": AttackMethod(partial(_smallest_flip, beta=ELASTIC_NET_BETA), 25, True),
}
