"""Checks on the return, the reward and how episodes end."""

from collections.abc import Iterator

import numpy as np

from rlxray.diagnosis.check import check, problem
from rlxray.diagnosis.evidence import (
    FEWEST_UPDATES,
    LOST_FOR_GOOD,
    Evidence,
    NoData,
    is_critic,
    needs,
)
from rlxray.diagnosis.finding import Finding
from rlxray.diagnosis.trends import Segment, Trend, typical
from rlxray.metrics.actions import policy_history
from rlxray.runs.run import Curve

NO_RETURNS = "It needs the returns of several episodes. Train longer, with a Monitor or a Recorder."
FROZEN_WEIGHTS, FROZEN_KL = 1e-3, 1e-7


@check("misleading-reward", order=20, never_symptom=True)
def misleading_reward(evidence: Evidence) -> Finding | None:
    """Whether the learner's reward rose while a truer measure fell."""
    pairs = list(_proxies_and_truths(evidence))
    if not pairs:
        raise NoData(
            "It needs a second measure that differs from the reward: a true score below reward "
            "shaping, info['is_success'], six evaluations, or --true-measure NAME."
        )
    stalled = None
    for proxy_name, proxy, truth_name, truth, chart in pairs:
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
            rose = before is truth.start and proxy.above(now, then, 3)
            stalls = (
                rose
                and truth is not evidence.evaluations
                and truth.end.mean <= before.mean + before.error
            )
            if not (falls or stalls):
                continue
            flip = -1 if truth_name.startswith("-") else 1
            finding = problem(
                "warning" if falls or evidence.old else "info",
                f"{proxy_name} rose from {then.mean:.4g} to "
                f"{now.mean:.4g}, while {truth_name.lstrip('-')} "
                f"{'got worse,' if falls else 'did not improve, going'} "
                f"from {flip * before.mean:.4g} to "
                f"{flip * truth.end.mean:.4g}. The agent is learning "
                "something other than the task.",
                "Watch a late checkpoint with `rlxray explain` to see "
                "what is being farmed. Remove that "
                "term, or make it a difference of potentials, which cannot be farmed.",
                (before.first, truth.end.last),
                chart,
                {
                    "reward": [then.mean, now.mean],
                    "measure": [flip * before.mean, flip * truth.end.mean],
                },
            )
            if falls:
                return finding
            stalled = stalled or finding
    return stalled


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
    flags = Trend.of(run.episode_curve("success")) or Trend.of(
        run.meaning("success"), averaged=True
    )
    truths = {"the success rate": flags}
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


@check("performance-collapse", order=240)
def performance_collapse(evidence: Evidence) -> Finding | None:
    """Whether the return lost most of its gain, and has not recovered."""
    needs(evidence.returns, NO_RETURNS)
    if evidence.fall is None:
        return None
    trend, lost = evidence.fall
    what = "evaluation score" if trend is evidence.evaluations else "return"
    return problem(
        "warning" if lost >= LOST_FOR_GOOD else "info",
        f"The {what} rose from {trend.start.mean:.4g} to {trend.peak.mean:.4g}, then fell to "
        f"{trend.end.mean:.4g}, and has not recovered.",
        f"Use a checkpoint from near step {trend.peak.last:,}. "
        "Lower or anneal the learning rate; for "
        "DQN, enlarge the replay buffer and update the target less often.",
        (trend.peak.last, trend.end.last),
        "return",
        {"start": trend.start.mean, "peak": trend.peak.mean, "end": trend.end.mean},
    )


