"""A sentence on each question that people ask of an agent, at the top of the page."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from rlxray.explain.answers import answers_in
from rlxray.explain.explanation import Explanation
from rlxray.report.clips import clips_in, same_frames
from rlxray.report.contents import Results
from rlxray.report.section import Conclusion, Section, numbered_id

ORDER = -1


class AnswerData(TypedDict):
    question: str
    text: str
    link: str | None


def build(results: Results) -> Iterator[Section]:
    explained = results.all(Explanation)
    for index, found in enumerate(explained):
        links = {
            "player": next(c.id for c in clips_in(results) if same_frames(c.source, found.maps)),
            "hidden": f"{results.subject_of(found.labels).id}-hidden",
            "failures": _id_of("failures", found.failures, results),
            "needs": _id_of("needs", found.needs, results),
            "stress": _id_of("stress", found.stress or found.deployment, results),
            "stability": _id_of("stability", found.weak, results),
        }
        answers: Sequence[AnswerData] = [
            {"question": each.question, "text": each.text, "link": links.get(each.evidence or "")}
            for each in answers_in(found)
        ]
        yield Section(
            numbered_id("answers", index),
            "In short",
            "",
            {"answers": answers},
            results.subject_of(found.labels),
            conclusions=[
                Conclusion(each["question"], each["text"], each["link"]).in_short()
                for each in answers
                if each["link"]
            ],
        )


def _id_of(name: str, result: object, results: Results) -> str:
    """Sections are numbered in the order of their results."""
    places = (k for k, each in enumerate(results.all(type(result))) if each is result)
    return numbered_id(name, next(places, 0))
