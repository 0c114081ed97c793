"""Checks on whether the agent learns, and keeps what it has learned."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import (
    FEWEST_UPDATES,
    LOST_FOR_GOOD,
    NO_RETURNS,
    Evidence,
    NoData,
    is_critic,
    needs,
)
from rlxray.diagnosis.trends import Trend, typical
from rlxray.metrics.actions import policy_history
from rlxray.metrics.reward_terms import term_changes, who_made_it
from rlxray.runs.run import Curve

FEWEST_FALLS = 2
SHORTEST_TRAINING, LONGEST_WARM_UP = 1000, 200_000
RARELY, OFTEN = 0.35, 0.6
FROZEN_WEIGHTS, FROZEN_KL = 1e-3, 1e-7


@check("performance-collapse", order=240)
def performance_collapse(evidence: Evidence) -> CheckResult:
    """Whether the return lost most of its gain, and has not recovered."""
    if evidence.fall is None:
        return Passed(evidence.course)
    trend, lost = evidence.fall
    what = "evaluation score" if trend is evidence.evaluations else "return"
    spans = [(part.first, part.last) for part in (trend.peak, trend.end)]
    culprits = who_made_it(term_changes(evidence.run, *spans), rise=False)
    return problem(
        "warning" if lost >= LOST_FOR_GOOD else "info",
        f"The {what} rose from {trend.start.mean:.4g} to {trend.peak.mean:.4g}, then fell to "
        f"{trend.end.mean:.4g}, and has not recovered. {culprits}".strip(),
        _steadier(evidence, trend),
        (trend.peak.last, trend.end.last),
        "return",
        {"start": trend.start.mean, "peak": trend.peak.mean, "end": trend.end.mean},
    )


@check("unstable-training", order=245)
def unstable_training(evidence: Evidence) -> CheckResult:
    """Whether the return collapsed and recovered, again and again."""
    trend = needs(evidence.returns, NO_RETURNS)
    falls = trend.recovered_falls if trend.above(trend.peak, trend.start, 3) else []
    if len(falls) < FEWEST_FALLS:
        return Passed(
            f"The return {'once' if falls else 'never'} lost half of its gain and won it back."
        )
    return problem(
        "info",
        f"The return lost over half of its gain and then recovered {len(falls)} times, falling as "
        f"low as {min(fall.mean for fall in falls):.4g} from a best of {trend.peak.mean:.4g}. "
        "So the last weights may not be the best.",
        _steadier(evidence, trend),
        (falls[0].first, falls[-1].last),
        "return",
        {"falls": len(falls), "best_step": (trend.peak.first + trend.peak.last) // 2},
    )


def _steadier(evidence: Evidence, trend: Trend) -> str:
    """Advice for a return that falls."""
    run, best = evidence.run, (trend.peak.first + trend.peak.last) // 2
    saved = min(run.checkpoints, key=lambda each: abs(each.step - best), default=None)
    which = f"the checkpoint {saved.path.name}" if saved else "a checkpoint"
    more = {
        True: f", and lower {evidence.option('gradient clip')}",
        False: ", enlarge the replay buffer, and update the target network more slowly",
        None: "",
    }
    return (
        f"Use {which}, from near {best:,} {run.step_unit}. "
        f"Lower or anneal the learning rate{more[evidence.on_policy]}."
    )


@check("no-learning", order=250, order_if={"frozen": 50})
def no_learning(evidence: Evidence) -> CheckResult:
    """Whether the return gained nothing beyond noise."""
    frozen, trend = _frozen(evidence), evidence.returns
    if not frozen:
        trend = needs(trend, NO_RETURNS)
    if not evidence.poor or evidence.fall or (trend and trend.above(trend.peak, trend.start, 1.5)):
        return Passed(evidence.course)
    # A greedy evaluation that rises shows learning, even under exploration that hides it.
    tests = evidence.evaluations
    if not frozen and tests and tests.above(tests.end, tests.start, 3):
        return Passed(f"The evaluations rose from {tests.start.mean:.4g} to {tests.end.mean:.4g}.")
    # In self-play one side wins what the other loses, so only the rating shows progress.
    rating = Trend.of(evidence.run.meaning("rating"), averaged=True)
    if not frozen and rating and rating.above(rating.end, rating.start):
        return Passed(f"The rating rose from {rating.start.mean:.4g} to {rating.end.mean:.4g}.")
    steps, unit = evidence.age, evidence.run.step_unit
    change = f"from {trend.start.mean:.4g} to {trend.end.mean:.4g}" if trend else ""
    fell = trend is not None and trend.above(trend.start, trend.end, 1.0)
    gain = "less than its first episodes differ" if evidence.crept_up else "no gain beyond noise"
    how = f"fell {change}" if fell else f"went {change}, which is {gain}"
    message = f"In {steps:,} {unit} the return {how}." * bool(trend)
    message += _survives_longer(evidence) if fell else ""
    if trend and not (frozen or fell) and _begins_late(trend):
        raise NoData(
            f"The log begins at {trend.start.first:,} {unit}, so earlier gains are unknown."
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
        advice = f"{evidence.audit} If that shows nothing, add exploration or shaping."
    else:
        message += " A healthy run may still look like that at this age."
        advice = f"{evidence.audit} If that shows nothing, train for longer."
    return problem(
        "warning" if frozen or worse or evidence.old else "info",
        message,
        advice,
        (0, steps),
        "return",
        {"frozen": bool(frozen)},
    )


def _survives_longer(evidence: Evidence) -> str:
    """A sentence, if the return fell only because steps cost and there are more of them."""
    returns, lengths = evidence.returns, evidence.lengths
    if not (returns and lengths and lengths.above(lengths.end, lengths.start)):
        return ""
    short, long = (lengths.between(p.first, p.last).mean for p in (returns.start, returns.end))
    then, now = returns.start.mean / short, returns.end.mean / long
    return (
        f" Episodes grew from {short:.3g} steps to {long:.3g}, while the reward for a step rose "
        f"from {then:.3g} to {now:.3g}, so the fall comes from surviving longer."
    ) * (then < now < 0)


def _begins_late(trend: Trend) -> bool:
    """As the log of a resumed training does."""
    steps = trend.curve.steps
    return bool(steps[0] > max(0.15 * steps[-1], 20 * np.median(np.diff(steps))))


def _learns_backwards(evidence: Evidence) -> bool:
    """Only on-policy: a healthy off-policy agent often starts worse than its random warm-up."""
    trend = evidence.returns
    if not (trend and evidence.on_policy and evidence.updates >= FEWEST_UPDATES) or trend.averaged:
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


@check("no-updates", order=5, never_symptom=True, shows_health=False)
def no_updates(evidence: Evidence) -> CheckResult:
    """Whether steps go by while the weights never move."""
    run, idle = evidence.run, evidence.scalar("steps/without_update")
    warm_up, over = run.number("learning_starts"), len(run.layers) > 0
    if idle and idle.steps[-1] >= run.last_step:
        steps, what = int(idle.values[-1]), "the weights never moved"
    elif evidence.updates or "train/n_updates" in run.tags:
        return Passed("The network has been updated.")
    elif "time/fps" in run.tags and "rollout/exploration_rate" in run.tags:
        steps, what, over = run.last_step, "no loss was logged", False
    else:
        raise NoData(f"It needs the network's weights or its losses. {evidence.record}")
    usual = max(LONGEST_WARM_UP, SHORTEST_TRAINING * (run.env.count or 1))
    if steps < (SHORTEST_TRAINING if over else 2 * warm_up if warm_up else usual):
        raise NoData("The training may still be warming up.")
    if evidence.multiplied and not idle:
        return Passed(evidence.course)
    waiting = warm_up is not None and warm_up >= steps
    return problem(
        "warning",
        f"In {steps:,} steps {what}."
        + (f" learning_starts is {warm_up:,.0f}, so learning never began." if waiting else ""),
        "Lower learning_starts, or train for longer than that."
        if waiting
        else "Check the warm-up, the number of gradient steps, and the call of the optimiser.",
        (run.last_step - steps, run.last_step),
        "return",
        {"steps": steps, "learning_starts": warm_up},
    )


@check("task-not-solved", order=215)
def task_not_solved(evidence: Evidence) -> CheckResult:
    """Whether the success rate stays low."""
    success = needs(evidence.success, "It needs info['is_success'], or a logged success rate.")
    rate, steps = success.end.mean, evidence.age
    if not 0 <= success.curve.values.min() <= success.curve.values.max() <= 1:
        raise NoData("The logged success is no share between 0 and 1.")
    halfway = success.between(0.35 * steps, 0.65 * steps)
    climbing = success.above(success.end, halfway)
    if rate > OFTEN or success.peak.mean > rate + RARELY or climbing:
        return Passed(
            f"The success rate was {success.peak.mean:.0%} at its best, and is {rate:.0%}."
        )
    if not evidence.experienced:
        raise NoData(f"The success rate is {rate:.0%}, but the run is young.")
    return problem(
        "warning" if rate < RARELY else "info",
        f"After {steps:,} {evidence.run.step_unit}, {rate:.0%} of episodes succeed, and that is "
        f"not rising, {evidence.outcome}.",
        f"{evidence.audit} The usual causes are a goal that the agent cannot see, state that "
        "survives a reset, and a reward that pays for something else. Otherwise the task may need "
        "shaping, or more time.",
        (0, steps),
        "success",
        {"success": rate},
    )
