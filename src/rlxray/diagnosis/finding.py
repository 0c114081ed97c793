"""What a check says."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array

Severity = Literal["info", "warning", "error"]


class Compared(NamedTuple):
    """Two curves that a finding sets against each other."""

    curves: Mapping[str, tuple[Array, Array]]
    """The steps and the values of each, by its name."""
    stretches: Sequence[tuple[int, int]]
    """The first and last step of each stretch whose means it quotes."""


@dataclass(frozen=True)
class Finding:
    """One fault that a check has found. Within a `check`, make it with `problem`.

    Examples:
        >>> finding = rlxray.Finding("hot-motor", "warning", "The motor overheated.", "Cool it.")
        >>> finding.code, finding.cause
        ('hot-motor', None)
    """

    code: str
    """The name of the check that found it, such as "no-learning"."""
    severity: Severity
    """How serious it is: "info", "warning" or "error"."""
    message: str
    """A plain sentence with its figures."""
    advice: str = ""
    """What to try next."""
    steps: tuple[int, int] | None = None
    """The first and last training step that it covers."""
    chart: str | None = None
    """The id of the chart that shows it."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """The figures behind the message, by name."""
    cause: str | None = None
    """The code of the finding that this one is likely a symptom of."""
    compared: Compared | None = field(default=None, compare=False, repr=False)
    """If given, a report draws these curves together as its evidence."""


@dataclass(frozen=True)
class Outcome:
    """What became of one check."""

    code: str
    """The name of the check."""
    status: Literal["fired", "passed", "skipped"]
    """Whether it found its fault, found none, or lacked the data to run."""
    text: str = ""
    """What was seen or, for a skipped check, how to get its data."""
    evidence: Mapping[str, Any] = field(default_factory=dict)
    """The figures of a check that passed, by name."""
    looks_for: str = ""
    """What the check looks for, in a sentence."""
    shows_health: bool = field(default=True, compare=False)
    """False if passing says nothing of how well the training goes."""


class Diagnosis(list[Finding], Displayable):
    """What `diagnose` returns: a list of `Finding`, with the likeliest cause first.

    An empty list need not mean a healthy run, since checks may have lacked data. `verdict` says
    which it is, and `checks` says what became of every check.

    Examples:
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> diagnosis = rlxray.diagnose(rlxray.open_run("log.csv"))
        >>> len(diagnosis), diagnosis.verdict
        (0, 'too little data to judge')
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        checks: Iterable[Outcome],
        subject: str,
        identity: object = None,
        unit: str = "steps",
    ) -> None:
        super().__init__(findings)
        self.checks = tuple(checks)
        """The `Outcome` of every check: whether it fired, passed or was skipped, and why."""
        self.subject = subject
        """The name of the run or the agent that was checked."""
        self.identity = identity
        """Of the run or the agent, since two may share a name."""
        self.unit = unit
        """What the `steps` of its findings count."""

    @property
    def judged(self) -> bool:
        """Whether any check ran that could show how well things go."""
        return any(check.shows_health and check.status != "skipped" for check in self.checks)

    @property
    def doubt(self) -> str:
        """Why a lack of warnings would prove nothing, or "" if there was enough to judge by."""
        if not self.judged:
            return "there is too little data to judge"
        young = any(each.code == "no-learning" and each.severity == "info" for each in self)
        return "it has not learned yet, and is too young to say whether it will" * young

    @property
    def verdict(self) -> str:
        """A summary in a few words. Checks that could not run never count as signs of health."""
        crashed = any(finding.code == "crash" and finding.severity != "info" for finding in self)
        if count := sum(finding.severity != "info" and not finding.cause for finding in self):
            return "it crashed; " * crashed + f"{count} problem{'s' * (count > 1)} to look at"
        ran = {check.code for check in self.checks if check.status != "skipped"}
        if not self.judged:
            return "too little data to judge"
        if 2 * len(ran) < len(self.checks):
            return f"no warning, but only {len(ran)} of {len(self.checks)} checks could run"
        some = (
            f"{len(ran)} of {len(self.checks)} checks could run"
            if len(ran) < len(self.checks)
            else ""
        )
        return ("no warning" if self else "no problem found") + f" ({some})" * bool(some)
