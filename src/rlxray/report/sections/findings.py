"""What the checks found, at the top of the page."""

from collections.abc import Iterator

from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.report.results import Results, Section

ORDER = 0


def build(results: Results) -> Iterator[Section]:
    diagnoses = results.all(Diagnosis)
    if loose := results.all(Finding):
        diagnoses.append(Diagnosis(loose, (), "Other"))
    if not diagnoses:
        return
    groups = [{"subject": d.subject, "findings": list(d), "checks": d.checks} for d in diagnoses]
    serious = sum(f.severity != "info" and not f.cause for d in diagnoses for f in d)
    ran = sum(check.status != "skipped" for d in diagnoses for check in d.checks)
    if serious:
        lead = f"{serious} problem{'s' * (serious > 1)} to look at, with the likely cause first."
    else:
        lead = (
            f"No problem found in {ran} check{'s' * (ran > 1)}." if ran else "No check could run."
        )
    yield Section("findings", "Findings", lead, {"groups": groups})
