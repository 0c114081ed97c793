"""What trivial policies met in an environment: returns, reward terms and ranges."""

from collections.abc import Iterator
from typing import TypedDict

from rlxray.diagnosis.audit.audit import Audit, FeatureRange, PolicyResult
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id

ORDER = 5


class AuditData(TypedDict):
    prefix: str
    policies: list[PolicyResult]
    features: list[FeatureRange]
    notes: list[str]


def build(results: Results) -> Iterator[Section]:
    for index, audit in enumerate(results.all(Audit)):
        if audit.policies:
            name = numbered_id("audit", index)
            data: AuditData = {
                "prefix": name,
                "policies": audit.policies,
                "features": audit.features,
                "notes": audit.notes,
            }
            lead = f"No agent was trained. The audit played {audit.steps:,} steps in all."
            yield Section(
                name, f"Trivial policies on {audit.subject}", lead, data, results.subject_of(audit)
            )
