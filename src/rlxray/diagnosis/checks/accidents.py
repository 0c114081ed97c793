"""Checks on what happens all at once: a crash, or a spike in the reward."""

import numpy as np

from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import FEWEST_UPDATES, Evidence, NoData
from rlxray.diagnosis.trends import span_where
from rlxray.runs.run import Curve
from rlxray.runs.trainers.trainer import NEVER, compiled

TERM_SPIKE, LOSS_SPIKE = 100.0, 1e4
"""Over the size that nine in ten points stay below."""
DWARFS_THE_REST = 10.0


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
    run, pattern = evidence.run, evidence.run.trainer.reward_terms
    named = (compiled(pattern).fullmatch(tag) for tag in run.tags if pattern != NEVER)
    terms = {match[1]: _sizes(run.curve(match[0])) for match in named if match}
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
    spiking = [name for name, curve in terms.items() if curve.values.max() > limits[name] > 0]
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
        "scalars" if term else "value_loss",
        {"term": term, "peak": float(curve.values.max())},
    )


def _sizes(curve: Curve) -> Curve:
    steps, values = curve.finite()
    return Curve(steps, np.abs(values))


def _usual(sizes: Curve) -> float:
    return float(np.quantile(sizes.values, 0.9, method="lower"))
