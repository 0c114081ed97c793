"""Checks on how the policy explores and how it is updated."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import Evidence, NoData
from rlxray.diagnosis.trends import span_where, typical
from rlxray.metrics.network import update_ratios
from rlxray.metrics.states import state_map
from rlxray.runs.run import Curve

LOW_ENTROPY = 0.1
LARGE_KL, HUGE_KL = 0.1, 0.5
LEAP = 2.0
UNIT_GAUSSIAN, GROWN, WIDE_NOISE = 1.42, 3.0, 1.5
SATURATED, MOSTLY = 0.9, 0.7
TINY_STD, RARE_EXPLORING = 0.02, 0.02


@check("entropy-collapse", order=190, order_if={"from_start": 70})
def entropy_collapse(evidence: Evidence) -> CheckResult:
    """Whether the policy stopped exploring before the return had risen."""
    share, of_what = evidence.direct(
        _relative_entropy(evidence), "It needs a stochastic policy's entropy. Log it as 'entropy'."
    )
    first, usual, last = typical(share, 0, 0.25), typical(share), typical(share, 0.75)
    level, trend = min(first, usual, last), evidence.returns
    stuck = min(usual, last) < LOW_ENTROPY and evidence.poor
    settled_early = usual < LOW_ENTROPY / 2 and evidence.weak
    # It may break free later, but a quarter of the run has been lost by then.
    quarter = trend and trend.between(0.15 * trend.end.last, 0.25 * trend.end.last)
    late_start = (
        first < LOW_ENTROPY and trend and quarter and not trend.above(quarter, trend.start, 1)
    )
    if evidence.solved or not (stuck or settled_early or late_start):
        return Passed(f"At the end the policy has {last:.0%} of {of_what}, {evidence.outcome}.")
    # A run whose return has since multiplied may have lost time, but it did not fail.
    recovered = evidence.multiplied and not share.values[0] < LOW_ENTROPY
    return problem(
        "info" if recovered else "warning",
        f"The policy stopped exploring: it is down to {level:.2%} "
        f"of {of_what}, {evidence.outcome}.",
        f"Raise {evidence.option('entropy bonus')}, lower the learning rate, and start the last "
        "layer small.",
        span_where(share, share.values < LOW_ENTROPY),
        "entropy",
        {"share": level, "from_start": bool(share.values[0] < LOW_ENTROPY)},
    )


def _relative_entropy(evidence: Evidence) -> tuple[Curve, str] | None:
    if recorded := evidence.scalar("policy/relative_entropy"):
        return recorded, "a uniform choice's entropy"
    if spread := _action_noise(evidence):
        return Curve(spread.steps, spread.values / spread.values[0]), "its first standard deviation"
    entropy = evidence.run.meaning("entropy")
    entropy = entropy and entropy.finite()
    # A constant is a placeholder, or the entropy of a fixed noise.
    if not entropy or not np.ptp(entropy.values if len(entropy.steps) else [0]):
        return None
    if "entropy_weight" in evidence.run.meanings:
        raise NoData("This trainer holds the entropy at a target of its own, however low that is.")
    if entropy.values.min() < -1e-3:
        # Only a density has a negative entropy. Its number of dimensions is guessed from the start.
        dimensions = max(1, round(entropy.values[0] / UNIT_GAUSSIAN))
        return Curve(
            entropy.steps, np.exp((entropy.values - entropy.values[0]) / dimensions)
        ), "its first spread"
    return Curve(
        entropy.steps, entropy.values / max(entropy.values[0], np.log(2))
    ), "its full entropy"


def _action_noise(evidence: Evidence) -> Curve | None:
    spread = evidence.run.meaning("std")
    spread = spread and spread.finite()
    return spread if spread and len(spread.steps) and spread.values[0] > 0 else None


@check("growing-std", order=195, shows_health=False)
def growing_std(evidence: Evidence) -> CheckResult:
    """Whether the action noise grew several-fold."""
    how = "It needs the standard deviation of continuous actions, or their entropy."
    noise, entropy = _action_noise(evidence), evidence.run.meaning("entropy")
    entropy = entropy and entropy.finite()
    if evidence.run.env.continuous is False:
        return Passed("The actions are discrete.")
    if noise is None and entropy and len(entropy.steps) and entropy.values[0] > 1:
        # Each dimension of a unit Gaussian has 1.42. A discrete choice starts at its most.
        dimensions = max(1, round(entropy.values[0] / UNIT_GAUSSIAN))
        growth = Curve(entropy.steps, np.exp((entropy.values - entropy.values[0]) / dimensions))
        what = f"The entropy went from {entropy.values[0]:.3g} to {typical(entropy, 0.9):.3g}"
    else:
        noise = evidence.direct(noise, how)
        growth = Curve(noise.steps, noise.values / noise.values[0])
        what = f"The action noise went from {noise.values[0]:.3g} to {typical(noise, 0.9):.3g}"
    factor = typical(growth, 0.9)
    if not (factor > GROWN and (noise is None or typical(noise, 0.9) > WIDE_NOISE)):
        return Passed(f"{what}.")
    return problem(
        "warning",
        f"{what}, {evidence.outcome}. So actions are mostly noise, or are clipped at their bounds.",
        f"Lower {evidence.option('entropy bonus')}. If the environment clips actions, more noise "
        "costs the agent nothing: penalise their size before clipping, or bound the log std.",
        span_where(growth, growth.values > GROWN),
        "std" if noise else "entropy",
        {"growth": factor},
    )


@check("updates-too-large", order=130)
def updates_too_large(evidence: Evidence) -> CheckResult:
    """Whether single updates move the policy too far."""
    kl = evidence.run.meaning("kl")
    if kl is None:
        return _weights_leap(evidence)
    evidence.direct(kl, "")
    # A policy that its first updates have made certain hardly moves after them.
    size = max(
        typical(kl),
        typical(kl, 0, 0.25),
        typical(kl, 0.75),
        first if (first := np.median(kl.values[:4])) > 2 * HUGE_KL else 0,
    )
    if not size > LARGE_KL:
        return Passed(f"One update moves the policy by a KL of up to about {size:.2g}.")
    return problem(
        "warning" if size > HUGE_KL or evidence.weak or evidence.fall else "info",
        f"One update moves the policy by a KL of {size:.3g}, where "
        f"about 0.02 is usual, {evidence.outcome}.",
        "Lower the learning rate, use fewer epochs or a smaller clip range, or set "
        f"{evidence.option('KL target')}.",
        span_where(kl, kl.values > LARGE_KL),
        "kl",
        {"kl": size},
    )


def _weights_leap(evidence: Evidence) -> CheckResult:
    """For trainers without a KL. Only the first snapshots are close enough to show one update."""
    how = "It needs each update's KL, logged as 'approx_kl', or a run that rlxray recorded."
    ratios = evidence.direct(update_ratios(evidence.layers) or None, how).values()
    leap = float(np.median(np.nan_to_num([ratio.values[0] for ratio in ratios])))
    if not (leap > LEAP and (evidence.poor or evidence.fall)):
        return Passed(f"The first updates moved the weights by {leap:.2g} times their size.")
    return problem(
        "warning",
        f"The first updates moved the weights by {leap:.2g} times their size, {evidence.outcome}.",
        "Lower the learning rate.",
        (0, int(min(ratio.steps[0] for ratio in ratios))),
        "updates",
        {"update_ratio": leap},
    )


@check("action-saturation", order=200, order_if={"from_start": 90}, shows_health=False)
def action_saturation(evidence: Evidence) -> CheckResult:
    """Whether continuous actions lie mostly at their bounds."""
    if evidence.run.env.continuous is False:
        return Passed("The actions are discrete.")
    share = evidence.direct(
        evidence.scalar("steps/actions_at_bounds"),
        f"It is for bounded continuous actions. {evidence.record}",
    )
    level = max(typical(share), typical(share, 0.75))
    # The very first point stands for a single step.
    early = np.median(share.values[1:4]) if len(share.values) > 1 else 0.0
    always = min(early, typical(share)) > SATURATED
    if not (always or (level > SATURATED and evidence.weak) or (level > MOSTLY and evidence.poor)):
        return Passed(f"{level:.0%} of actions lie at their bounds.")
    return problem(
        "warning",
        f"{level:.0%} of actions lie at their bounds, {evidence.outcome}.",
        f"Lower {evidence.option('first action noise')}, scale the action space to [−1, 1], and "
        "check the last layer's size.",
        span_where(share, share.values > MOSTLY),
        "bounds",
        {"share": level, "from_start": bool(early > MOSTLY)},
    )


@check("poor-exploration", order=230, order_if={"from_start": 80})
def poor_exploration(evidence: Evidence) -> CheckResult:
    """Whether a poor return comes with too little exploration."""
    run = evidence.run
    epsilon, spread = run.meaning("epsilon"), _action_noise(evidence)
    if not (epsilon or spread or len(run.states)):
        raise NoData(f"It needs visited states, or the exploration rate. {evidence.record}")
    evidence.direct(True, "")
    timid = spread is not None and spread.values[0] < TINY_STD
    # Without noise, even a small gain stands out from the first episodes.
    what, start = ("exploration rate", epsilon) if epsilon else ("action noise", spread)
    began = f"The {what} began at {start.values[0]:.2g}. " if start else ""
    if evidence.gained(8) if timid else not evidence.poor or evidence.fall:
        return Passed(began + evidence.course)
    steps = run.states["step"].to_numpy()
    early = run.states["exploring"].filter(steps <= run.last_step / 3).drop_null().to_numpy()
    cause = ""
    if epsilon and epsilon.values.max() < RARE_EXPLORING:
        cause = f"The exploration rate was never above {epsilon.values.max():.2g}"
    elif spread and timid:
        cause = f"The action noise was only {spread.values[0]:.2g} from the start"
    elif (
        "q" in run.probes["kind"][:1].to_pylist()
        and len(early) >= 50
        and early.mean() < RARE_EXPLORING
    ):
        cause = f"Only {early.mean():.1%} of early actions were not greedy"
    found = state_map(run) if cause or evidence.old else None
    reached = (
        float(np.interp(run.last_step / 4, *found.coverage) / found.coverage.values[-1])
        if found
        else 0.0
    )
    if not cause and reached < 0.95:
        if began:
            return Passed(began.strip())
        if found:
            return Passed(f"{1 - reached:.0%} of its regions were new after the first quarter.")
        raise NoData("The run is too young to tell from the states that it visited.")
    coverage = (
        f"{reached:.0%} of the regions ever visited were reached in the first quarter of training"
    )
    return problem(
        "warning",
        f"{'; '.join(filter(None, [cause, coverage if found else '']))}, {evidence.outcome}.",
        "Explore more and for longer: raise "
        + (
            "ε, and lower it more slowly."
            if epsilon or "q" in run.probes["kind"][:1].to_pylist()
            else f"{evidence.option('first action noise' if spread else 'entropy bonus')}."
        ),
        (0, run.last_step),
        "coverage" if found else "return",
        {"early_coverage": reached if found else None, "from_start": bool(cause)},
    )
