"""Checks on the observations: whether they fit their space, and their size."""

import numpy as np

from rlxray._internal.wording import listed
from rlxray.diagnosis.audit.experiments import Experiments
from rlxray.diagnosis.audit.policies import HELD, RANDOM
from rlxray.diagnosis.audit.trial import at_step
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.env_faults import LARGE_FEATURE, LARGE_REWARD, TINY_FEATURE, large_feature
from rlxray.diagnosis.finding import Finding, Severity

OFTEN_OUTSIDE = 0.02
ROUNDING, DWARFED = 1e-9, 1000


@check("space-mismatch", order=15)
def space_mismatch(lab: Experiments) -> CheckResult:
    """Whether observations lie outside their space, or a cast to its dtype changes them."""
    for broken, _ in lab.breakdowns:
        if broken.kind == "misfit":
            advice = "Make `observation_space` describe what `reset` and `step` return."
            return problem("error", f"{broken.when}, {broken.text}.", advice)
    for trial in lab.played:
        if trial.miscast:
            step, change = trial.miscast
            return problem(
                "warning",
                f"{trial.how}, {at_step(step)} {change}. Vector environments and buffers cast "
                "every observation in that way.",
                "Declare the space with dtype=np.float32, or return whole numbers in its range.",
                evidence=trial.experiment(step),
            )
    columns = lab.env.observations
    slack = 1e-5 * np.maximum(np.abs(columns.low), np.abs(columns.high)).clip(1e-3, 1e3)
    outside = [
        (trial.observations < columns.low - slack) | (trial.observations > columns.high + slack)
        for trial in lab.played
    ]
    if not (counts := np.concatenate(outside).sum(0)).any():
        return Passed("Every observation lay inside its space.")
    # A constant action can drive a task far from where any agent goes.
    usual = [o for o, t in zip(outside, lab.played, strict=True) if t.order.policy == RANDOM]
    shares = np.concatenate(usual or outside).mean(0)
    k = int((shares if shares.any() else counts).argmax())
    trial, rows = next(
        (t, o[:, k]) for t, o in zip(lab.played, outside, strict=True) if o[:, k].any()
    )
    step, seen = int(rows.argmax()), lab.steps.after[:, k]
    low, high = columns.low[k], columns.high[k]
    least, greatest = np.nanmin(seen), np.nanmax(seen)
    far = shares[k] and max(low - least, greatest - high) > high - low
    return problem(
        "warning" if columns.discrete[k] or far or shares[k] > OFTEN_OUTSIDE else "info",
        f"{trial.how}, {columns.names[k]} is {trial.observations[step, k]:.4g} {at_step(step)}, "
        f"outside its declared range of {low:.4g} to {high:.4g}. It was outside in "
        f"{counts[k]:,} of {len(seen):,} steps, and ranged from {least:.4g} to {greatest:.4g}.",
        "Widen the space or clip the observation. Code that rescales or one-hot encodes by the "
        "space relies on its bounds.",
        chart="features",
        evidence={"feature": columns.names[k], "share": float(shares[k]), **trial.experiment(step)},
    )


@check("bad-scale", order=40)
def bad_scale(lab: Experiments) -> CheckResult:
    """Whether inputs or rewards are far larger or smaller than networks are set up for."""
    columns, steps, rows = lab.env.observations, lab.steps, lab.rows_of(RANDOM, HELD)
    # Trainers one-hot encode what is discrete, and divide images of bytes by 255.
    scaled = [p for p in columns.parts if not (p.discrete or (p.image and p.dtype == np.uint8))]
    box = np.array([k for part in scaled for k in range(len(columns.names))[part.columns]], int)
    seen = np.nan_to_num(steps.after, nan=0, posinf=0, neginf=0)
    peaks, spans = np.abs(seen).max(0), np.ptp(seen, axis=0)
    rescale = "Scale each feature to about ±1, by a constant or with NormalizeObservation."

    def found(severity: Severity, message: str, advice: str, size: float) -> Finding:
        return problem(severity, message, advice, chart="features", evidence={"size": float(size)})

    if len({d for trial in lab.played for d in trial.digests.tolist()}) == 1:
        bandit = all(len(trial) == 1 for trial in lab.played)
        message = f"The observation was the same in all of {len(seen):,} steps."
        advice = "Check that `step` returns the new state."
        return found("info" if bandit else "warning", message, advice, peaks.max())
    if large := large_feature(seen[rows][:, box]):
        name = columns.names[box[large[0]]]
        message = f"With random actions, {name} is often of size {large[1]:.4g}"
        message += ", far from the ±1 that networks are set up for."
        return found("warning", message, rescale, large[1])
    for part in columns.parts:
        if not part.discrete and 0 < (peak := peaks[part.columns].max()) < TINY_FEATURE:
            message = (
                f"No value of {part.name} is larger than {peak:.2g}, so a network barely sees it."
            )
            return found("warning", message, f"{rescale} Check that nothing divides twice.", peak)
        if (
            part.image
            and part.dtype == np.uint8
            and columns.high[part.columns][0] == 255
            and peaks[part.columns].max() <= 1
        ):
            message = f"{part.name} holds only 0 and 1, and trainers divide such images by 255."
            return found("warning", message, "Return pixels from 0 to 255.", 1)
    if (paid := np.nanmean(np.abs(steps.rewards[rows]))) > LARGE_REWARD:
        message = f"With random actions, a step's reward is about {paid:.4g} in size."
        advice = "Scale rewards to about ±1, by a constant or with NormalizeReward."
        return problem("warning", message, advice, chart="returns", evidence={"size": float(paid)})

    vector = box[~columns.image[box]]
    several_starts = len({trial.order.seed for trial in lab.played}) > 2
    remarks = {
        f"reached {peaks[vector].max(initial=0):.4g} at times": peaks > LARGE_FEATURE,
        "never changed": (spans <= ROUNDING * np.maximum(peaks, 1)) & several_starts,
        "stayed tiny": (spans > ROUNDING) & (peaks < min(TINY_FEATURE, peaks.max() / DWARFED)),
    }
    said = [
        f"{listed([columns.names[k] for k in vector[which[vector]]], 3)} {what}"
        for what, which in remarks.items()
        if which[vector].any()
    ]
    if not said:
        inputs = f"Inputs reach {peaks[box].max():.3g}" if len(box) else "Inputs need no scaling"
        return Passed(f"{inputs}, and rewards are about {paid:.3g} a step.")
    advice = "Check that each is computed as you meant. A normaliser evens out their sizes."
    return found("info", f"In {len(seen):,} steps, {'; '.join(said)}.", advice, peaks.max())
