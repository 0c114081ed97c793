"""What a check says."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rlxray._internal.notebook import Displayable

Severity = Literal["info", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    """A plain sentence with its figures."""
    advice: str = ""
    """What to try next."""
    steps: tuple[int, int] | None = None
    """The training steps that it covers."""
    chart: str | None = None
    """The id of the chart that shows it."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    cause: str | None = None
    """The code of the finding that this one is likely a symptom of."""


@dataclass(frozen=True)
class Outcome:
    code: str
    status: Literal["fired", "passed", "skipped"]
    text: str = ""
    """What was seen or, for a skipped check, how to get its data."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    tests: str = ""
    """What the check looks for, in a sentence."""
    shows_health: bool = field(default=True, compare=False)
    """False if passing says nothing of how well the training goes."""


class Diagnosis(list[Finding], Displayable):
    """The findings, likeliest cause first. `checks` says what became of every check."""

    def __init__(
        self,
        findings: Iterable[Finding],
        checks: Iterable[Outcome],
        subject: str,
        identity: object = None,
    ) -> None:
        super().__init__(findings)
        self.checks = tuple(checks)
        self.subject = subject
        self.identity = identity
        """Of the run or the agent, since two may share a name."""

    @property
    def verdict(self) -> str:
        """It never calls a run healthy on the strength of checks that could not run."""
        if count := sum(finding.severity != "info" and not finding.cause for finding in self):
            return f"{count} problem{'s' * (count > 1)} to look at"
        ran = {check.code for check in self.checks if check.status != "skipped"}
        if not any(check.shows_health for check in self.checks if check.code in ran):
            return "too little data to judge"
        some = (
            f"{len(ran)} of {len(self.checks)} checks could run"
            if len(ran) < len(self.checks)
            else ""
        )
        return ("no warning" if self else "no problem found") + f" ({some})" * bool(some)