@check("no-learning", order=250, order_if={"frozen": 50})
def no_learning(evidence: Evidence) -> Finding | None:
    """Whether the return gained nothing beyond noise."""
    frozen, trend = _frozen(evidence), evidence.returns
    if not frozen:
        trend = needs(trend, NO_RETURNS)
    if not evidence.poor or evidence.fall or (trend and trend.above(trend.peak, trend.start, 1.5)):
        return None
    # A greedy evaluation that rises shows learning, even under exploration that hides it.
    tests = evidence.evaluations
    if not frozen and tests and tests.above(tests.end, tests.start, 3):
        return None
    steps, unit = evidence.run.last_step, evidence.run.step_unit
    change = f"from {trend.start.mean:.4g} to {trend.end.mean:.4g}" if trend else ""
    message = (
        f"In {steps:,} {unit} the return went {change}, which is no gain beyond noise."
        * bool(trend)
    )
    worse = _learns_backwards(evidence)
    if frozen:
        message = f"{frozen} {message}".strip()
        advice = (
            "Check the learning rate and its schedule, the gradient clip, and that an optimiser "
            "holds the policy's weights and takes its step."
        )
    elif worse:
        message = f"The agent is getting worse: in {steps:,} {unit} its return fell {change}."
        advice = "Check the sign of the reward, the advantage and the policy loss."
    elif evidence.old:
        advice = (
            "Check that a random policy ever earns a reward, "
            "and that observations carry what the task needs. Then add exploration or shaping."
        )
    else:
        message += " That is still usual for a healthy run of this age."
        advice = "Train longer before changing anything."
    return problem(
        "warning" if frozen or worse or evidence.old else "info",
        message,
        advice,
        (0, steps),
        "return",
        {"frozen": bool(frozen)},
    )


def _learns_backwards(evidence: Evidence) -> bool:
    """Only on-policy: a healthy off-policy agent often starts worse than its random warm-up."""
    trend, run = evidence.returns, evidence.run
    on_policy = run.meaning("kl") or run.meaning("explained_variance")
    if not (trend and on_policy and evidence.updates >= FEWEST_UPDATES) or trend.averaged:
        return False
    return trend.above(trend.start, trend.end, 1.0)


def _frozen(evidence: Evidence) -> str:
    """A sentence, if the policy does not change."""
    weights, updates = (
        {name: history for name, history in evidence.layers[kind].items() if not is_critic(name)}
        for kind in ("weight", "update")
    )
    kl = evidence.run.meaning("kl")
    if evidence.updates < FEWEST_UPDATES:
        return ""
    # Weights without requires_grad are not recorded, but the answers show them.
    recorded = any(name.endswith("weight") for name in weights)
    history = None if recorded else policy_history(evidence.run)
    if history and len(history.convergence) > 2 and not history.convergence.any():
        return "The policy does not change: it gives the same answers as at the start."
    if updates and weights:
        distance = sum(h.rms.sum() * h.size**0.5 for h in updates.values())
        moved = distance / sum(h.rms[0] * h.size**0.5 for h in weights.values())
        if moved < FROZEN_WEIGHTS:
            return (
                f"The policy does not change: its weights have moved by {moved:.1g} of their size."
            )
        return ""
    size = typical(Curve(kl.steps, np.abs(kl.values))) if kl else np.inf
    return f"The policy does not change: the KL of an update is {size:.1g}." * (size < FROZEN_KL)


@check("timeout-as-terminal", order=170, never_symptom=True)
def timeout_as_terminal(evidence: Evidence) -> Finding | None:
    """Whether the time limit is reported as a termination."""
    rows = evidence.run.episodes.select(["step", "length", "terminated", "truncated"]).drop_null()
    if len(rows) < FEWEST_UPDATES:
        raise NoData(
            "It needs ten episodes with their terminated and truncated flags, which rlxray records."
        )
    steps, lengths, terminated, truncated = (column.to_numpy() for column in rows.columns)
    longest = lengths.max()
    at_limit = (lengths == longest) & terminated & ~truncated
    piled_up = at_limit.sum() >= 0.9 * terminated.sum() or (
        longest == evidence.run.env.time_limit or at_limit.sum() >= 0.2 * len(rows)
    )
    # Short episodes pile up at one length by themselves.
    if truncated.any() or longest < 25 or at_limit.sum() < 5 or not piled_up:
        return None
    return problem(
        "warning",
        f"{at_limit.sum():,} of {len(rows):,} episodes were "
        f"terminated at exactly {longest:,} steps, and "
        "none was truncated. The critic is taught that the world "
        "ends at a time limit that it cannot see.",
        "Return truncated=True at the limit, as Gymnasium's "
        "TimeLimit does. If the task really ends "
        "there, put the remaining time in the observation.",
        (int(steps[at_limit][0]), int(steps[at_limit][-1])),
        "length",
        {"length": int(longest), "episodes": int(at_limit.sum())},
    )
