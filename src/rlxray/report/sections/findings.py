"""What the checks found, at the top of the page."""

from collections.abc import Iterator

from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.report.results import Results, Section
from rlxray.runs.run import Run

ORDER = 0


def build(results: Results) -> Iterator[Section]:
    diagnoses = results.all(Diagnosis)
    if loose := results.all(Finding):
        diagnoses.append(Diagnosis(loose, (), "Other"))
    if not diagnoses:
        return
    runs, detailed = (
        {run.name for run in each} for each in (results.all(Run), results.detailed_runs())
    )
    groups = [
        {
            "subject": d.subject,
            "verdict": d.verdict,
            "findings": list(d),
            "checks": d.checks,
            # What a finding's chart id starts with on this page, or None if it is not here.
            "charts": f"{results.prefix_of(d.subject)}-"
            if d.subject in detailed
            else None
            if d.subject in runs
            else "",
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
    yield Section("findings", "Findings", lead, {"groups": groups})
