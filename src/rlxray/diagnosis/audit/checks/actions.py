"""Checks on the actions: their range, and whether each does anything."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from rlxray.diagnosis.audit.checks.replay import NOT_REPEATABLE, replay
from rlxray.diagnosis.audit.experiments import TOO_SLOW, Experiments
from rlxray.diagnosis.audit.policies import RANDOM, Policy, reach
from rlxray.diagnosis.audit.trial import Trial
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.env_faults import ADVICE, badly_scaled_action
from rlxray.diagnosis.evidence import NoData

SHARE, MOST_ROUNDS = 0.25, 200
FIRST_STEPS, LATER_STEPS = 12, 300
MOST_CHOICES = 64
FEWEST_CHANGES, ENOUGH_IN_A_HALF, ENOUGH_CHANGES = 100, 500, 1500
"""Steps at which two plays took different actions, and nothing came of it."""


@check("action-scale", order=30)
def action_scale(lab: Experiments) -> CheckResult:
    """Whether continuous actions range far from ±1."""
    actions = lab.env.actions
    box = np.flatnonzero(~actions.discrete)
    if not len(box):
        return Passed("The actions are discrete.")
    low, high = actions.low[box], actions.high[box]
    found = badly_scaled_action(low, high, [actions.names[k] for k in box])
    if not found:
        return Passed(f"Actions lie between {low.min():.3g} and {high.max():.3g}.")
    return problem(
        "warning",
        f"{found[1]} That hurts PPO and A2C. SAC and TD3 usually rescale by themselves.",
        ADVICE["action-scale"],
        evidence={"low": float(low[found[0]]), "high": float(high[found[0]])},
    )


@dataclass
class Suspect:
    """Policies that differ in one column only, and have so far played alike."""

    column: int
    policies: list[Policy]
    changes: int = 0
    half: tuple[float, float] | None = None
    """The part of its range in which they differ, if not all of it."""


@check("dead-action", order=35)
def dead_action(lab: Experiments) -> CheckResult:
    """Whether an action, one dimension of it or half of its range never changes anything."""
    _ = lab.played
    fresh, used = (replay(lab, RANDOM, lab.seed, copy) for copy in (lab.fresh_copy(), 0))
    if (step := fresh.first_difference(used)) is not None and step <= 2 * FIRST_STEPS:
        raise NoData(NOT_REPEATABLE)
    allowance = lab.allowance(SHARE)

    @cache
    def play(policy: Policy, seed: int) -> Trial:
        if not allowance:
            raise TimeoutError
        steps = FIRST_STEPS if seed == lab.seed else LATER_STEPS
        return lab.play(allowance, policy, seed, steps, chance=seed)

    def unrefuted(suspects: list[Suspect], enough: int) -> list[Suspect]:
        with suppress(TimeoutError):
            for seed in range(lab.seed, lab.seed + MOST_ROUNDS):
                if all(suspect.changes >= enough for suspect in suspects):
                    break
                suspects = [left for each in suspects for left in _still_alike(each, play, seed)]
        return suspects

    whole = unrefuted(_every_action(lab), ENOUGH_CHANGES)
    suspects = whole or unrefuted(_half_ranges(lab), ENOUGH_IN_A_HALF)
    dead = [suspect for suspect in suspects if suspect.changes >= FEWEST_CHANGES]
    if whole and not dead:
        raise NoData(TOO_SLOW)
    if not dead:
        return Passed("Changing any one action changed the episode.")
    return problem(
        "warning" if whole and not lab.env.atari else "info",
        f"{'; '.join(_described(lab, each) for each in dead[:4])}. Episodes of the same seed "
        f"stayed the same, although {min(each.changes for each in dead):,} of their steps took "
        "the other action.",
        "Look for a branch or an index of the action that `step` leaves out. If it is not needed, "
        "take it out of the action space."
        if whole
        else "Unless that is meant, as for an engine that is off, look for a clip or a rescaling "
        "in `step` that assumes other bounds than the action space has.",
        evidence={"actions": [_described(lab, each) for each in dead], "seed": lab.seed},
    )


def _every_action(lab: Experiments) -> list[Suspect]:
    suspects = []
    for k, (low, high) in enumerate(zip(*reach(lab.env.actions), strict=True)):
        if lab.env.actions.discrete[k]:
            values = np.arange(low, min(high + 1, low + MOST_CHOICES))
            policies = [replace(RANDOM, forced=(k, value)) for value in values]
        else:
            # Mirroring leaves a cost of energy as it is, which is all that a dead motor has.
            policies = [RANDOM, replace(RANDOM, mirrored=(k, low, high))]
        if high > low:
            suspects.append(Suspect(k, policies))
    return suspects


def _half_ranges(lab: Experiments) -> list[Suspect]:
    """A clip to [0, 1] of an action in [−1, 1] makes its lower half alike."""
    return [
        Suspect(k, [RANDOM, replace(RANDOM, mirrored=(k, *half))], half=half)
        for k, (low, high) in enumerate(zip(*reach(lab.env.actions), strict=True))
        for half in pairwise((low, (low + high) / 2, high))
        if high > low and not lab.env.actions.discrete[k]
    ]


def _still_alike(
    suspect: Suspect, play: Callable[[Policy, int], Trial], seed: int
) -> list[Suspect]:
    groups: list[list[Trial]] = []
    for trial in (play(policy, seed) for policy in suspect.policies):
        if group := next((g for g in groups if g[0].first_difference(trial) is None), None):
            group.append(trial)
        else:
            groups.append([trial])
    return [
        replace(
            suspect,
            policies=[trial.order.policy for trial in g],
            changes=suspect.changes + _changes(*g[:2]),
        )
        for g in groups
        if len(g) > 1
    ]


def _changes(one: Trial, other: Trial) -> int:
    steps = min(len(one), len(other))
    return int((one.actions[:steps] != other.actions[:steps]).any(1).sum())


def _described(lab: Experiments, suspect: Suspect) -> str:
    name = lab.env.actions.names[suspect.column]
    if suspect.half:
        return "`{}` does the same anywhere from {:.3g} to {:.3g}".format(name, *suspect.half)
    if suspect.policies[0] == RANDOM:
        return f"`{name}` does the same when it is mirrored in its range"
    *first, last = (f"{policy.forced[1]:.0f}" for policy in suspect.policies if policy.forced)
    return f"`{name}` does the same whether it is {', '.join(first)} or {last}"
