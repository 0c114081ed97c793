"""The check on a reward that the agent farms."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import Evidence, NoData
from rlxray.diagnosis.finding import Compared
from rlxray.diagnosis.trends import Segment, Trend
from rlxray.envs.reward_terms import REST
from rlxray.metrics.reward_terms import term_changes


@check("misleading-reward", order=20, never_symptom=True)
def misleading_reward(evidence: Evidence) -> CheckResult:
    """Whether the learner's reward rose while a truer measure fell."""
    pairs = list(_proxies_and_truths(evidence))
    if not pairs:
        raise NoData(
            "It needs a second measure that differs from the reward: a true score below reward "
            "shaping, info['is_success'], six evaluations, or --true-measure NAME."
        )
    stalled = None
    for proxy_name, proxy, truth_name, truth, chart in pairs:
        if proxy is evidence.returns and evidence.poor:
            continue  # By the measure of `no-learning`, the return has not risen.
        # Greedy evaluations jump about, so a search of all their stretches would find something.
        others = [] if truth.averaged else [truth.opening, *truth.bins[:-4]]
        for before in (truth.start, truth.peak, *others):
            then, now = (proxy.between(part.first, part.last) for part in (before, truth.end))
            rises = proxy.above(now, then, 0.3) or proxy.mostly_above(now, then)
            if before.last >= truth.end.first or not rises:
                continue
            falls = _really_falls(truth, before) and (
                before.first == truth.start.first
                or now.mean - then.mean > 0.1 * abs(now.mean - proxy.start.mean)
            )
            # A few early successes cannot prove a fall, but it adds to a smaller rise.
            halved = truth is evidence.success and truth.end.mean < before.mean / 2
            rose = before is truth.start and proxy.above(now, then, 1 if halved else 2)
            stalls = (
                rose
                and truth is not evidence.evaluations
                and truth.end.mean <= before.mean + before.error
            )
            if not (falls or stalls):
                continue
            flip = -1 if truth_name.startswith("-") else 1
            spans = [(part.first, part.last) for part in (then, now)]
            term = _farmed(term_changes(evidence.run, *spans), now.mean - then.mean)
            farmed = (
                f" The term `{term}` rose most, so that is what it learned to raise."
                if term
                else ""
            )
            finding = problem(
                "warning" if falls or evidence.old or _clear_stall(evidence, truth) else "info",
                f"{proxy_name} rose from {then.mean:.4g} to "
                f"{now.mean:.4g}, while {truth_name.lstrip('-')} "
                f"{'got worse,' if falls else 'did not improve, going'} "
                f"from {flip * before.mean:.4g} to "
                f"{flip * truth.end.mean:.4g}. The agent is learning "
                f"something other than the task.{farmed}",
                "Watch a late checkpoint with `rlxray explain` to see what is being farmed. "
                * (not term)
                + "Remove that term, or turn it into a difference of potentials.",
                (before.first, truth.end.last),
                chart,
                {
                    "term": term,
                    "reward": [then.mean, now.mean],
                    "measure": [flip * before.mean, flip * truth.end.mean],
                },
            )
            truer = truth.curve.steps, flip * truth.curve.values
            curves = {proxy_name: proxy.curve, truth_name.lstrip("-"): truer}
            finding = replace(finding, compared=Compared(curves, spans))
            if falls:
                return finding
            stalled = stalled or finding
    name, truth = pairs[0][2:4]
    sign = -1 if name.startswith("-") else 1
    return stalled or Passed(
        f"Set against the reward, {name.lstrip('-')} went from {sign * truth.start.mean:.4g} to "
        f"{sign * truth.end.mean:.4g}."
    )


def _clear_stall(evidence: Evidence, truth: Trend) -> bool:
    """Shaping often pays before the task does, but not for hundreds of episodes."""
    if truth is evidence.success:
        return evidence.experienced and truth.end.mean < 0.5
    return truth.end.mean < truth.start.mean - truth.spread


def _farmed(changes: dict[str, float], rise: float) -> str | None:
    """The terms may be those of another reward than the one that rose."""
    name = max(changes, key=changes.__getitem__, default=None)
    return name if name and changes[name] > rise / 3 and name != REST else None


def _really_falls(truth: Trend, before: Segment) -> bool:
    """From a later stretch, the fall must be a real part of the whole gain."""
    if before is truth.start or before is truth.opening:
        return truth.above(before, truth.end, 0.3) or truth.mostly_above(before, truth.end)
    gain = truth.peak.mean - truth.start.mean or np.inf
    return truth.above(before, truth.end, 0.3) and before.mean - truth.end.mean > 0.3 * gain


def _proxies_and_truths(evidence: Evidence) -> Iterator[tuple[str, Trend, str, Trend, str]]:
    run, score = evidence.run, evidence.returns
    learner = Trend.of(run.episode_curve("reward"))
    if learner and score and _is_rescaled(learner, score):
        learner = None
    name, proxy, chart = (
        ("The learner's reward", learner, "reward") if learner else ("The return", score, "return")
    )
    if proxy is None:
        return
    truths = {"the success rate": evidence.success}
    if evidence.true_measure:
        truths = {evidence.true_measure[0]: Trend.of(evidence.true_measure[1])}
    elif learner:
        truths["the true score"] = score
    # Greedy evaluations of the same reward can start high and fall for other reasons than farming.
    if (
        evidence.evaluations
        and not evidence.true_measure
        and proxy.curve is not evidence.evaluations.curve
    ):
        truths["the evaluation score"] = evidence.evaluations
    for truth_name, truth in truths.items():
        if truth:
            yield name, proxy, truth_name, truth, chart


def _is_rescaled(learner: Trend, score: Trend) -> bool:
    """A reward that is only normalised drifts with its normaliser, and says nothing new."""
    ours, theirs = learner.end.values, score.end.values
    if ours.shape != theirs.shape:
        return False
    if learner.curve.matches(score.curve):
        return True
    ratio = ours[theirs != 0] / theirs[theirs != 0]
    steady = len(ratio) and ratio.min() > 0 and ratio.std() < 0.02 * ratio.mean()
    # Two curves far from zero have a steady ratio too, but their noise does not agree.
    if not (steady and np.corrcoef(ours, theirs)[0, 1] > 0.9):
        return False
    # A bonus that is farmed to the full is steady by the end, but was not from the start.
    early = [
        trend.curve.values[: max(30, len(score.curve.values) // 10)] for trend in (learner, score)
    ]
    return bool(
        len(early[0]) == len(early[1]) and (np.sign(early[0]) == np.sign(early[1])).mean() > 0.9
    )
