"""The conclusions on every subject, for a page that has several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

from rlxray.report.contents import Results
from rlxray.report.run_status import RunStatus
from rlxray.report.section import Conclusion, Section, Subject
from rlxray.runs.run import Run

ORDER = -2


@dataclass(frozen=True)
class Introduction:
    """Words to read before the results on one run, agent or environment."""

    identity: object
    """That of the subject."""
    title: str
    text: str


class CardData(TypedDict):
    subject: Subject
    status: RunStatus | None
    conclusions: list[Conclusion]


class OverviewData(TypedDict):
    conclusions: list[Conclusion]
    """Those on several subjects together."""
    cards: list[CardData]


def build(results: Results) -> Iterator[Section]:
    for each in results.all(Introduction):
        subject = results.subject_with(each.identity)
        said = [Conclusion(each.title, each.text.partition(". ")[0] + ".")]
        yield Section(
            f"{subject.id}-about", each.title, each.text, {}, subject, conclusions=said, urgent=True
        )


def overview_of(sections: Sequence[Section], results: Results) -> Section:
    said: dict[Subject | None, list[Conclusion]] = defaultdict(list)
    shown = {section.about for section in sections}
    for section in sections:
        said[section.about] += section.conclusions
    troubled = [
        subject
        for subject in results.subjects
        if any(each.tone in ("warning", "error") for each in said[subject])
    ]
    subjects = [subject for subject in results.subjects if subject in shown]
    count = f"{len(troubled) or 'None'} of {len(subjects)}"
    lead = f"{count} {'has' if len(troubled) < 2 else 'have'} a warning. Click a name for its view."
    if len(results.all(Run)) == len(subjects):
        subjects.sort(key=lambda subject: subject not in troubled)
    data: OverviewData = {
        "conclusions": said[None],
        "cards": [
            {"subject": each, "status": results.status_of(each), "conclusions": said[each]}
            for each in subjects
        ],
    }
    return Section("conclusions", "Conclusions", lead, data)
