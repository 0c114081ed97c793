"""Playing many disturbed episodes in one arena, so that attacks run on whole batches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from rlxray.agents.arena import Game
from rlxray.agents.choosing import as_array
from rlxray.agents.evaluation import play_episodes
from rlxray.stability.attacks import Attacker
from rlxray.stability.results import Trial, mean_with_interval
from rlxray.stability.searches import METHODS
from rlxray.stability.shifts import Shifter
from rlxray.trees import Array, Tree, take

WIDTH = 36
MEASURED_EVERY = 5
"""Steps. Telling whether the action changed takes two more calls of the network."""


class Condition(NamedTuple):
    name: str
    strength: float


def play_trials(
    attacker: Attacker,
    reference: Tree,
    direction: Array,
    conditions: Sequence[Condition],
    seeds: Sequence[int],
    max_steps: int,
    advance: Callable[[int], None],
) -> tuple[dict[Condition, Trial], bool]:
    """Each condition on each seed, and whether any episode was cut."""
    jobs = [condition for condition in conditions for _ in seeds]
    disturb = _Disturber(attacker, reference, direction, jobs)
    _, games = play_episodes(
        attacker.policy.agent, [*seeds] * len(conditions), WIDTH, max_steps, advance, disturb
    )
    trials = {}
    for index, condition in enumerate(conditions):
        own = games[index * len(seeds) : (index + 1) * len(seeds)]
        returns = np.array([game.score for game in own])
        size, success = np.mean([pair for game in own for pair in game.kept], axis=0)
        trials[condition] = Trial(
            condition.strength, returns, mean_with_interval(returns), size, success
        )
    return trials, any(game.cut for game in games)


class _Disturber:
    def __init__(
        self, attacker: Attacker, reference: Tree, direction: Array, jobs: Sequence[Condition]
    ) -> None:
        self._attacker, self._reference, self._direction, self._jobs = (
            attacker,
            reference,
            direction,
            jobs,
        )
        self._ways: dict[Any, Any] = {}

    def __call__(self, frames: Tree, memory: Tree, games: Sequence[Game]) -> Tree:
        attacker, policy = self._attacker, self._attacker.policy
        clean = as_array(policy.flat(frames))
        flat, groups = clean.copy(), defaultdict(list)
        for row, game in enumerate(games):
            name, strength = self._jobs[game.number]
            if game.length == 0:
                game.kept, self._ways[game.env] = [], self._way(name, strength, game.seed)
            way = self._ways[game.env]
            if name in METHODS:
                groups[name].append(row)
            elif isinstance(way, Shifter):
                flat[row] = as_array(policy.flat(way(take(frames, [row]))))[0]
            elif way is not None:
                low, high, _ = attacker.range
                flat[row] = (clean[row] + way).clip(
                    np.minimum(low, clean[row]), np.maximum(high, clean[row])
                )
        for name, rows in groups.items():
            budgets = np.array([self._jobs[games[row].number].strength for row in rows])
            generators = [self._ways[games[row].env] for row in rows]
            flat[rows] = attacker(
                name, take(frames, rows), take(memory, rows), budgets, generators
            )[0]
        if rows := [row for row, game in enumerate(games) if game.length % MEASURED_EVERY == 0]:
            found = attacker.measure(
                take(frames, rows), take(memory, rows), torch.from_numpy(flat[rows])
            )
            for row, pair in zip(rows, zip(*found, strict=True), strict=True):
                games[row].kept.append(pair)
        return policy.tree(flat, frames)

    def _way(
        self, name: str, strength: float, seed: int
    ) -> Shifter | Array | np.random.Generator | None:
        """What stays the same for a whole episode."""
        rng, scale = np.random.default_rng([seed, 2]), self._attacker.range.scale
        if name == "clean":
            return None
        if name in METHODS:
            return rng
        if name not in ("direction", "random"):
            return Shifter(
                name, strength, self._reference, self._attacker.policy.agent.spaces[0], seed
            )
        length = strength / (
            self._attacker.size_of(self._direction[None])[0] or 1 / np.linalg.norm(scale)
        )
        # The direction's sign means nothing, so the episodes take turns.
        push = (
            (-1) ** seed * self._direction if name == "direction" else rng.normal(size=len(scale))
        )
        push = push * (scale > 0)
        return push * length / (np.linalg.norm(push) or 1)
