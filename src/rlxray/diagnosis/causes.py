"""Which finding is the cause, and which are its symptoms."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

from rlxray.diagnosis.check import Check
from rlxray.diagnosis.finding import Finding

SAME_FAULT = {("quitting-pays", "misleading-reward"), ("dominant-term", "misleading-reward")}
"""The first says more exactly how the reward misleads."""
WELL_BEFORE = 0.8


def ranked(fired: Sequence[tuple[Check[Any], Finding]]) -> list[tuple[Check[Any], Finding]]:
    """In the order of their checks, with mere remarks last."""
    return sorted(fired, key=lambda pair: (pair[1].severity == "info", pair[0].order_of(pair[1])))


def by_cause(fired: Sequence[tuple[Check[Any], Finding]]) -> list[Finding]:
    """The likely cause, its symptoms, and then the rest. A check without an order stands alone."""
    fired = ranked(fired)
    if not fired or fired[0][1].severity == "info":
        return [finding for _, finding in fired]
    (first, cause), *rest = fired

    def follows(check: Check[Any], finding: Finding) -> bool:
        if (cause.code, finding.code) in SAME_FAULT:
            return True
        if check.never_symptom or not first.order_of(cause) < check.order_of(finding) < inf:
            return False
        if not (cause.steps and finding.steps):
            return True
        # A cause does not explain what was over before it began. An error has an exact time, so
        # it does not explain what set in well before it either.
        began, ended = finding.steps
        earlier = cause.severity == "error" and 0 < began < WELL_BEFORE * cause.steps[0]
        return not (earlier or ended < cause.steps[0])

    symptoms = [
        replace(finding, cause=cause.code) for check, finding in rest if follows(check, finding)
    ]
    return [cause, *symptoms, *(finding for check, finding in rest if not follows(check, finding))]
