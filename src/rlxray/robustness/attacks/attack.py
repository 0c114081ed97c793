"""`attack`: small changes of the observation that are made to change the action."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import (
    InputError,
    NotApplicable,
    require_choice,
    require_positive,
)
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array, Tree, named_leaves, over_time, parts_of, take
from rlxray.agents.agent import Agent
from rlxray.agents.gradients import FlatPolicy
from rlxray.agents.output_checks import check_finite
from rlxray.agents.outputs import Outputs, as_array
from rlxray.agents.validation import Inputs, validated
from rlxray.robustness.attacks.algorithms import ATTACKS, NO_ACTION, AttackProblem, AttackProgress
from rlxray.robustness.attacks.attacked import Attacked
from rlxray.robustness.ranges import flat_range, observed_space
from rlxray.rollouts.runner import check_seed

USUAL_BUDGET = 0.01
MOVED = 0.1
"""A continuous action counts as changed if any part of it moves by this share of its range."""


def attack(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    method: str = "pgd",
    budget: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    reference: Any = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> Attacked:
    """Search for small changes to the observations that change the agent's greedy action.

    Each observation is attacked alone, with its memory held fixed. A continuous action counts as
    changed if any part of it moves by more than a tenth of its range.

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        method: `fgsm`, `pgd` or `nesterov`, which do the most harm within the budget; or
            `deepfool`, `carlini-wagner` or `elastic-net`, which seek the smallest change that flips
            a discrete action.
        budget: How far any one number may move, as a share of its range, such as 8 / 255. For an
            unbounded feature the standard deviation stands for the range. The first three methods
            default to 0.01, and the others to no limit.
        steps: The number of iterations of the search. By default each method has its own, and
            `fgsm` always takes one.
        seed: Seeds the random start, for methods that have one.
        reference: Observations that give unbounded features their scale, if not `observations`.
        device: Where to run the network. By default it runs where it already is.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `Attacked`, which `write_report` can show. Its `.observations` have the shape of those
        given, and its `.succeeded` has shape (frames,).

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Identity(), "q")  # The observation is the Q-values.
        >>> frames = np.array([[100, 104], [0, 255]], np.uint8)
        >>> attacked = rlxray.attack(agent, frames, method="fgsm", budget=8 / 255)
        >>> attacked.observations[0].tolist(), attacked.succeeded.tolist()
        ([108.0, 96.0], [True, False])
    """
    check_seed(seed)
    if isinstance(memory, str):
        raise InputError(f"The third argument is the memory. Name the attack as method={memory!r}.")
    inputs = validated(agent, observations, memory)
    usual = inputs.observations if reference is None else parts_of(reference)
    return attack_each(
        Attacker(agent.on(device), usual, steps), inputs, method, budget, seed, progress
    )


def attack_each(
    attacker: "Attacker",
    inputs: Inputs,
    method: str,
    budget: float | None,
    seed: int,
    progress: Progress,
) -> Attacked:
    frames, memory, count = inputs.observations, inputs.memory, len(inputs)
    budgets = np.full(count, attacker.budget_for(method, budget))
    generator = np.random.default_rng(seed)
    moved = np.empty((count, attacker.policy.width), np.float32)
    succeeded, l2, linf = np.empty(count, bool), np.empty(count), np.empty(count)

    def attack_span(span: slice) -> tuple[Array, Array, Array, Array]:
        generators = [generator] * len(moved[span])
        return attacker(method, take(frames, span), take(memory, span), budgets[span], generators)

    for span, found in attacker.policy.in_batches(attack_span, count):
        moved[span], succeeded[span], l2[span], linf[span] = found
        progress(f"Attacking: {method}", span.stop, count)
    return Attacked(
        over_time(attacker.policy.tree(moved, frames)), succeeded, l2, linf, method, inputs.labels
    )


class Attacker:
    """What attacks on one agent share. `reference` is a batch of its observations."""

    def __init__(
        self, agent: Agent, reference: Tree, steps: int | None = None, by_spread: bool = False
    ) -> None:
        require_positive(steps=steps)
        self.policy, self._steps = FlatPolicy(agent, reference), steps
        parts = named_leaves(reference)
        self.range = flat_range(
            {name: parts[name] for name in self.policy.shapes}, observed_space(agent), by_spread
        )
        lone = len(next(iter(parts.values()))) == 1
        if not self.range.scale.any() or (lone and self.range.unbounded.any()):
            raise InputError(
                "For an unbounded feature, a budget is a share of its standard "
                "deviation. Give several different observations, or a rollout's as `reference`."
            )
        self._low, self._high, self._scale = map(agent.as_input, self.range)

    def budget_for(self, method: str, budget: float | None) -> float:
        require_positive(budget=budget)
        require_choice("attack", method, ATTACKS)
        if budget and 1 < budget < np.inf and not self.range.unbounded.any():
            raise InputError(
                "A budget is a share of the range, "
                f"so {budget:g} is too large. For 8 grey levels, give 8 / 255."
            )
        return budget or (np.inf if ATTACKS[method].seeks_flip else USUAL_BUDGET)

    def __call__(
        self,
        method: str,
        frames: Tree,
        memory: Tree,
        budgets: Array,
        generators: Sequence[np.random.Generator],
    ) -> tuple[Array, Array, Array, Array]:
        """The flat attacked observations, whether each succeeded, and its ℓ2 and ℓ∞ size."""
        search, steps, seeks_flip = ATTACKS[method]
        flat, budget = self.policy.flat(frames), self.policy.agent.as_input(budgets[:, None])
        memory = self.policy.agent.as_memory(memory)
        with self.policy.differentiating():
            problem = self._problem(flat, frames, memory, budget, generators)
            if seeks_flip and problem.continuous:
                raise NotApplicable(
                    "It seeks a flip of the action, and these actions are continuous."
                )
            move = search(problem, self._steps or steps) * (self._scale > 0)
            with torch.no_grad():
                flipped = problem.evaluate(move).flipped
        sizes = as_array(move.norm(dim=1)), as_array(move.abs().amax(1))
        return as_array(self.inside(flat, move * self._scale)), as_array(flipped), *sizes

    def inside(self, flat: Tensor, change: Tensor) -> Tensor:
        """An observation that was outside its declared range is not dragged into it."""
        return (flat + change).clamp(self._low.minimum(flat), self._high.maximum(flat))

    def _problem(
        self,
        flat: Tensor,
        frames: Tree,
        memory: Tree,
        budget: Tensor,
        generators: Sequence[np.random.Generator],
    ) -> AttackProblem:
        policy, scale = self.policy, self._scale.clamp_min(1e-30)
        with torch.no_grad():
            clean = policy(flat, frames, memory)
        check_finite(clean, frames, "before the attack")

        def evaluate(move: Tensor) -> AttackProgress:
            return self._progress(clean, policy(flat + move * self._scale, frames, memory))

        def noise() -> Tensor:
            draws = np.empty((len(generators), policy.width), np.float32)
            for generator, row in zip(generators, draws, strict=True):
                generator.random(dtype=np.float32, out=row)
            return 2 * policy.agent.as_input(draws) - 1

        def of_rows(rows: Tensor) -> AttackProblem:
            some = take((flat, frames, memory, budget), rows.tolist())
            return self._problem(*some, [generators[row] for row in rows])  # type: ignore[call-arg]

        low = ((self._low - flat) / scale).clamp_(max=0).maximum(-budget)
        high = ((self._high - flat) / scale).clamp_(min=0).minimum(budget)
        return AttackProblem(evaluate, low, high, budget, noise, clean.kind == "mean", of_rows)

    def size_of(self, moves: Array) -> Array:
        """Each row's root mean square, as a share of the range."""
        scale = self.range.scale
        return np.sqrt(np.square(moves / np.where(scale > 0, scale, np.inf)).mean(1))

    def measure(self, frames: Tree, memory: Tree, moved: Tensor) -> tuple[Array, Array]:
        """The size of any change to `frames`, and whether it changed the action."""
        flat = self.policy.flat(frames)
        with self.policy.agent.analysing():
            clean, now = (self.policy(x.to(flat), frames, memory) for x in (flat, moved))
            return self.size_of(as_array(moved.to(flat) - flat)), as_array(
                self._progress(clean, now).flipped
            )

    def _progress(self, clean: Outputs, now: Outputs) -> AttackProgress:
        if clean.kind == "mean":
            space = self.policy.agent.spaces[1]
            bounded = isinstance(space, gym.spaces.Box) and space.is_bounded()
            low, high = (
                self.policy.agent.as_input(np.ravel(getattr(space, side) if bounded else usual))
                for side, usual in (("low", -1), ("high", 1))
            )
            span = (high - low).clamp_min(1e-30)
            taken = (
                now.actor.clamp(low, high) - clean.actor.clamp(low, high)
                if bounded
                else now.actor - clean.actor
            )
            harm = ((now.actor - clean.actor) / span).square().sum(1)
            return AttackProgress(harm, now.actor[:, :0], (taken.abs() / span).amax(1) > MOVED)
        harms, leads, flips = [], [], []
        for before, after in zip(*map(self.policy.choices, (clean, now)), strict=True):
            best = before.argmax(1, keepdim=True)
            lead = (after.gather(1, best) - after).scatter(1, best, NO_ACTION)
            harms.append((-lead).logsumexp(1))
            leads.append(lead)
            flips.append(after.argmax(1) != best[:, 0])
        return AttackProgress(
            torch.stack(harms).sum(0), torch.cat(leads, 1), torch.stack(flips).any(0)
        )
