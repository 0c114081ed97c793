"""`diagnose`: run every check that a run's data allows."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rlxray.diagnosis.causes import by_cause
from rlxray.diagnosis.checks import critic, network, policy, reward
from rlxray.diagnosis.evidence import Evidence, NoData
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.errors import InputError, blaming
from rlxray.runs.run import Curve, Run
from rlxray.user_code import find_function

OwnCheck = Callable[[Run], Finding | None]
CHECKS = (
    network.non_finite,
    reward.misleading_reward,
    reward.no_learning,
    reward.performance_collapse,
    policy.entropy_collapse,
    policy.updates_too_large,
    critic.critic_not_learning,
    critic.bad_scale,
    critic.value_divergence,
    network.vanishing_gradients,
    network.exploding_gradients,
    network.dormant_units,
    network.rank_collapse,
    policy.poor_exploration,
    policy.action_saturation,
    reward.timeout_as_terminal,
)


def diagnose(
    run: Run, true_measure: str | None = None, checks: Sequence[OwnCheck | str] = ()
) -> Diagnosis:
    """The findings, likeliest cause first. The result's `.checks` covers those that did not fire.

    Args:
        true_measure: A scalar's tag or an episode column that says how good the agent really is.
            Put "-" before it if lower is better.
        checks: Your own, each a function from a run to a `Finding` or None, or `file.py:function`.
    """
    if not isinstance(run, Run):
        raise InputError(f"Expected a run, not {type(run).__name__}. Open it with rlxray.open_run.")
    evidence = Evidence(run.current, _measure(run.current, true_measure) if true_measure else None)
    jobs = [(check.__name__, partial(check, evidence)) for check in CHECKS]
    for own in checks:
        function = find_function(own) if isinstance(own, str) else own
        name = getattr(function, "__name__", "own")
        jobs.append((name, partial(_own, function, name, run.current)))
    findings, outcomes = [], []
    for name, job in jobs:
        code = name.replace("_", "-")
        try:
            with np.errstate(all="ignore"):
                finding = job()
        except NoData as missing:
            outcomes.append(Outcome(code, "skipped", str(missing)))
            continue
        outcomes.append(
            Outcome(finding.code, "fired", finding.message) if finding else Outcome(code, "passed")
        )
        findings += [finding] if finding else []
    return Diagnosis(by_cause(findings), outcomes, run.name, run.identity)


def _measure(run: Run, name: str) -> tuple[str, Curve]:
    steps, values = run.curve(name.removeprefix("-"))
    return name, Curve(steps, -values if name.startswith("-") else values)


def _own(check: OwnCheck, name: str, run: Run) -> Finding | None:
    with blaming(f"The check {name} failed", "`rlxray --traceback ...` shows where."):
        finding = check(run)
    if finding is not None and not (
        isinstance(finding, Finding) and finding.severity in ("info", "warning", "error")
    ):
        raise InputError(
            f"The check {name} must return None, or a rlxray.Finding "
            "of severity info, warning or error."
        )
    return finding
