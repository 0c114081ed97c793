"""`diagnose`: run every check that a run's data allows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.user_code import find_function
from rlxray.diagnosis.causes import by_cause
from rlxray.diagnosis.check import Check, CheckResult, check
from rlxray.diagnosis.evidence import Evidence
from rlxray.diagnosis.finding import Diagnosis
from rlxray.diagnosis.registry import CHECKS
from rlxray.runs.run import Curve, Run

OwnCheck = Check[Evidence] | Callable[[Run], CheckResult]


def diagnose(
    run: Run, true_measure: str | None = None, checks: Sequence[OwnCheck | str] = ()
) -> Diagnosis:
    """Look for known faults in a training run, with every check that its data allows.

    Args:
        run: The run, from `open_run`.
        true_measure: A scalar's tag or an episode column that says how good the agent really is, to
            be set against the return. Put "-" before it if lower is better.
        checks: Checks of your own. Each is made with `check`, or is a plain function from a `Run`
            to a `Finding` or None, or is `file.py:name` for either.

    Returns:
        A `Diagnosis`, which `write_report` can show. It is a list of findings with the likeliest
        cause first, and its `.checks` also covers the checks that passed or were skipped.

    Examples:
        >>> returns = [*range(100), *[100] * 50, *[0] * 50]  # It learns, and then forgets.
        >>> rows = list(enumerate(returns))
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> [finding.code for finding in rlxray.diagnose(rlxray.open_run("log.csv"))]
        ['performance-collapse']
    """
    if not isinstance(run, Run):
        raise InputError(f"Expected a run, not {type(run).__name__}. Open it with rlxray.open_run.")
    evidence = Evidence(run.current, _measure(run.current, true_measure) if true_measure else None)
    results = [(each, *each(evidence)) for each in (*CHECKS, *map(_own, checks))]
    findings = by_cause([(each, finding) for each, finding, _ in results if finding])
    findings.sort(key=lambda finding: finding.code != "crash" or finding.severity == "info")
    return Diagnosis(
        findings, [outcome for _, _, outcome in results], run.name, run.identity, run.step_unit
    )


def _measure(run: Run, name: str) -> tuple[str, Curve]:
    steps, values = run.curve(name.removeprefix("-"))
    return name, Curve(steps, -values if name.startswith("-") else values)


def _own(given: OwnCheck | str) -> Check[Evidence]:
    """A plain function takes the run, and is named for itself. Its errors are the user's."""
    found = find_function(given) if isinstance(given, str) else given
    if isinstance(found, Check):
        if any(found.code == listed.code for listed in CHECKS):
            raise InputError(f"The code {found.code!r} is taken. Give your check another.")
        own = found
    else:
        code = getattr(found, "__name__", "own").replace("_", "-")
        own = check(code)(wraps(found)(lambda evidence: found(evidence.run)))

    def blamed(evidence: Evidence) -> CheckResult:
        with blaming(f"The check {own.code} failed", "`rlxray --traceback ...` shows where."):
            return own.function(evidence)

    return replace(own, function=blamed)
