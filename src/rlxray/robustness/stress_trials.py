"""Playing many disturbed episodes in one runner, so that attacks run on whole batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import Array, Tree, take
from rlxray.agents.outputs import as_array
from rlxray.robustness.attacks.algorithms import ATTACKS
from rlxray.robustness.attacks.attack import Attacker
from rlxray.robustness.curves import Condition
from rlxray.robustness.ranges import observed_space
from rlxray.robustness.shifts import SHIFTS, Shifter
from rlxray.robustness.stress_report import StressTrial
from rlxray.rollouts.evaluate import play_episodes
from rlxray.rollouts.runner import Episode

WIDTH = 64
MEASURED_EVERY = 10
"""Steps. Telling whether the action changed takes two more calls of the network."""


def play_trials(
    attacker: Attacker,
    reference: Tree,
    direction: Array,
    conditions: Sequence[Condition],
    seeds: Sequence[int],
    max_steps: int,
    advance: Callable[[int], None],
) -> dict[Condition, StressTrial]:
    """Each condition on each seed."""
    # Workers take episodes in turn. In this order, each has whole conditions to attack as a batch.
    pairs = [
        (condition, seed)
        for first in range(0, len(conditions), 2)
        for seed in seeds
        for condition in conditions[first : first + 2]
    ]
    jobs = [condition for condition, _ in pairs]
    disturb = _Disturber(attacker, reference, direction, jobs)
    _, episodes = play_episodes(
        attacker.policy.agent, [seed for _, seed in pairs], WIDTH, max_steps, advance, disturb
    )
    trials = {}
    for condition in conditions:
        own = [episode for episode in episodes if jobs[episode.number] == condition]
        returns = np.array([episode.score for episode in own])
        size, success = np.mean([pair for episode in own for pair in episode.scratch], axis=0)
        trials[condition] = StressTrial(
            condition.strength, returns, mean_with_interval(returns), size, success
        )
    return trials


@dataclass
class _Disturber:
    attacker: Attacker
    reference: Tree
    direction: Array
    jobs: Sequence[Condition]
    ways: dict[Any, Any] = field(default_factory=dict)
    """What stays the same for a whole episode, by its environment."""

    def __call__(self, frames: Tree, memory: Tree, episodes: Sequence[Episode]) -> Tree:
        attacker, policy = self.attacker, self.attacker.policy
        clean = policy.flat(frames)
        flat, groups = clean.clone(), defaultdict(list)
        for row, episode in enumerate(episodes):
            name, strength = self.jobs[episode.number]
            if episode.length == 0:
                episode.scratch, self.ways[episode.env] = (
                    [],
                    self._way(name, strength, episode.seed),
                )
            groups[name].append(row)
        for name, rows in groups.items():
            ways = [self.ways[episodes[row].env] for row in rows]
            if name in ATTACKS:
                budgets = np.array([self.jobs[episodes[row].number].strength for row in rows])
                moved = attacker(name, take(frames, rows), take(memory, rows), budgets, ways)[0]
                flat[rows] = policy.agent.as_input(moved)
            elif name in SHIFTS:
                for row, way in zip(rows, ways, strict=True):
                    flat[row] = policy.flat(way(take(frames, [row])))[0]
            else:
                along, across = torch.stack(ways, 1)
                flat[rows] = self._pushed(clean[rows], along, across if name == "random" else None)
        if rows := [
            row for row, episode in enumerate(episodes) if episode.length % MEASURED_EVERY == 0
        ]:
            found = attacker.measure(take(frames, rows), take(memory, rows), flat[rows])
            for row, pair in zip(rows, zip(*found, strict=True), strict=True):
                episodes[row].scratch.append(pair)
        return policy.tree(as_array(flat), frames)

    def _pushed(self, clean: Tensor, along: Tensor, across: Tensor | None) -> Tensor:
        """The range clips the two unequally, so the random push is fitted to what is left."""
        moved = self.attacker.inside(clean, along)
        if across is None:
            return moved
        length = (moved - clean).norm(dim=1, keepdim=True)
        for _ in range(3):
            left = (self.attacker.inside(clean, across) - clean).norm(dim=1, keepdim=True)
            across = across * (length / left.clamp_min(1e-30)).clamp_max(10)
        return self.attacker.inside(clean, across)

    def _way(self, name: str, strength: float, seed: int) -> Any:
        rng, agent = np.random.default_rng([seed, 2]), self.attacker.policy.agent
        if name in SHIFTS:
            return Shifter(name, strength, self.reference, observed_space(agent), seed)
        if name not in ("direction", "random"):
            return rng
        movable = self.attacker.range.scale > 0
        across, along = rng.normal(size=len(movable)) * movable, self.direction * movable
        # The direction's sign means nothing, so the episodes take turns.
        along = (-1) ** seed * (along if along.any() else across)
        along = along * strength / self.attacker.size_of(along[None])[0]
        return agent.as_input([along, across * np.linalg.norm(along) / np.linalg.norm(across)])
