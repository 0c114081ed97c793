"""Checks that the environment runs, ends, and keeps to Gymnasium's interface."""

import re

import numpy as np

from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.experiments import BROKEN, TOO_SLOW, Experiments
from rlxray.diagnosis.audit.policies import RANDOM
from rlxray.diagnosis.audit.trial import at_step
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.env_faults import ADVICE, terminated_at_limit
from rlxray.diagnosis.evidence import NoData

ENDLESS, SURELY_LONG = 15_000, 3000
_MEND_IT = "Mend that error first. An agent tries every action that the space allows."
_MAKE_IT = "Mend that error first. If it needs arguments, pass a function that supplies them."
_KEEP_TO_GYMNASIUM = (
    "Keep to Gymnasium's interface. The old Gym's had no info from `reset`, and one done flag."
)
_SAID_BETTER_HERE = re.compile(r"is -?infinity|unwrapped version|symmetric and normalized")
_JUDGED_HERE = re.compile(
    r"(?i)kwargs|determinis|random (number )?gen|within the obs|share an object"
)
"""Its failures that other checks look into. They warn if there is harm in them."""


@check("env-raises", order=1, shows_health=False)
def env_raises(lab: Experiments) -> CheckResult:
    """Whether making, resetting or stepping the environment raises an error."""
    for broken, trial in lab.breakdowns:
        if broken.kind in ("raises", "breach"):
            acted = trial is not None and len(trial.actions)
            action = f" The action was {_listed(trial.actions[-1])}." if trial and acted else ""
            return problem(
                "error",
                f"{broken.when}, the environment {broken.text}.{action}",
                _KEEP_TO_GYMNASIUM if broken.kind == "breach" else _MEND_IT if trial else _MAKE_IT,
                evidence=trial.experiment() if trial else {},
            )
    return Passed(f"It took {lab.steps_played:,} steps without an error.")


@check("env-hangs", order=2, shows_health=False)
def env_hangs(lab: Experiments) -> CheckResult:
    """Whether a call to the environment never returns."""
    for broken, trial in lab.breakdowns:
        if broken.kind == "hangs":
            return problem(
                "error",
                f"{broken.when}, the environment {broken.text}. One step may take "
                f"{lab.budget.timeout:g} seconds.",
                "Look for a loop that cannot end, or a wait for input. If it is only slow, raise "
                "--timeout.",
                evidence=trial.experiment() if trial else {},
            )
    return Passed("Every call returned.")


@check("never-ends", order=60)
def never_ends(lab: Experiments) -> CheckResult:
    """Whether episodes go on without end."""
    played = lab.played
    if lab.env.time_limit or lab.env.atari or any(trial.truncated for trial in played):
        return Passed("Episodes have a time limit.")
    ended = [len(trial) for trial in played if trial.ending]
    endless = [
        t for t in played if not (t.ending or t.breakdown) and len(t) > max(ended, default=0)
    ]
    if ended and not endless:
        return Passed(f"Every episode ended within {max(ended):,} steps.")
    policy = max(endless, key=len).order.policy if ended else RANDOM
    trial = lab.play(lab.allowance(ENDLESS / lab.budget.steps), policy, lab.seed, ENDLESS)
    if trial.ending:
        return Passed(f"{trial.how}, the episode ended after {len(trial):,} steps.")
    if len(trial) < SURELY_LONG:
        raise NoData(BROKEN if trial.breakdown else TOO_SLOW)
    return problem(
        "info" if ended else "warning",
        f"{trial.how}, the episode had not ended after {len(trial):,} steps. "
        + ("A policy like that would stall an evaluation." if ended else "No other episode ended."),
        "Wrap the environment in `gymnasium.wrappers.TimeLimit(env, steps)`.",
        evidence={"seed": lab.seed, "steps": len(trial)},
    )


