"""What the checks found, at the top of the page."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from rlxray.diagnosis.audit.audit import Audit
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id

ORDER = 0


class DiagnosisData(TypedDict):
    subject: str
    verdict: str
    unit: str
    findings: list[Finding]
    checks: Sequence[Outcome]
    charts: str | None


def build(results: Results) -> Iterator[Section]:
    diagnoses = results.all(Diagnosis)
    if loose := results.all(Finding):
        diagnoses.append(Diagnosis(loose, (), "Other"))
    if not diagnoses:
        return

    def charts_of(diagnosis: Diagnosis) -> str | None:
        """What a finding's chart id starts with on this page, or None if it is not here."""
        if isinstance(diagnosis, Audit):
            place = [each.identity for each in results.all(Audit)].index(diagnosis.identity)
            return f"{numbered_id('audit', place)}-" if diagnosis.policies else None
        if (run := results.run_of(diagnosis)) is None:
            return ""
        return f"{results.prefix_of(run.name)}-" if run in results.detailed_runs() else None

    groups: list[DiagnosisData] = [
        {
            "subject": results.subject_of(d),
            "verdict": d.verdict,
            "unit": d.unit,
            "findings": list(d),
            "checks": d.checks,
            "charts": charts_of(d),
        }
        for d in sorted(diagnoses, key=lambda d: all(f.severity == "info" for f in d))
    ]
    troubled = sum(any(f.severity != "info" for f in d) for d in diagnoses)
    lead = (
        diagnoses[0].verdict.capitalize()
        if len(diagnoses) == 1
        else f"Warnings for {troubled or 'none'} of {len(diagnoses)}"
    )
    lead += ", with the likely cause first." if troubled else "."
    yield Section("findings", "Findings", lead, {"groups": groups}, urgent=bool(troubled))
