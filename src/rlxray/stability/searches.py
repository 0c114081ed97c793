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
RIVALS = 9
NO_RIVAL = 1e30
"""The lead over a masked action, or over the clean action itself."""
_TINY, _FLAT, _MARGIN = 1e-30, 1e-9, 1e-6


class Standing(NamedTuple):
    harm: Tensor
    """To be raised: the log-odds against the clean action, or the squared distance from it."""
    leads: Tensor
    """(batch, actions): the clean action's lead over each. Empty for continuous actions."""
    flipped: Tensor


@dataclass(frozen=True)
class Problem:
    judge: Callable[[Tensor], Standing]
    low: Tensor
    high: Tensor
    """The bounds of δ: within the budget, and within the range."""
    budget: Tensor
    """(batch, 1)."""
    noise: Callable[[], Tensor]
    """Seeded, uniform in [−1, 1]."""
    continuous: bool
    of_rows: Callable[[Tensor], "Problem"]

    def inside(self, move: Tensor) -> Tensor:
        return move.clamp(self.low, self.high)

    def slope(self, move: Tensor) -> tuple[Standing, Tensor]:
        found = self.judge(move := move.detach().requires_grad_())
        return found, gradient(found.harm, move)

    def start(self) -> Tensor:
        """The distance between two actions has no slope where they are equal."""
        if self.continuous:
            return self.inside(0.1 * self.budget * self.noise())
        return torch.zeros_like(self.low)


def fgsm(problem: Problem, steps: int) -> Tensor:
    """Goodfellow et al. (2015): one step along the gradient's sign."""
    return problem.inside(problem.budget * problem.slope(problem.start())[1].sign())


def pgd(problem: Problem, steps: int) -> Tensor:
    """Madry et al. (2018): signed steps from a random start."""
    move = problem.inside(problem.budget * problem.noise())
    for _ in range(steps):
        move = problem.inside(move + 2.5 * problem.budget / steps * problem.slope(move)[1].sign())
    return move


def nesterov(problem: Problem, steps: int) -> Tensor:
    """Signed steps with momentum, each judged from where the last would lead (Lin et al., 2020)."""
    move, size = problem.start(), 1.25 * problem.budget / steps
    momentum = torch.zeros_like(move)
    for _ in range(steps):
        slope = problem.slope(problem.inside(move + size * momentum.sign()))[1]
        momentum += slope / slope.abs().sum(1, keepdim=True).clamp_min(_TINY)
        move = problem.inside(move + size * momentum.sign())
    return move


def _nearest_boundary(problem: Problem, found: Standing, move: Tensor) -> tuple[Tensor, Tensor]:
    """The step to the nearest linearised boundary, and the rival that lies behind it."""
    leads, rivals = found.leads.sort(1)
    nearest, step = torch.full_like(problem.budget, torch.inf), torch.zeros_like(move)
    chosen = rivals[:, :1]
    for rank in range(min(RIVALS, int((leads < NO_RIVAL / 2).sum(1).max()))):
        way = -gradient(leads[:, rank], move, again=True)
        # What lies at a bound cannot move on.
        way *= torch.where(way > 0, move < problem.high, move > problem.low)
        length = torch.linalg.vector_norm(way, dim=1, keepdim=True)
        lead = leads[:, rank, None].detach()
        distance = (lead.clamp_min(0) + _MARGIN).to(way) / length
        nearer = (distance < nearest) & (length > _FLAT) & (lead < NO_RIVAL / 2)
        step = torch.where(nearer, way * (distance / length), step)
        nearest, chosen = (
            distance.where(nearer, nearest),
            rivals[:, rank, None].where(nearer, chosen),
        )
    return step, chosen


def deepfool(problem: Problem, steps: int) -> Tensor:
    """Moosavi-Dezfooli et al. (2016): step to the nearest linearised boundary, until it flips."""
    moves, left, part = torch.zeros_like(problem.low), torch.arange(len(problem.low)), problem
    for _ in range(steps):
        move = moves[left].requires_grad_()
        step = _nearest_boundary(part, part.judge(move), move)[0]
        moves[left] = part.inside(move.detach() + OVERSHOOT * step)
        with torch.no_grad():
            done = (part.judge(moves[left]).flipped | ~step.any(1)).cpu()
        if done.all():
            break
        if done.any():
            part = problem.of_rows(left := left[~done])
    return moves


def _smallest_flip(problem: Problem, steps: int, beta: float) -> Tensor:
    """Minimises ‖δ‖² + β‖δ‖₁ + c · lead by proximal steps, and keeps the smallest δ that flipped.

    The lead is over the nearest rival, which need not be the runner-up. The search for c runs
    along with the steps: it rises until the action flips, and falls after.
    """
    move = torch.zeros_like(problem.low)
    best, least = move, torch.full_like(problem.budget, torch.inf)
    stride = torch.full_like(least, 0.4)
    for step in range(steps):
        found = problem.judge(move := move.requires_grad_())
        if step == 0:
            rival = _nearest_boundary(problem, found, move)[1]
        lead, flipped = found.leads.gather(1, rival), found.flipped[:, None]
        way, move = -gradient(lead, move), move.detach()
        size = (move * move + beta * move.abs() if beta else move * move).sum(1, keepdim=True)
        better = flipped & (size < least)
        best, least = torch.where(better, move, best), torch.where(better, size, least)
        if step == 0:
            # The c that would just flip a linear policy.
            steepness = way.square().sum(1, keepdim=True)
            weight = 2 * (lead.detach().to(way) + _MARGIN) / steepness
            weight += beta / way.abs().amax(1, keepdim=True)
            weight = weight.where((steepness > _FLAT**2) & (lead < NO_RIVAL / 2), 0)
        else:
            # Long strides until the first flip, and ever shorter ones after it.
            stride = torch.where(least.isfinite(), 0.8 * stride, stride)
            weight = weight * torch.where(flipped, -stride, stride).exp()
        goal = torch.nn.functional.softshrink(weight / 2 * way, beta / 2)
        move = problem.inside(move.lerp(goal, 0.6 if step else 1.0))
    return torch.where(least.isfinite(), best, move)


class Method(NamedTuple):
    search: Callable[[Problem, int], Tensor]
    steps: int
    seeks_flip: bool
    """It looks for the smallest change of a discrete action, so it needs no budget."""


METHODS = {
    "fgsm": Method(fgsm, 1, False),
    "pgd": Method(pgd, 10, False),
    "nesterov": Method(nesterov, 10, False),
    "deepfool": Method(deepfool, 20, True),
    "carlini-wagner": Method(partial(_smallest_flip, beta=0.0), 25, True),
    "elastic-net": Method(partial(_smallest_flip, beta=ELASTIC_NET_BETA), 25, True),
}
