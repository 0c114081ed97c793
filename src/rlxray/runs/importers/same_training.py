"""Which logs in a folder are of the same training. Their clocks and their numbers tell."""

from collections.abc import Iterable

import numpy as np

from rlxray._internal.trees import Array
from rlxray.runs.importers.log import Log, joint_span
from rlxray.runs.run import Curve

ROUNDING = 1e-3
"""Between a float32 event and a number that was printed with a few digits."""
LEFT_OVER = 2
"""A file that covers this many times a training's steps is left over from another."""


def matched(logs: Iterable[Log]) -> list[Log]:
    """One log for each training. Each of `logs` joins the one that it fits best, or begins one."""
    trainings: list[Log] = []
    for log in logs:
        fits = [(_fit(training, log), index) for index, training in enumerate(trainings)]
        if fitting := [(fit, index) for fit, index in fits if fit is not None]:
            _absorb(trainings[max(fitting)[1]], log)
        else:
            trainings.append(log)
    return trainings


def _fit(training: Log, log: Log) -> tuple[int, float] | None:
    """The strength of the evidence, and then how well it fits. None if they cannot be one."""
    units = {training.unit, log.unit} - {None}
    if training.owner != log.owner or len(units) > 1 or (training.episodes and log.episodes):
        return None
    if training.label and log.label and training.label != log.label:
        return None
    shared = [
        tag
        for tag, curve in log.curves.items()
        if tag in training.curves and not np.array_equal(*curve)  # The step column says nothing.
    ]
    # Two trainings of one seed agree to the last digit, but were not written at the same time.
    if shared and log.writers & training.writers and log.span != training.span:
        return None
    ours, theirs = training.returns, log.returns
    if ours and theirs and _agree(ours, theirs):
        return 3, training.written
    if shared:
        agreeing = [_agree(training.curves[tag], log.curves[tag]) for tag in shared]
        return (3, training.written) if np.mean(agreeing) > 0.5 and not (ours and theirs) else None
    both_have_returns = training.has_returns and log.has_returns
    if training.span and log.span:
        together = min(training.span.ended, log.span.ended) - max(
            training.span.began, log.span.began
        )
        whole = joint_span(training.span, log.span)
        if whole and together >= 0:
            return 2, together / (whole.ended - whole.began or 1)
        if both_have_returns and (training.episodes or log.episodes or log.label != training.label):
            return None
        if ours and theirs:
            return None
        return 1, training.span.began if training.span.began <= log.span.began else -np.inf
    if (ours and theirs) or (both_have_returns and log.label):
        return None
    if log.overwritten and log.extent > LEFT_OVER * (training.extent or np.inf):
        return None
    return 1, training.written


def _agree(one: Curve, other: Curve) -> bool:
    """At the steps that both have or, as two loggers may count differently, point by point."""

    def close(ours: Array, theirs: Array) -> bool:
        same = np.isclose(ours, theirs, ROUNDING, 1e-8, equal_nan=True)
        return bool(len(same) and same.mean() >= 0.9)

    count = min(len(one.steps), len(other.steps))
    if close(one.values[:count], other.values[:count]):
        return True
    _, ours, theirs = np.intersect1d(one.steps, other.steps, return_indices=True)
    return 2 * len(ours) >= count and close(one.values[ours], other.values[theirs])


def _absorb(training: Log, log: Log) -> None:
    """Where a tag was logged twice, it comes from the fuller copy."""
    for tag, curve in log.curves.items():
        if tag not in training.curves or len(curve.steps) >= len(training.curves[tag].steps):
            training.curves[tag] = curve
    if not training.restarts and not training.replaced:
        training.restarts, training.replaced = log.restarts, log.replaced
    training.span = joint_span(training.span, log.span)
    training.clock = training.clock or log.clock
    training.episodes = training.episodes or log.episodes
    training.crash = training.crash or log.crash
    training.unit = training.unit or log.unit
    training.settings = training.settings | log.settings
    training.writers = training.writers | log.writers
    training.saved = max(training.saved, log.saved)
    training.label = training.label and log.label
