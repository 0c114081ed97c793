"""The check on the size of a run's inputs and rewards."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.checks.critic import LOW_EXPLAINED
from rlxray.diagnosis.env_faults import LARGE_FEATURE, LARGE_REWARD, TINY_FEATURE, large_feature
from rlxray.diagnosis.evidence import Evidence
from rlxray.diagnosis.finding import Finding
from rlxray.diagnosis.trends import typical
from rlxray.runs.run import Curve

FAR = "far from the ±1 that networks are set up for"


@check("bad-scale", order=242, order_if={"usual": 140, "from_start": 30})
def bad_scale(evidence: Evidence) -> CheckResult:
    """Whether inputs or rewards are far larger or smaller than the network is set up for."""
    run, inputs = evidence.run, evidence.layers["input"].get("input")
    rewards = evidence.scalar("steps/reward_mean") or _reward_a_step(evidence)
    explained = run.meaning("explained_variance")
    evidence.direct(
        inputs or (rewards and explained), f"It needs the network's inputs. {evidence.record}"
    )
    failing = explained is not None and typical(explained, 0.5) < LOW_EXPLAINED
    seen = inputs and Curve(inputs.steps, np.abs(inputs.quantiles).max(1))
    paid = rewards and Curve(rewards.steps, np.abs(rewards.values))
    found = [
        inputs and seen and _of_inputs(evidence, seen, bool(np.ptp(inputs.quantiles)), failing),
        paid
        and (failing or (inputs and evidence.weak and not explained))
        and _of_rewards(evidence, paid),
    ]
    said = [f"Inputs reach {typical(seen):.3g}."] if seen else []
    said += [f"Rewards are about {typical(paid):.3g} a step."] if paid else []
    return min(
        (each for each in found if isinstance(each, Finding)),
        key=lambda each: (each.severity == "info", bad_scale.order_of(each)),
        default=Passed(" ".join(said)),
    )


def _of_inputs(evidence: Evidence, seen: Curve, varied: bool, failing: bool) -> Finding | None:
    size, features, lengths = typical(seen), evidence.features, evidence.run.episode_curve("length")
    advice = f"Scale features to about ±1 with {_normaliser(evidence)}. Divide pixels by 255 once."
    if not (varied and (features is None or np.ptp(features, 0).any())):
        if not len(lengths.steps) or lengths.values.max() == 1:  # A bandit needs no input.
            return None
        advice = f"{evidence.audit} Floats in a space of integers look like this."
        return _finding(evidence, True, "The network's inputs never change", advice, size=size)
    if seen.values.max() < TINY_FEATURE:
        what = f"The network's inputs reach only {seen.values.max():.2g}, {FAR}"
        return _finding(evidence, not evidence.gained(8), what, advice, size=size)
    if not size > LARGE_FEATURE:
        return None
    # Rare peaks, such as contact forces, do less harm than a feature that is often large.
    usual = features is None or large_feature(features) is not None
    harm = (failing or not evidence.gained(8)) if usual else evidence.poor
    what = f"The network's inputs reach {size:.3g}{'' if usual else ' at times'}, {FAR}"
    # Numbers that grow later may be the doing of a broken policy.
    early = usual and bool(seen.values[0] > LARGE_FEATURE / 2)
    return _finding(evidence, harm, what, advice, size=size, usual=usual, from_start=early)


def _of_rewards(evidence: Evidence, paid: Curve) -> Finding | None:
    if not (size := typical(paid)) > LARGE_REWARD:
        return None
    return _finding(
        evidence,
        True,
        f"Rewards are about {size:.3g} a step, {FAR}",
        f"Scale rewards to about ±1, with {_normaliser(evidence)} or a constant.",
        "value_loss" if evidence.run.meaning("value_loss") else "return",
        size=size,
        from_start=bool(paid.values[:2].max() > LARGE_REWARD / 2),
    )


def _finding(
    evidence: Evidence,
    harm: bool,
    what: str,
    advice: str,
    chart: str = "activation",
    **facts: object,
) -> Finding:
    steps, facts = (0, evidence.run.last_step), {"usual": True, "from_start": True} | facts
    return problem(
        "warning" if harm else "info", f"{what}, {evidence.outcome}.", advice, steps, chart, facts
    )


def _normaliser(evidence: Evidence) -> str:
    return evidence.run.trainer.option_names.get("normaliser", "a running normaliser")


def _reward_a_step(evidence: Evidence) -> Curve | None:
    rows = evidence.run.episodes.select(["step", "return", "length"]).drop_null()
    steps, returns, lengths = (column.to_numpy() for column in rows.columns)
    if len(rows):
        return Curve(steps, returns / lengths)
    means, length = evidence.run.meaning("return"), evidence.run.meaning("length")
    return means and length and Curve(means.steps, means.values / np.interp(means.steps, *length))