@check("timeout-as-terminal", order=61)
def timeout_as_terminal(lab: Experiments) -> CheckResult:
    """Whether the time limit is reported as a termination."""
    whole = [trial for trial in lab.played if trial.ending]
    if len(whole) < 5:
        raise NoData("It needs five whole episodes.")
    lengths, terminated, truncated = map(
        np.array, zip(*((len(t), t.terminated, t.truncated) for t in whole), strict=True)
    )
    at_limit, fault = terminated_at_limit(
        lengths, terminated, truncated, lab.env.time_limit, lab.steps.before
    )
    if at_limit.sum() == terminated.sum() >= 5 and len(set(lengths[truncated])) >= 5:
        return problem(
            "warning",
            f"All {terminated.sum():,} terminations come at exactly {lengths.max():,} steps, while "
            f"{truncated.sum():,} episodes are truncated at other lengths. The flags look swapped.",
            "Return (observation, reward, terminated, truncated, info), in that order.",
            evidence={"length": int(lengths.max()), "episodes": int(at_limit.sum())},
        )
    if not fault:
        return Passed(f"Of {len(whole):,} episodes, {truncated.sum():,} were truncated.")
    return problem(
        "warning",
        f"{whole[int(at_limit.argmax())].how}, the episode is terminated at exactly "
        f"{lengths.max():,} steps, as are {at_limit.sum():,} of {len(whole):,} episodes. None is "
        "truncated. A critic is taught that the world ends at a time that it cannot see.",
        ADVICE["timeout-as-terminal"],
        evidence={"length": int(lengths.max()), "episodes": int(at_limit.sum())},
    )


@check("non-finite", order=10, shows_health=False)
def non_finite(lab: Experiments) -> CheckResult:
    """Whether an observation or a reward is ever NaN or infinite."""
    names = [*lab.env.observations.names, "the reward"]
    for trial in lab.trials:
        rows = np.column_stack(
            [trial.observations, np.append(0, trial.rewards)[: len(trial.digests)]]
        )
        for step, column in np.argwhere(~np.isfinite(rows))[:1].tolist():
            return problem(
                "error",
                f"{trial.how}, {names[column]} is {rows[step, column]} {at_step(step)}.",
                "Look for a division by zero, a log or root of a negative number, or an unstable "
                "simulation.",
                evidence={"where": names[column], **trial.experiment(step)},
            )
    return Passed(f"All of {max(lab.steps_played, len(lab.steps.rewards)):,} steps were finite.")


@check("shared-observation", order=25)
def shared_observation(lab: Experiments) -> CheckResult:
    """Whether a step changes an observation that was returned earlier."""
    for trial in lab.played:
        if step := trial.overwritten:
            return problem(
                "warning",
                f"{trial.how}, step {step} changes the observation that "
                f"{f'step {step - 1}' if step > 1 else 'the reset'} returned. A buffer or a frame "
                "stack that keeps it then holds the new state in place of the old.",
                "Return a copy, as in `return self.state.copy()`.",
                evidence=trial.experiment(step),
            )
    return Passed("Observations stayed as they were returned.")


@check("gymnasium-checker", order=300, shows_health=False)
def gymnasium_checker(lab: Experiments) -> CheckResult:
    """Whether Gymnasium's own `check_env` objects."""
    _ = lab.env
    failure, warned = lab.gymnasium_checker()
    said = [text for text in filter(None, [failure, *warned]) if not _SAID_BETTER_HERE.search(text)]
    if not said:
        return Passed("Gymnasium's check_env has no objection.")
    return problem(
        "warning" if failure and not _JUDGED_HERE.search(failure) else "info",
        f"Gymnasium's check_env {'fails' if failure else 'warns'}: {said[0].rstrip('.')}."
        + f" It has {len(said) - 1} more to say." * (len(said) > 1),
        "Run `gymnasium.utils.env_checker.check_env(env)` to see it all.",
        evidence={"error": failure, "warnings": warned},
    )


def _listed(action: Array) -> str:
    numbers = ", ".join(f"{value:.3g}" for value in action[:12]) + ", …" * (len(action) > 12)
    return numbers if len(action) == 1 else f"[{numbers}]"
