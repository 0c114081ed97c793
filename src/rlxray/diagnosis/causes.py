"""Which finding is the cause, and which are its symptoms."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from rlxray.diagnosis.check import Check
from rlxray.diagnosis.finding import Finding


def by_cause(fired: Sequence[tuple[Check, Finding]]) -> list[Finding]:
    """The likely cause, its symptoms, and then the rest. A check without an order stands alone."""
    ranked = sorted(fired, key=lambda pair: (pair[1].severity == "info", pair[0].order_of(pair[1])))
    if not ranked or ranked[0][1].severity == "info":
        return [finding for _, finding in ranked]
    (first, cause), *rest = ranked

    def follows(check: Check, finding: Finding) -> bool:
        if check.never_symptom or not first.order_of(cause) < check.order_of(finding) < inf:
            return False
        # A cause does not explain what was over before it began.
        return not (cause.steps and finding.steps and finding.steps[1] < cause.steps[0])

    symptoms = [
        replace(finding, cause=cause.code) for check, finding in rest if follows(check, finding)
    ]
    return [cause, *symptoms, *(finding for check, finding in rest if not follows(check, finding))]
