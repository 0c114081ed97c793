"""How attacks and shifts turn the unstable direction, and what each costs in return."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlxray._internal.errors import NotApplicable
from rlxray._internal.progress import Progress
from rlxray._internal.trees import Array, Tree, map_leaves, parts_of, spread_evenly, stack, take
from rlxray.agents.agent import Agent
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs, validated
from rlxray.robustness.attacks.algorithms import ATTACKS
from rlxray.robustness.attacks.attack import Attacker, attack_each
from rlxray.robustness.curves import Condition, Gain, play_curves
from rlxray.robustness.quotient_interval import EpisodeGradients, quotient_with_interval
from rlxray.robustness.ranges import observed_space
from rlxray.robustness.shifts import SHIFTS, shift
from rlxray.robustness.stress_report import Disturbance, StressTrial
from rlxray.robustness.stress_trials import play_trials
from rlxray.robustness.unstable_directions import unstable_directions
from rlxray.rollouts.evaluate import play_episodes
from rlxray.rollouts.runner import Episode

SET_EPISODES = 10
BY_SPREAD = "A budget is a share of each feature's standard deviation in normal play."


class _Plan(NamedTuple):
    states: int
    budgets: tuple[float, ...]
    pushes: tuple[float, ...]
    unit: str
    steps: int | None = None
    """Of an attack's search. None leaves each its own."""
    steps_in_play: int | None = None
    not_played: tuple[str, ...] = ()


# A picture has thousands of numbers that add up, and its steps are slow.
_ON_IMAGES = _Plan(
    1500,
    (0.001, 0.004, 0.016),
    (0.003, 0.01, 0.03),
    "share of the range",
    8,
    4,
    ("carlini-wagner", "elastic-net"),
)
_ON_VECTORS = _Plan(4000, (0.03, 0.1, 0.3), (0.03, 0.1, 0.3, 1), "standard deviations")


class AttackCurves(NamedTuple):
    disturbances: list[Disturbance]
    states: int
    notes: tuple[str, ...]


class _States(NamedTuple):
    inputs: Inputs
    episode: Array

    @property
    def frames(self) -> Tree:
        return self.inputs.observations


def unfit_curves(reason: str) -> list[Disturbance]:
    return [replace(each, not_applicable=reason) for each, _ in _planned(_ON_VECTORS)[1:]]


def attack_curves(
    agent: Agent,
    images: bool,
    clean: StressTrial,
    gain: Gain,
    seeds: Sequence[int],
    max_steps: int,
    temperature: float,
    progress: Progress,
) -> AttackCurves:
    """The two sets of clean states come from the seeds before `seeds`."""
    plan, seed = _ON_IMAGES if images else _ON_VECTORS, seeds[0] - 2 * SET_EPISODES

    def gradients(frames: Tree, states: _States) -> EpisodeGradients:
        found = unstable_directions(
            agent, replace(states.inputs, observations=frames), temperature=temperature
        )
        return EpisodeGradients(found, states.episode)

    base_set = _collect(agent, seed, plan.states, max_steps, progress)
    base = gradients(base_set.frames, base_set)
    attacker = Attacker(agent, base_set.frames, plan.steps, by_spread=True)
    second_set = _collect(agent, seed + SET_EPISODES, plan.states, max_steps, progress)

    def measured(each: Disturbance, strength: float) -> Disturbance:
        frames: Any = second_set.frames
        try:
            if each.kind == "push":
                if each.name == "direction" and not base.found.vector.any():
                    raise NotApplicable("The policy has no direction: its gradients are zero.")
                return each
            if each.kind == "attack":
                found = attack_each(
                    attacker, second_set.inputs, each.name, strength, seed, progress
                )
                frames = found.observations
            elif each.kind == "shift":
                frames = shift(frames, each.name, strength, seed=seed, space=observed_space(agent))
        except NotApplicable as reason:
            return replace(each, not_applicable=str(reason))
        frames = parts_of(frames)

        def measure(span: slice) -> tuple[Array, Array]:
            before, memory = take((second_set.frames, second_set.inputs.memory), span)
            return attacker.measure(before, memory, attacker.policy.flat(take(frames, span)))

        batches = attacker.policy.in_batches(measure, len(second_set.episode))
        sizes, flips = np.hstack([found for _, found in batches])
        quotient = quotient_with_interval(base, gradients(frames, second_set))
        return replace(
            each, strength=strength, quotient=quotient, success_rate=flips.mean(), size=sizes.mean()
        )

    def play(conditions: Sequence[Condition]) -> dict[Condition, StressTrial]:
        return play_trials(
            Attacker(agent, base_set.frames, plan.steps_in_play, by_spread=True),
            take(base_set.frames, slice(None, None, 50)),
            base.found.vector,
            conditions,
            seeds,
            max_steps,
            lambda done: progress("Playing under attack", done, len(conditions) * len(seeds)),
        )

    planned = [
        (measured(each, ladder[len(ladder) // 2]), ladder) for each, ladder in _planned(plan)
    ]
    ladders = [
        [Condition(each.name, strength) for strength in ladder]
        for each, ladder in planned[1:]
        if not each.not_applicable and each.name not in plan.not_played
    ]
    curves = play_curves(ladders, play, gain, together=not images) | {"clean": (clean,)}
    found = [replace(each, trials=curves.get(each.name, ())) for each, _ in planned]
    return AttackCurves(
        [replace(each, breaking_point=gain.breaking_point(each.trials, 0)) for each in found],
        len(second_set.episode),
        (*base.found.notes, *[BY_SPREAD] * (not images)),
    )


def _planned(plan: _Plan) -> list[tuple[Disturbance, tuple[float, ...]]]:
    """Each with its strengths."""
    push_unit, budget_unit = f"root mean square, in {plan.unit}", f"{plan.unit}, for each number"
    return [
        (Disturbance("clean", "clean"), (0.0,)),
        *((Disturbance(name, "push", push_unit), plan.pushes) for name in ("direction", "random")),
        *(
            (
                Disturbance(name, "attack", budget_unit),
                (np.inf,) if way.seeks_flip else plan.budgets,
            )
            for name, way in ATTACKS.items()
        ),
        *(
            (Disturbance(name, "shift", way.unit, title=way.title), way.ladder)
            for name, way in SHIFTS.items()
        ),
    ]


def _collect(agent: Agent, seed: int, states: int, max_steps: int, progress: Progress) -> _States:
    """Each episode is thinned evenly as it goes, so that memory does not grow with its length."""
    each = states // SET_EPISODES

    def keep(frames: Tree, memory: Tree, episodes: Sequence[Episode]) -> Tree:
        for row, episode in enumerate(episodes):
            every, kept = episode.scratch or (1, list[Any]())
            if episode.length % every == 0:
                state = map_leaves(np.copy, take(frames, row))
                kept.append(
                    (
                        state,
                        map_leaves(lambda m: as_array(m).copy(), take(memory, row)),
                        episode.number,
                    )
                )
            episode.scratch = (2 * every, kept[::2]) if len(kept) > 4 * each else (every, kept)
        return frames

    labels, episodes = play_episodes(
        agent,
        range(seed, seed + SET_EPISODES),
        SET_EPISODES,
        max_steps,
        lambda done: progress("Playing clean episodes", done, SET_EPISODES),
        keep,
        summarise=lambda episode: spread_evenly(stack(episode.scratch[1]), each),
    )
    frames, memory, numbers = map_leaves(
        lambda *parts: np.concatenate(parts), *(e.scratch for e in episodes)
    )
    return _States(replace(validated(agent, frames, memory), labels=labels), numbers)
