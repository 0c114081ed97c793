"""Checks on what a run shows of its environment. An audit can find the same faults."""

from dataclasses import replace

import numpy as np

from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.env_faults import (
    ADVICE,
    LEAST_EXPLORED,
    Episodes,
    badly_scaled_action,
    dominant_penalty,
    terminated_at_limit,
    varies,
)
from rlxray.diagnosis.evidence import FEWEST_UPDATES, NO_RETURNS, Evidence, NoData, needs
from rlxray.diagnosis.finding import Compared
from rlxray.diagnosis.trends import Segment
from rlxray.envs.step_info import is_failure
from rlxray.metrics.reward_terms import mean_in, term_changes
from rlxray.runs.run import Curve, rows_of

SHORTER, MOSTLY = 0.6, 0.7
FEWEST_STATES = 100
OVERWHELMS, GIVEN_UP = 20, 0.4


@check("action-scale", order=25, never_symptom=True, shows_health=False)
def action_scale(evidence: Evidence) -> CheckResult:
    """Whether continuous actions range far from ±1, and the policy does not rescale them."""
    run = evidence.run
    if run.env.continuous is False:
        return Passed("The actions are discrete.")
    if not run.env.action_bounds or len(run.states) < FEWEST_STATES:
        raise NoData(f"It needs bounded actions, and a sample of them. {evidence.record}")
    low, high = np.transpose(run.env.action_bounds)
    found = badly_scaled_action(low, high, [f"action[{k}]" for k in range(len(low))])
    if not found:
        return Passed(f"Actions lie between {low.min():.3g} and {high.max():.3g}.")
    k, sentence = found
    first = rows_of(run.states["action"][:FEWEST_STATES])[:, k].clip(low[k], high[k])
    used = np.ptp(np.quantile(first, [0.02, 0.98])) / (high[k] - low[k])
    if used > LEAST_EXPLORED and np.isin(first, (low[k], high[k])).mean() < MOSTLY:
        return Passed("The bounds are far from ±1, but the first actions were spread over them.")
    return problem(
        "info" if evidence.solved else "warning",
        f"{sentence} The first actions of this run lay between {first.min():.3g} and "
        f"{first.max():.3g}, {evidence.outcome}.",
        ADVICE["action-scale"],
        (0, run.last_step),
        "return",
        {"low": float(low[k]), "high": float(high[k])},
    )


@check("quitting-pays", order=17, never_symptom=True)
def quitting_pays(evidence: Evidence) -> CheckResult:
    """Whether the return rose because the agent learned to fail sooner."""
    returns = needs(evidence.returns, NO_RETURNS)
    lengths = needs(evidence.lengths, "It needs the episodes' lengths.")
    long, short = lengths.peak, lengths.end
    if not (short.mean < SHORTER * long.mean and lengths.above(long, short)):
        return Passed("Episodes have not become much shorter.")
    then, now = (returns.between(part.first, part.last) for part in (long, short))
    living = then.mean / long.mean, now.mean / short.mean
    if not (returns.above(now, then) and max(living) < 0 and living[1] < SHORTER * living[0]):
        return Passed("Episodes became shorter, but that is not what raised the return.")
    failed, reason = _failures(evidence, short)
    if failed < MOSTLY:
        return Passed("Episodes became shorter, but few of them are known to end in a failure.")
    found = problem(
        "warning",
        f"The return rose from {then.mean:.4g} to {now.mean:.4g} only because episodes fell from "
        f"{long.mean:.3g} steps to {short.mean:.3g}. Each step costs about {-living[0]:.3g}, and "
        f"{failed:.0%} of episodes now end in a failure{reason}. The agent has learned to quit.",
        ADVICE["quitting-pays"],
        (long.first, short.last),
        "length",
        {"length": [long.mean, short.mean], "return": [then.mean, now.mean], "failed": failed},
    )
    curves = {"The return": returns.curve, "the episodes' length": lengths.curve}
    stretches = [(part.first, part.last) for part in (long, short)]
    return replace(found, compared=Compared(curves, stretches))


def _failures(evidence: Evidence, span: Segment) -> tuple[float, str]:
    """The share of the span's episodes that are known to have failed, and the usual reason."""
    shares = {
        name: float(curve.values[curve.steps >= span.first].mean())
        for name, curve in evidence.run.endings.items()
        if is_failure(name)
    }
    reason = f" ({max(shares, key=shares.__getitem__)})" if shares else ""
    rows = evidence.run.episodes
    rows = rows.filter(
        rows["ending"].is_valid().to_numpy() & (rows["step"].to_numpy() >= span.first)
    )
    if len(rows) or shares:
        names = ("length", "reward", "last_reward", "ending", "success")
        failed = Episodes(*(rows[name].to_numpy() for name in names)).failed()[0]
        return max(sum(shares.values()), float(failed.mean()) if len(rows) else 0), reason
    success = needs(
        evidence.success,
        "Episodes became shorter as the return rose. That is good only if they end at the goal, "
        "so log the success rate.",
    )
    return 1 - success.end.mean, ""


