"""Checks on what happens all at once: a crash, a spike in the reward, or a fall at a restart."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import FEWEST_UPDATES, NO_RETURNS, Evidence, NoData, needs
from rlxray.diagnosis.trends import Trend, span_where
from rlxray.runs.run import Curve

TERM_SPIKE, LOSS_SPIKE = 100.0, 1e4
"""Over the size that nine in ten points stay below."""
DWARFS_THE_REST = 10.0
AROUND_RESTART = 0.08
"""Of the steps so far: the span on each side of a restart whose returns are compared."""


@check("crash", never_symptom=True, shows_health=False)
def crash(evidence: Evidence) -> CheckResult:
    """Whether the training ended with an error."""
    run = evidence.run
    last_start = max(run.starts, default=1)
    ends = [e for e in run.events.to_pylist() if (e["kind"], e["start"]) == ("crash", last_start)]
    if not ends:
        if not run.starts:
            raise NoData("This log names no error, but most logs would not show one.")
        return Passed("No error was recorded.")
    step, text = ends[-1]["step"], ends[-1]["text"]
    if text.startswith(("KeyboardInterrupt", "SystemExit")):
        return Passed(f"It was stopped on purpose, by {text}.")
    return problem(
        "error",
        f"Training ended after {step:,} {run.step_unit} with {text.rstrip('.')}.",
        "Read the traceback in the training's own output.",
        (step, step),
        "return",
    )


@check("reward-spike", order=105, shows_health=False)
def reward_spike(evidence: Evidence) -> CheckResult:
    """Whether one reward term, or the value loss, jumped by orders of magnitude."""
    run = evidence.run
    terms = {name: _sizes(curve) for name, curve in run.reward_terms.items()}
    terms = {name: curve for name, curve in terms.items() if len(curve.steps) >= FEWEST_UPDATES}
    loss = run.meaning("value_loss")
    loss = loss and _sizes(loss)
    loss = loss if loss and len(loss.steps) >= FEWEST_UPDATES and _usual(loss) else None
    if not (terms or loss):
        raise NoData("It needs the value loss, or the reward's terms, from ten updates.")

    whole = sum(map(_usual, terms.values()))
    limits = {
        name: max(TERM_SPIKE * _usual(c), DWARFS_THE_REST * whole) for name, c in terms.items()
    }
    # Among single episodes, a term that is mostly 0 is a rare prize or a rare crash.
    spiking = [
        name
        for name, curve in terms.items()
        if curve.values.max() > limits[name] > 0 and (_usual(curve) or not run.returns_are_episodes)
    ]
    if spiking:
        term = max(spiking, key=lambda name: terms[name].values.max())
        what, curve, limit = f"The reward term {term}", terms[term], limits[term]
    # A value loss often falls by orders from its start, as the critic is fitted.
    elif loss and (loss.values[1:] / np.maximum(loss.values[:-1], _usual(loss))).max() > LOSS_SPIKE:
        term, what, curve, limit = None, "The value loss", loss, LOSS_SPIKE * _usual(loss)
    else:
        said = [f"None of {len(terms)} reward terms jumped."] * bool(terms)
        said += [f"The value loss was {loss.values.max():.3g} at most."] if loss else []
        return Passed(" ".join(said))

    first, last = span_where(curve, curve.values > limit)
    lasting = evidence.fall or last >= 0.9 * run.last_step
    return problem(
        "warning" if lasting else "info",
        f"{what} jumped to a size of {curve.values.max():.3g}, where it is mostly below "
        f"{_usual(curve):.3g}{'' if lasting else ', and then came back'}.",
        "Clip that term, and the actions. An unclipped action that is fed back as an observation "
        "is the usual cause, and an unstable simulation the next."
        if term
        else "Look for a rare, huge reward or observation, and clip it.",
        (first, last),
        "terms" if term else "value_loss",
        {"term": term, "peak": float(curve.values.max())},
    )


@check("lost-on-resume", order=15, never_symptom=True, shows_health=False)
def lost_on_resume(evidence: Evidence) -> CheckResult:
    """Whether the return fell when the training was resumed."""
    run, trend = evidence.run, evidence.returns
    restarts = sorted(step for step in {*run.restarts, *list(run.starts.values())[1:]} if step)
    if not restarts:
        return Passed("The training was never resumed.")
    trend, tested = needs(trend, NO_RETURNS), 0
    for step in restarts:
        before = Trend.of(
            Curve(*(part[trend.curve.steps <= step] for part in trend.curve)), trend.averaged
        )
        later = trend.curve.steps > step
        if before is None or later.sum() < 3:
            continue
        tested += 1
        last = before.between((1 - AROUND_RESTART) * step, step)
        first = trend.between(
            step + 1, max((1 + AROUND_RESTART) * step, trend.curve.steps[later][2])
        )
        # The first episodes to end are the short ones, so the later half counts.
        level = float(np.median(first.values[len(first.values) // 2 :]))
        gain = last.mean - before.start.mean
        lost = min(last.mean, float(np.median(last.values))) - max(level, first.mean)
        if before.above(last, before.start, 1) and lost > gain / 3 and before.above(last, first):
            return problem(
                "warning",
                f"The return fell from {last.mean:.4g} to {first.mean:.4g} when the training was "
                f"resumed {run.when(step)}. It had begun at {before.start.mean:.4g}.",
                "Save and load all that the training needs: above all the observation normaliser, "
                "and then the optimiser, the replay buffer, the schedules and any curriculum.",
                (step, first.last),
                "return",
                {"before": last.mean, "after": first.mean, "step": step},
            )
    if not tested:
        raise NoData("It needs several returns on each side of the restart.")
    return Passed("The return held when the training was resumed.")


def _sizes(curve: Curve) -> Curve:
    steps, values = curve.finite()
    return Curve(steps, np.abs(values))


def _usual(sizes: Curve) -> float:
    return float(np.quantile(sizes.values, 0.9, method="lower"))
