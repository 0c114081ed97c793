"""Checks on the critic."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import Evidence
from rlxray.diagnosis.trends import span_where, typical
from rlxray.runs.run import Curve, rows_of

LOW_EXPLAINED = 0.05
SLACK = 1.5
VALUE_WEIGHT = "value loss's weight"


@check("critic-not-learning", order=220, order_if={"frozen": 160})
def critic_not_learning(evidence: Evidence) -> CheckResult:
    """Whether the critic fails to predict the returns."""
    how = "It needs the critic's explained variance, logged as 'explained_variance'."
    explained = evidence.direct(evidence.run.meaning("explained_variance"), how)
    level, returns = typical(explained, 0.5), evidence.returns
    varied = returns is None or np.ptp(returns.curve.values) > 0
    untouched = _critic_movement(evidence) == 0
    failing = level < LOW_EXPLAINED and evidence.poor and not evidence.fall
    if not varied or not (untouched or (failing and not _still_fitting(evidence))):
        return Passed(f"The critic explains {level:.2f} of the variance, {evidence.outcome}.")
    return problem(
        "warning",
        f"The critic explains {level:.2f} of the variance in returns"
        f"{' and its answers never change' * untouched}, {evidence.outcome}.",
        f"Check {evidence.option(VALUE_WEIGHT)}, and that the value loss reaches the critic's "
        "weights. Normalise rewards and observations."
        if untouched
        else f"{evidence.audit} No critic can predict what the observation leaves out. Then check "
        f"{evidence.option(VALUE_WEIGHT)}, and normalise rewards and observations.",
        span_where(explained, explained.values < LOW_EXPLAINED),
        "explained_variance",
        {"explained_variance": level, "frozen": bool(untouched)},
    )


def _critic_movement(evidence: Evidence) -> float | None:
    """How far the values of the probe states moved in the last half of the run, for their size."""
    probes = evidence.run.probes
    probes = probes.filter(probes["start"].to_numpy() == probes["start"].to_numpy().max(initial=0))
    if len(probes) < 3 or probes["value"].null_count:
        return None
    steps, values = probes["step"].to_numpy(), rows_of(probes["value"])
    halfway = values[min(np.searchsorted(steps, (steps[0] + steps[-1]) / 2), len(steps) - 2)]
    return float(np.abs(values[-1] - halfway).mean() / (np.abs(values[-1]).mean() or 1))


def _still_fitting(evidence: Evidence) -> bool:
    """A young critic explains nothing while it climbs from zero to the level of the returns."""
    if evidence.old:
        return False
    if (movement := _critic_movement(evidence)) is not None:
        return movement > 0.15
    loss = evidence.run.meaning("value_loss")
    return loss is None or typical(loss, 0.7) < 0.85 * typical(loss, 0, 0.3)


@check("value-divergence", order=100)
def value_divergence(evidence: Evidence) -> CheckResult:
    """Whether the critic's estimates exceed what the rewards allow."""
    run = evidence.run
    value = evidence.direct(
        run.meaning("value"), f"It needs the critic's estimates. {evidence.record}"
    )
    size = Curve(value.steps, np.abs(value.values)).finite()
    bound = evidence.direct(
        _largest_value(evidence) if len(size.steps) else None,
        "It needs the rewards, and `gamma` among the settings.",
    )
    # A fresh network answers with noise of its own, whatever the rewards.
    bound += 5 * size.values[0]
    peak = max(typical(size, 0.9), size.values[-1])
    if not peak > bound or not (peak > 3 * bound or evidence.weak or evidence.fall):
        return Passed(f"The estimates reach {peak:.3g}, and only {bound:.3g} would be too much.")
    slower = "" if evidence.on_policy else ", and update any target network more slowly"
    return problem(
        "warning",
        f"The critic's estimates reached {peak:.3g}, while these "
        f"rewards allow at most about {bound:.3g}.",
        "Check the target: a discount below 1, terminal flags, and no gradient through it. Lower "
        f"the learning rate{slower}.",
        span_where(size, size.values > bound),
        "value",
        {"value": float(peak), "bound": float(bound)},
    )


def _largest_value(evidence: Evidence) -> float | None:
    run, gamma = evidence.run, evidence.gamma
    rewards = evidence.scalar("steps/reward_peak")
    if rewards is None or gamma is None:
        # Without single rewards, the scale of whole episodes is a looser guide.
        return (
            10 * float(np.abs(evidence.returns.curve.values).max()) or None
            if evidence.returns
            else None
        )
    reward = float(rewards.finite().values.max(initial=0))
    weight, entropy = run.meaning("entropy_weight"), run.meaning("entropy")
    if weight:
        reward += typical(weight, 0, 0.5) * (
            max(1, len(run.env.actions)) + (abs(typical(entropy)) if entropy else 0)
        )
    # A timeout is bootstrapped through, so an episode's length limits only an undiscounted value.
    horizon = 1 / (1 - gamma) if gamma < 1 else run.episode_curve("length").values.max(initial=1000)
    return SLACK * reward * horizon
