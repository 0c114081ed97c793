"""`Check`: a code, and a function that says whether a run has that fault."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, get_args

import numpy as np

from rlxray._internal.errors import InputError
from rlxray.diagnosis.evidence import NoData
from rlxray.diagnosis.finding import Finding, Outcome, Severity


@dataclass(frozen=True)
class Passed:
    """What a `check` returns when it finds no fault and has figures to show for it.

    Args:
        text: A sentence that says what was tested, with its figures.
        evidence: The figures by name, for programs to read.

    Examples:
        >>> passed = rlxray.Passed("The motor reached 50 degrees.", {"peak": 50})
        >>> passed.evidence["peak"]
        50
    """

    text: str = ""
    evidence: Mapping[str, Any] = field(default_factory=dict)


CheckResult = Finding | Passed | None


@dataclass(frozen=True)
class Check[E]:
    """A test of a run for one fault. Make one with `check`, and give it to `diagnose`.

    Examples:
        >>> @rlxray.check("hot-motor")
        ... def hot_motor(evidence):
        ...     '''Whether the motor overheated.'''
        >>> hot_motor.code, hot_motor.looks_for
        ('hot-motor', 'Whether the motor overheated.')
    """

    code: str
    """Its name in findings."""
    function: Callable[[E], CheckResult]
    """The function that was decorated."""
    looks_for: str = ""
    """What it looks for, from the function's docstring."""
    order: int | None = None
    """Its place among causes, where a lower one explains a higher one. None stands alone."""
    order_if: Mapping[str, int] = field(default_factory=dict)
    """Earlier places, each taken if the finding's evidence is true under its key."""
    never_symptom: bool = False
    """Whether its finding is never put down to another."""
    shows_health: bool = True
    """False if passing says nothing of how well the training goes."""

    def __call__(self, evidence: E) -> tuple[Finding | None, Outcome]:
        """Run the check.

        Args:
            evidence: The run, and what has been worked out about it.

        Returns:
            The `Finding` or None, and the `Outcome` that says whether it fired, passed or was
            skipped.
        """
        outcome = partial(Outcome, looks_for=self.looks_for, shows_health=self.shows_health)
        try:
            with np.errstate(all="ignore"):
                found = self.function(evidence) or Passed()
        except NoData as missing:
            return None, outcome(self.code, "skipped", str(missing))
        if isinstance(found, Passed):
            return None, outcome(self.code, "passed", found.text, found.evidence)
        if not (isinstance(found, Finding) and found.severity in get_args(Severity)):
            raise InputError(
                f"The check {self.code} must return None, rlxray.Passed, or a rlxray.Finding "
                "of severity info, warning or error."
            )
        found = replace(found, code=found.code or self.code)
        return found, outcome(found.code, "fired", found.message)

    def order_of(self, finding: Finding) -> float:
        """Place one of this check's findings among the causes.

        Args:
            finding: What the check found.

        Returns:
            The lowest place in `order_if` that applies, or else `order`, or else infinity.
        """
        earlier = [order for sign, order in self.order_if.items() if finding.evidence.get(sign)]
        return min(earlier, default=np.inf if self.order is None else self.order)


def check[E](
    code: str,
    *,
    order: int | None = None,
    order_if: Mapping[str, int] | None = None,
    never_symptom: bool = False,
    shows_health: bool = True,
) -> Callable[[Callable[[E], CheckResult]], Check[E]]:
    """Turn a function into a check of your own, for `diagnose(run, checks=[...])`.

    The function takes an `Evidence`, whose `.run` is the run and whose `.scalar(tag)` is a logged
    curve or None. It returns `problem(...)` if it finds the fault, and otherwise `Passed(...)` or
    None. It raises `NoData` if the run lacks what it needs. Its docstring says what it tests.

    Args:
        code: Its name in findings, such as "no-learning".
        order: Its place among causes: a lower one explains a higher one. Faults of the environment
            begin at 10, numerical ones at 100, and mere outcomes at 240. None stands alone.
        order_if: Earlier places, each taken if the finding's evidence has a true value under its
            key. Use it where a fault that was there before any learning cannot be a symptom.
        never_symptom: True if no other finding can explain this one.
        shows_health: False if passing says nothing of how well the training goes.

    Returns:
        A decorator that makes a `Check` of the function.

    Examples:
        >>> @rlxray.check("low-return")
        ... def low_return(evidence):
        ...     best = evidence.run.returns.values.max()
        ...     if best < 100:
        ...         return rlxray.problem("warning", f"The best return is {best:g}.")
        ...     return rlxray.Passed(f"The return reached {best:g}.")
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> found = rlxray.diagnose(rlxray.open_run("log.csv"), checks=[low_return])
        >>> [(finding.code, finding.message) for finding in found]
        [('low-return', 'The best return is 50.')]
    """

    def decorate(function: Callable[[E], CheckResult]) -> Check[E]:
        looks_for = " ".join((function.__doc__ or "").split())
        return Check(code, function, looks_for, order, order_if or {}, never_symptom, shows_health)

    return decorate


def problem(
    severity: Severity,
    message: str,
    advice: str = "",
    steps: tuple[int, int] | None = None,
    chart: str | None = None,
    evidence: Mapping[str, Any] | None = None,
) -> Finding:
    """Describe a fault that a `check` has found.

    Args:
        severity: "info", "warning" or "error".
        message: A sentence that says what is wrong, with its figures.
        advice: What to try next.
        steps: The first and last training step that the fault covers.
        chart: The id of the chart that shows it.
        evidence: The figures by name, for programs to read.

    Returns:
        A `Finding` with an empty code, which the check that returns it fills in.

    Examples:
        >>> found = rlxray.problem("warning", "The motor overheated.", "Cool it.", steps=(0, 500))
        >>> found.severity, found.advice
        ('warning', 'Cool it.')
    """
    return Finding("", severity, message, advice, steps, chart, evidence or {})
