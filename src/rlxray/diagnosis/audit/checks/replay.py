"""Checks that play the same seed and actions twice."""

from functools import partial

import numpy as np

from rlxray.diagnosis.audit.experiments import TOO_SLOW, Experiments
from rlxray.diagnosis.audit.policies import RANDOM, Policy
from rlxray.diagnosis.audit.trial import Trial, at_step
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import NoData
from rlxray.diagnosis.finding import Finding

STEPS, SHARE = 500, 0.02
MOST_SUSPECTS = 3
SLIGHT = 0.02
"""Of a feature's range."""
NOT_REPEATABLE = (
    "It needs an environment that plays the same episode for the same seed and actions."
)


def replay(lab: Experiments, policy: Policy, seed: int, copy: int = 0, chance: int = 0) -> Trial:
    if not (allowance := lab.allowance(SHARE)):
        raise NoData(TOO_SLOW)
    return lab.play(allowance, policy, seed, STEPS, copy=copy, chance=chance)


@check("reset-leak", order=20)
def reset_leak(lab: Experiments) -> CheckResult:
    """Whether something of earlier episodes survives `reset`."""
    # What only a good episode uses up, such as a coin, shows only in a good episode.
    best = max(lab.played, key=lambda trial: np.nan_to_num(trial.rewards.max())).order
    for policy, seed in dict.fromkeys([(RANDOM, lab.seed), (best.policy, best.seed)]):
        play, copy = partial(replay, lab, policy, seed), lab.fresh_copy()
        fresh = play(copy)
        for used in (copy, 0):
            episodes = sum(trial.order.copy == used for trial in lab.trials)
            if (step := fresh.first_difference(again := play(used))) is None:
                continue
            if fresh.first_difference(play(lab.fresh_copy())) is not None:
                raise NoData(NOT_REPEATABLE)
            return _leak(lab, fresh, again, step, episodes)
    return Passed(f"After {episodes:,} episodes, it replayed a seed as a fresh copy does.")


def _leak(lab: Experiments, fresh: Trial, used: Trial, step: int, episodes: int) -> Finding:
    after = (
        f"after {episodes:,} episodes" if episodes > 1 else "when the same episode is played again"
    )
    suspects = {
        name: (value, used.attributes[name])
        for name, value in fresh.attributes.items()
        if name in used.attributes and repr(value) != repr(used.attributes[name])
    }
    said = [f"{fresh.how}, {difference(lab, fresh, used, step, 'in a fresh environment', after)}."]
    for name, (ours, theirs) in list(suspects.items())[:MOST_SUSPECTS]:
        said.append(
            f"`{name}` starts with other contents."
            if isinstance(ours, tuple) or isinstance(theirs, tuple)
            else f"`{name}` starts at {ours:.4g}, and then at {theirs:.4g}."
        )
    # A physics engine may keep its contacts in another order, which changes only the last digits.
    gap = np.abs(fresh.observations[step] - used.observations[step])
    slight = step > 1 and gap.any() and (gap <= SLIGHT * np.ptp(lab.steps.after, axis=0)).all()
    if harmless := slight and not suspects:
        said.append("That is slight, and may be only rounding in a physics engine.")
    return problem(
        "info" if harmless else "warning",
        " ".join(said),
        "Set that state anew in `reset`, unless it is meant to last, as a curriculum is.",
        evidence={"attributes": list(suspects), "episodes": episodes, **fresh.experiment()},
    )


@check("unseeded", order=310, shows_health=False)
def unseeded(lab: Experiments) -> CheckResult:
    """Whether the seed given to `reset` fails to fix the episode."""
    _ = lab.played
    one, other = (replay(lab, RANDOM, lab.seed, lab.fresh_copy(), chance) for chance in (0, 1))
    if (step := one.first_difference(other)) is None:
        return Passed("Two fresh copies played the same episode for the same seed.")
    return problem(
        "info",
        f"{one.how}, {difference(lab, one, other, step, 'in one fresh copy', 'in another')}. "
        "So results cannot be repeated.",
        "Call `super().reset(seed=seed)`, and draw every random number from `self.np_random`.",
        evidence=one.experiment(step),
    )


def difference(lab: Experiments, one: Trial, other: Trial, step: int, here: str, there: str) -> str:
    """A clause on what first differs."""
    names = [*lab.env.observations.names, "the reward"]
    ours, theirs = (
        np.append(trial.observations[step], trial.rewards[step - 1] if step else 0)
        for trial in (one, other)
    )
    gaps = np.nan_to_num(np.abs(ours - theirs))
    if not gaps.any():
        what = "observation" if one.digests[step] != other.digests[step] else "episode's end"
        return f"the {what} {at_step(step)} is not the same {here} as {there}"
    k = int(gaps[:-1].argmax()) if gaps[:-1].any() else -1
    digits = next((n for n in range(3, 17) if f"{ours[k]:.{n}g}" != f"{theirs[k]:.{n}g}"), 17)
    return (
        f"{names[k]} {at_step(step)} is {ours[k]:.{digits}g} {here}, "
        f"and {theirs[k]:.{digits}g} {there}"
    )