@check("dominant-term", order=16, never_symptom=True, shows_health=False)
def dominant_term(evidence: Evidence) -> CheckResult:
    """Whether one penalty outweighs the rest, so that the agent learns only to avoid it."""
    run, returns = evidence.run, needs(evidence.returns, NO_RETURNS)
    if len(run.reward_terms) < 2:
        raise NoData(
            "It needs the reward's terms. Put each in `info`, as in info['reward_energy']."
        )
    spans = [(part.first, part.last) for part in (returns.start, returns.end)]
    early = {
        name: values[: max(FEWEST_UPDATES, np.searchsorted(steps, spans[0][1], "right"))]
        for name, (steps, values) in run.reward_terms.items()
        if varies(name, values) and not _is_paid_each_step(values, run.episode_curve("length"))
    }
    if not (found := dominant_penalty(early)):
        unpaid = [f"`{name}`" for name, curve in run.reward_terms.items() if not curve.values.any()]
        return Passed(
            "At the start, no penalty outweighed the rest of the reward."
            + f" {listed(unpaid, 5)} stayed at 0 throughout." * bool(unpaid)
        )
    (name, size, others), changes = found, term_changes(run, *spans)
    gained_elsewhere = sum(changes.values()) - changes.get(name, 0)
    rate = evidence.success.end.mean if evidence.success else None
    if evidence.solved or (rate or 0) > 0.5 or gained_elsewhere > 2 * others > 0:
        return Passed(f"`{name}` outweighed the other terms at first, but they have grown since.")
    # A healthy agent also begins by saving energy, but does not give the task up for it.
    gave_up = gained_elsewhere < -GIVEN_UP * others or (rate is not None and evidence.experienced)
    stuck = evidence.old and gained_elsewhere <= GIVEN_UP * others
    late = {term: abs(mean_in(run.reward_terms[term], spans[1])) for term in early}
    rest = "all other terms" + " that are not constant" * (len(early) < len(run.reward_terms))
    return problem(
        "warning" if gave_up or stuck or size > OVERWHELMS * others > 0 else "info",
        f"At the start, `{name}` cost {size:.3g}, and {rest} came to {others:.3g}. At the "
        f"end it costs {late.pop(name):.3g}, and they come to {sum(late.values()):.3g}"
        + ("" if rate is None else f", and {rate:.0%} of episodes succeed")
        + ". So the agent learns to avoid that penalty, and little else.",
        ADVICE["dominant-term"],
        (0, run.last_step),
        "terms",
        {"term": name, "size": size, "others": others},
    )


def _is_paid_each_step(sums: Array, lengths: Curve | None) -> bool:
    """Such a term does not favour any action. If it makes the agent quit, that check says so."""
    if lengths is None or lengths.values.shape != sums.shape:
        return False
    each = sums / lengths.values.clip(1)
    return bool(np.ptp(each) <= 0.01 * np.abs(each).max())


@check("timeout-as-terminal", order=170, never_symptom=True)
def timeout_as_terminal(evidence: Evidence) -> CheckResult:
    """Whether the time limit is reported as a termination."""
    rows = evidence.run.episodes.select(["step", "length", "terminated", "truncated"]).drop_null()
    if len(rows) < FEWEST_UPDATES:
        raise NoData(
            f"It needs ten episodes with their terminated and truncated flags. {evidence.record}"
        )
    steps, lengths, terminated, truncated = (column.to_numpy() for column in rows.columns)
    limit, longest = evidence.run.env.time_limit, lengths.max()
    at_limit, fault = terminated_at_limit(lengths, terminated, truncated, limit, evidence.features)
    if not fault:
        return Passed(
            f"Of {len(rows):,} episodes, {truncated.sum():,} were truncated, and "
            f"{at_limit.sum():,} were terminated at the greatest length, {longest:,}."
        )
    return problem(
        "warning",
        f"{at_limit.sum():,} of {len(rows):,} episodes were terminated at exactly {longest:,} "
        "steps, and none was truncated. The critic is taught that the world ends at a time limit "
        "that it cannot see.",
        ADVICE["timeout-as-terminal"],
        (int(steps[at_limit][0]), int(steps[at_limit][-1])),
        "length",
        {"length": int(longest), "episodes": int(at_limit.sum())},
    )
