"""Which features the agent needs."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from rlxray._internal.statistics import Estimate
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id
from rlxray.robustness.ablation import FeatureNeeds

ORDER = 22


class NeedsData(TypedDict):
    rows: list[tuple[str, Estimate, str]]
    episodes: int
    real_loss: float
    notes: Sequence[str]


def build(results: Results) -> Iterator[Section]:
    for index, needs in enumerate(results.all(FeatureNeeds)):
        verdicts = (
            {
                name: "Costs little"
                for name, change in needs.changes.items()
                if change.low is not None and change.low >= -needs.real_loss
            }
            | dict.fromkeys(needs.needed, "Needed")
            | dict.fromkeys(needs.droppable, "Can go")
            | dict.fromkeys(needs.only_alone, "Can go alone")
        )
        rows = [
            (name, change, verdicts.get(name, "Unclear")) for name, change in needs.changes.items()
        ]
        if needs.together and len(needs.droppable) > 1:
            rows.append(("All that can go, together", needs.together, "Can go"))
        data: NeedsData = {
            "rows": rows,
            "episodes": needs.episodes,
            "real_loss": needs.real_loss,
            "notes": [note for note in needs.notes if note not in str(needs)],
        }
        subject = results.subject_of(needs.labels)
        yield Section(
            numbered_id("needs", index), "What it needs", str(needs), data, subject, "Needs"
        )
