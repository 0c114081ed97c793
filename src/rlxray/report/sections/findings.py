"""What the checks found, at the top of each subject's view."""

from collections.abc import Iterator, Sequence
from typing import TypedDict
from urllib.parse import urlencode

from rlxray.diagnosis.audit.audit import Audit
from rlxray.diagnosis.finding import Diagnosis, Finding, Outcome
from rlxray.report.contents import Results
from rlxray.report.evidence_charts import evidence_id
from rlxray.report.section import Conclusion, Section, Subject, Tone, numbered_id
from rlxray.runs.run import Run

ORDER = 0
MOST_CONCLUSIONS = 2


class DiagnosisData(TypedDict):
    unit: str
    findings: list[Finding]
    links: list[str | None]
    """To each finding's evidence."""
    checks: Sequence[Outcome]


def build(results: Results) -> Iterator[Section]:
    diagnoses = results.all(Diagnosis)
    about: list[Subject | None] = list(map(results.subject_of, diagnoses))
    if loose := results.all(Finding):
        diagnoses.append(Diagnosis(loose, (), "Other"))
        about.append(None)
    for index, (diagnosis, subject) in enumerate(zip(diagnoses, about, strict=True)):
        name = numbered_id("findings", index)
        if results.live and subject:
            name = f"{subject.id}-findings"
        run = results.run_of(diagnosis)
        links = [_link(finding, diagnosis, subject, run) for finding in diagnosis]
        data: DiagnosisData = {
            "unit": diagnosis.unit,
            "findings": list(diagnosis),
            "links": links,
            "checks": diagnosis.checks,
        }
        verdict = diagnosis.verdict[0].upper() + diagnosis.verdict[1:]
        problems = [
            Conclusion(finding.code, finding.message, link, finding.severity)
            for finding, link in zip(diagnosis, links, strict=True)
            if finding.severity != "info" and not finding.cause
        ]
        tone: Tone = "good" if verdict.startswith("No problem") else "plain"
        # An agent's checks only say that it was loaded right, which is no conclusion on it.
        minor = not diagnosis and subject is not None and subject.kind == "agent"
        calm = [Conclusion("Checks", f"{verdict}.", None, tone)] * (not minor)
        yield Section(
            name,
            "Findings",
            verdict + (", with the likely cause first." if problems else "."),
            data,
            subject,
            conclusions=[
                *(problems[:MOST_CONCLUSIONS] or calm),
                *(_progress(run.current) if run else ()),
            ],
            urgent=bool(problems),
            minor=minor,
        )


def _link(
    finding: Finding, diagnosis: Diagnosis, subject: Subject | None, run: Run | None
) -> str | None:
    """To its chart, zoomed to its steps and a margin."""
    if not (finding.chart and subject):
        return finding.chart
    if isinstance(diagnosis, Audit):
        return f"{subject.id}-{finding.chart}" if diagnosis.policies else None
    if run is None:
        return f"{subject.id}-{finding.chart}" if subject.kind == "agent" else None
    first, last = finding.steps or (0, run.last_step)
    margin = max((last - first) // 2, run.last_step // 20, 1)
    zoom = {"from": max(0, first - margin), "to": min(run.last_step, last + margin)}
    whole = zoom["to"] - zoom["from"] >= run.last_step or zoom["to"] <= zoom["from"]
    return f"{subject.id}-{evidence_id(finding)}?{'' if whole else urlencode(zoom)}"


def _progress(run: Run) -> Iterator[Conclusion]:
    if run.returns and len((curve := run.returns.finite()).steps) > 1:
        late = curve.values[curve.steps >= curve.steps[-1] - 0.1 * abs(curve.steps[-1])].mean()
        text = f"It averages {late:.4g} over the last tenth of {run.last_step:,} {run.step_unit}."
        yield Conclusion("Return", text)
