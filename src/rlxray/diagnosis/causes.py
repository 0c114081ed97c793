"""Which finding is the cause, and which are its symptoms."""

from dataclasses import replace

from rlxray.diagnosis.finding import Finding

# Earlier ones explain later ones. A second word is evidence that moves a code up: what was wrong
# before any learning cannot be a symptom.
_ORDER = (
    "non-finite from_environment",
    "misleading-reward",
    "bad-scale from_start",
    "dormant-units from_start",
    "no-learning frozen",
    "exploding-gradients abrupt",
    "entropy-collapse from_start",
    "poor-exploration from_start",
    "action-saturation from_start",
    "value-divergence",
    "exploding-gradients",
    "non-finite",
    "updates-too-large",
    "bad-scale",
    "vanishing-gradients",
    "critic-not-learning frozen",
    "timeout-as-terminal",
    "rank-collapse",
    "entropy-collapse",
    "action-saturation",
    "dormant-units",
    "critic-not-learning",
    "poor-exploration",
    "performance-collapse",
    "no-learning",
)
_NEVER_A_SYMPTOM = {"timeout-as-terminal", "misleading-reward"}


def by_cause(findings: list[Finding]) -> list[Finding]:
    """The likely cause, its symptoms, and then the rest. A user's own findings stand alone."""
    ranked = sorted(findings, key=lambda finding: (finding.severity == "info", _rank(finding)))
    cause = ranked[0] if ranked else None
    if cause is None or cause.severity == "info" or _rank(cause) == len(_ORDER):
        return ranked

    def follows(finding: Finding) -> bool:
        if finding.code in _NEVER_A_SYMPTOM or not _rank(cause) < _rank(finding) < len(_ORDER):
            return False
        # A cause does not explain what was over before it began.
        return not (cause.steps and finding.steps and finding.steps[1] < cause.steps[0])

    symptoms = [replace(finding, cause=cause.code) for finding in ranked[1:] if follows(finding)]
    return [cause, *symptoms, *(finding for finding in ranked[1:] if not follows(finding))]


def _rank(finding: Finding) -> int:
    for rank, entry in enumerate(_ORDER):
        code, _, sign = entry.partition(" ")
        if code == finding.code and (not sign or finding.evidence.get(sign)):
            return rank
    return len(_ORDER)
