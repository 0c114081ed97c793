"""The check on the size of a run's inputs and rewards."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.checks.critic import LOW_EXPLAINED
from rlxray.diagnosis.env_faults import LARGE_FEATURE, LARGE_REWARD, TINY_FEATURE, large_feature
from rlxray.diagnosis.evidence import RECORD, Evidence
from rlxray.diagnosis.finding import Finding, Severity
from rlxray.diagnosis.trends import typical
from rlxray.runs.run import Curve


@check("bad-scale", order=225, order_if={"usual": 140, "from_start": 30})
def bad_scale(evidence: Evidence) -> CheckResult:
    """Whether inputs or rewards are far larger or smaller than the network is set up for."""
    run, inputs = evidence.run, evidence.layers["input"].get("input")
    rewards = evidence.scalar("steps/reward_mean") or _reward_a_step(evidence)
    explained = run.meaning("explained_variance")
    evidence.direct(inputs or (rewards and explained), f"It needs the network's inputs. {RECORD}")
    failing = explained is not None and typical(explained, 0.5) < LOW_EXPLAINED
    normaliser = run.trainer.option_names.get("normaliser", "a running normaliser")
    rescale = f"Scale each feature to about ±1 with {normaliser}, and divide pixels by 255 once."
    said, remark = [], None

    def found(harm: bool, what: str, advice: str, chart: str, **facts: object) -> Finding:
        message = f"{what}, far from the ±1 that networks are set up for, {evidence.outcome}."
        severity: Severity = "warning" if harm else "info"
        return problem(severity, message, advice, (0, run.last_step), chart, facts)

    if inputs:
        seen = Curve(inputs.steps, np.abs(inputs.quantiles).max(1))
        size, features = typical(seen), evidence.features
        said.append(f"Inputs reach {size:.3g}.")
        if not np.ptp(inputs.quantiles) or (features is not None and not np.ptp(features, 0).any()):
            if np.median(run.episode_curve("length").values) > 1:
                message = f"The network's inputs never change, {evidence.outcome}."
                advice = f"{evidence.audit} Floats in a space of integers look like this."
                facts = {"size": size, "from_start": True}
                return problem("warning", message, advice, (0, run.last_step), "activation", facts)
        elif seen.values.max() < TINY_FEATURE:
            what = f"The network's inputs reach only {seen.values.max():.2g}"
            return found(
                not evidence.gained(8), what, rescale, "activation", size=size, from_start=True
            )
        if size > LARGE_FEATURE:
            # Rare peaks, such as contact forces, do less harm than a feature that is always large.
            usual = features is None or large_feature(features) is not None
            # Numbers that grow later may be the doing of a broken policy.
            early = usual and bool(seen.values[0] > LARGE_FEATURE / 2)
            harm = (failing or not evidence.gained(8)) if usual else evidence.poor and evidence.old
            what = f"The network's inputs reach {size:.3g}{'' if usual else ' at times'}"
            remark = found(
                harm, what, rescale, "activation", size=size, usual=usual, from_start=early
            )
            if harm:
                return remark
    if rewards:
        paid = Curve(rewards.steps, np.abs(rewards.values))
        what = f"Rewards are about {(size := typical(paid)):.3g} a step"
        said.append(f"{what}.")
        if size > LARGE_REWARD and (failing or (inputs and evidence.weak and explained is None)):
            advice = f"Scale rewards to about ±1, with {normaliser} or a constant."
            chart = "value_loss" if run.meaning("value_loss") else "return"
            early = bool(paid.values[:2].max() > LARGE_REWARD / 2)
            return found(True, what, advice, chart, size=size, usual=True, from_start=early)
    return remark or Passed(" ".join(said))


def _reward_a_step(evidence: Evidence) -> Curve | None:
    rows = evidence.run.episodes.select(["step", "return", "length"]).drop_null()
    steps, returns, lengths = (column.to_numpy() for column in rows.columns)
    if len(rows):
        return Curve(steps, returns / lengths)
    means, length = evidence.run.meaning("return"), evidence.run.meaning("length")
    return means and length and Curve(means.steps, means.values / np.interp(means.steps, *length))
