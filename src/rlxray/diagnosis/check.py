"""`Check`: a code, and a function that says whether a run has that fault."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from rlxray._internal.errors import InputError
from rlxray.diagnosis.evidence import Evidence, NoData
from rlxray.diagnosis.finding import Finding, Outcome, Severity


@dataclass(frozen=True)
class Passed:
    text: str = ""
    """What was tested, with its figures."""
    evidence: Mapping[str, Any] = field(default_factory=dict)


CheckResult = Finding | Passed | None


@dataclass(frozen=True)
class Check:
    """Make one with the decorator `check`."""

    code: str
    function: Callable[[Evidence], CheckResult]
    tests: str = ""
    order: int | None = None
    order_if: Mapping[str, int] = field(default_factory=dict)
    never_symptom: bool = False
    shows_health: bool = True

    def __call__(self, evidence: Evidence) -> tuple[Finding | None, Outcome]:
        outcome = partial(Outcome, tests=self.tests, shows_health=self.shows_health)
        try:
            with np.errstate(all="ignore"):
                found = self.function(evidence) or Passed()
        except NoData as missing:
            return None, outcome(self.code, "skipped", str(missing))
        if isinstance(found, Passed):
            return None, outcome(self.code, "passed", found.text, found.evidence)
        if not (isinstance(found, Finding) and found.severity in get_args(Severity)):
            raise InputError(
                f"The check {self.code} must return None, or a rlxray.Finding "
                "of severity info, warning or error."
            )
        found = replace(found, code=found.code or self.code)
        return found, outcome(found.code, "fired", found.message)

    def order_of(self, finding: Finding) -> float:
        earlier = [order for sign, order in self.order_if.items() if finding.evidence.get(sign)]
        return min(earlier, default=np.inf if self.order is None else self.order)


def check(
    code: str,
    *,
    order: int | None = None,
    order_if: Mapping[str, int] | None = None,
    never_symptom: bool = False,
    shows_health: bool = True,
) -> Callable[[Callable[[Evidence], CheckResult]], Check]:
    """Make a `Check` of a function from `Evidence` to a `problem(...)`, `Passed(...)` or None.

    The function raises `NoData` if the run lacks what it needs. Its docstring says what it tests.

    Args:
        code: Its name in findings, such as "no-learning".
        order: Its place among causes: a lower one explains a higher one. Faults of the environment
            begin at 10, numerical ones at 100, and mere outcomes at 240. None stands alone.
        order_if: An earlier place, if the finding's evidence has a true value under that key.
            What was wrong before any learning cannot be a symptom.
        never_symptom: No other finding explains it.
        shows_health: False if passing says nothing of how well the training goes.
    """

    def decorate(function: Callable[[Evidence], CheckResult]) -> Check:
        tests = " ".join((function.__doc__ or "").split())
        return Check(code, function, tests, order, order_if or {}, never_symptom, shows_health)

    return decorate


def problem(
    severity: Severity,
    message: str,
    advice: str = "",
    steps: tuple[int, int] | None = None,
    chart: str | None = None,
    evidence: Mapping[str, Any] | None = None,
) -> Finding:
    """A `Finding` that gets its code from the check that returns it."""
    return Finding("", severity, message, advice, steps, chart, evidence or {})
