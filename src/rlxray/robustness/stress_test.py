"""`stress_test`: how attacks and shifts turn the direction, and what each costs in return."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from rlxray._internal.errors import NotApplicable, require_positive
from rlxray._internal.image_layout import image_layout
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import Array, Tree, map_leaves, named_leaves, parts_of, take
from rlxray.agents.agent import Agent
from rlxray.agents.labels import Labels
from rlxray.agents.output_checks import require_agent
from rlxray.agents.validation import Inputs, validated
from rlxray.robustness.attacks.algorithms import ATTACKS
from rlxray.robustness.attacks.attack import Attacker, attack
from rlxray.robustness.quotient_interval import EpisodeGradients, quotient_with_interval
from rlxray.robustness.ranges import observed_space
from rlxray.robustness.shifts import SHIFTS, shift
from rlxray.robustness.stress_report import Disturbance, DisturbanceKind, StressTest
from rlxray.robustness.stress_trials import Condition, play_trials
from rlxray.robustness.unstable_directions import unstable_directions
from rlxray.rollouts.collect import rollout

SET_EPISODES = 10
PUSH_UNIT = "root mean square, as a share of the range"
BUDGET_UNIT = "share of the range, for each number"


class _Plan(NamedTuple):
    episodes: int
    max_steps: int
    states: int
    budgets: tuple[float, ...]
    pushes: tuple[float, ...]


# A picture has thousands of numbers that add up, and its steps are slow.
_ON_IMAGES = _Plan(6, 500, 1500, (0.001, 0.004, 0.016), (0.003, 0.01, 0.03))
_ON_VECTORS = _Plan(10, 1000, 4000, (0.01, 0.03, 0.1), (0.01, 0.03, 0.1, 0.3))


class _States(NamedTuple):
    inputs: Inputs
    episode: Array

    @property
    def frames(self) -> Tree:
        return self.inputs.observations


def stress_test(
    agent: Agent,
    seed: int = 0,
    *,
    episodes: int | None = None,
    max_steps: int | None = None,
    temperature: float = 1.0,
    progress: Progress = silent,
) -> StressTest:
    """Measure what attacks, natural shifts and the unstable direction cost an agent in return.

    Episodes are played under each `attack` and `shift`, and with observations pushed along the
    unstable direction and along a random one, most of them at rising strengths. Each attack and
    shift also gets Λ (`UnstableDirections.quotient`), which falls as it turns the direction.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        seed: The first seed of the episodes. It also seeds the attacks and the shifts.
        episodes: The number of episodes at each strength: by default 6 on images, and 10 on
            vectors.
        max_steps: Where episodes are cut short: by default 500 on images, and 1,000 on vectors.
        temperature: The softmax temperature, as for `unstable_directions`.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `StressTest`, which `write_report` can show.

    Example:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> stress = rlxray.stress_test(agent, episodes=1, max_steps=2)
        >>> [trial.strength for trial in stress["pgd"].trials]
        [0.01, 0.03, 0.1]
    """
    require_agent(agent)
    require_positive(episodes=episodes, max_steps=max_steps, temperature=temperature)
    first = parts_of(rollout(agent, frames=1, seed=seed, film=False).observations)
    images = any(image_layout(part.shape[1:]) for part in named_leaves(first).values())
    plan = _ON_IMAGES if images else _ON_VECTORS
    plan = plan._replace(episodes=episodes or plan.episodes, max_steps=max_steps or plan.max_steps)

    def gradients(frames: Tree, states: _States) -> EpisodeGradients:
        found = unstable_directions(
            agent, replace(states.inputs, observations=frames), temperature=temperature
        )
        return EpisodeGradients(found, states.episode)

    base_set = _collect(agent, seed, plan, progress, "Playing the base set")
    base, attacker = gradients(base_set.frames, base_set), Attacker(agent, base_set.frames)
    second_set = _collect(agent, seed + SET_EPISODES, plan, progress, "Playing a second set")

    def measured(name: str, kind: DisturbanceKind, unit: str, strength: float) -> Disturbance:
        frames: Any = second_set.frames
        try:
            if kind == "attack":
                frames = attack(
                    agent,
                    second_set.inputs,
                    method=name,
                    budget=strength,
                    seed=seed,
                    reference=base_set.frames,
                    progress=progress,
                ).observations
            elif kind == "shift":
                frames = shift(frames, name, strength, seed=seed, space=observed_space(agent))
        except NotApplicable as reason:
            return Disturbance(name, kind, unit, str(reason))
        frames = parts_of(frames)

        def measure(span: slice) -> tuple[Array, Array]:
            clean, memory = take((second_set.frames, second_set.inputs.memory), span)
            return attacker.measure(clean, memory, attacker.policy.flat(take(frames, span)))

        batches = attacker.policy.in_batches(measure, len(second_set.episode))
        sizes, flips = np.hstack([found for _, found in batches])
        quotient = quotient_with_interval(base, gradients(frames, second_set))
        return Disturbance(name, kind, unit, None, strength, quotient, flips.mean(), sizes.mean())

    flat = (
        None if base.found.vector.any() else "The policy has no direction: its gradients are zero."
    )
    found = [
        measured("clean", "clean", "", 0.0),
        Disturbance("direction", "push", PUSH_UNIT, flat),
        Disturbance("random", "push", PUSH_UNIT),
    ]
    ladders: dict[str, tuple[float, ...]] = {
        "clean": (0.0,),
        "direction": plan.pushes,
        "random": plan.pushes,
    }
    for name, method in ATTACKS.items():
        ladders[name] = (np.inf,) if method.seeks_flip else plan.budgets
        found.append(measured(name, "attack", BUDGET_UNIT, ladders[name][len(ladders[name]) // 2]))
    for done, (name, way) in enumerate(SHIFTS.items(), 1):
        ladders[name] = way.ladder
        found.append(replace(measured(name, "shift", way.unit, way.ladder[1]), title=way.title))
        progress("Shifting", done, len(SHIFTS))

    conditions = [
        Condition(d.name, s) for d in found if not d.not_applicable for s in ladders[d.name]
    ]
    # Fresh seeds, so that the direction is judged on episodes that it was not found on.
    seeds = range(seed + 2 * SET_EPISODES, seed + 2 * SET_EPISODES + plan.episodes)
    trials, cut = play_trials(
        attacker,
        take(base_set.frames, slice(None, None, 50)),
        base.found.vector,
        conditions,
        seeds,
        plan.max_steps,
        lambda done: progress("Playing under stress", done, len(conditions) * len(seeds)),
    )
    found = [
        replace(d, trials=tuple(t for c, t in trials.items() if c.name == d.name)) for d in found
    ]
    return StressTest(
        tuple(found),
        _verdict(*found[:3]),
        len(second_set.episode),
        plan.episodes,
        plan.max_steps,
        cut,
        (*base.found.notes, *_unbounded(attacker, base_set.inputs.labels)),
        base_set.inputs.labels,
    )


def _collect(agent: Agent, seed: int, plan: _Plan, progress: Progress, stage: str) -> _States:
    """An episode at a time, thinned evenly, so that memory does not grow with its length."""
    parts = []
    for episode in range(SET_EPISODES):
        played = rollout(agent, 1, seed + episode, film=False, max_steps=plan.max_steps)
        kept = np.linspace(
            0, len(played) - 1, min(len(played), plan.states // SET_EPISODES)
        ).astype(int)
        steps = (
            parts_of(played.observations),
            parts_of(played.memory),
            np.full(len(played), episode),
        )
        parts.append(take(steps, kept))
        progress(stage, episode + 1, SET_EPISODES)
    frames, memory, numbers = map_leaves(lambda *leaves: np.concatenate(leaves), *parts)
    return _States(replace(validated(agent, frames, memory), labels=played.labels), numbers)


def _unbounded(attacker: Attacker, labels: Labels) -> list[str]:
    names = [
        name
        for part, shape in attacker.policy.shapes.items()
        for name in labels.names_of(part, shape)
    ]
    found = list(compress(names, attacker.range.unbounded))
    which = (
        "every feature"
        if len(found) == len(names)
        else ", ".join(found[:8]) + ", …" * (len(found) > 8)
    )
    return [f"The standard deviation stands for the range of what has no bounds: {which}."] * bool(
        found
    )


def _verdict(clean: Disturbance, along: Disturbance, across: Disturbance) -> str:
    """By the mean over all strengths, paired by seed. Picking the best strength would flatter."""
    if along.not_applicable:
        return along.not_applicable
    ours, theirs = (np.mean([t.returns for t in d.trials], axis=0) for d in (along, across))
    gap = mean_with_interval(theirs - ours)
    figures = (
        f"Over all strengths, the return of {clean.trials[0].score.value:.3g} becomes "
        f"{ours.mean():.3g} along the direction, and {theirs.mean():.3g} along a random one."
    )
    if gap.low is None or (np.ptp([ours, theirs, clean.trials[0].returns]) == 0 and not ours.any()):
        return (
            f"These episodes are too few or too short to tell what the direction costs. {figures}"
        )
    if gap.low > 0:
        return f"The direction costs more than a random one. {figures}"
    if gap.high is not None and gap.high < 0:
        return f"The direction costs less than a random one. {figures}"
    return f"These episodes do not show that the direction costs more than a random one. {figures}"
