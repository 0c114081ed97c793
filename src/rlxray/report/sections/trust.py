"""The evidence for and against each map."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray.attribution.trust.verdicts import OnObjects, Randomisation, TrustPanel, Verdict
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id

ORDER = 21


class TrustData(TypedDict):
    faithfulness: Mapping[str, float]
    curves: Mapping[str, Array]
    hidden_shares: Array
    randomisation: Randomisation | None
    objects: Mapping[str, OnObjects] | None
    verdicts: Mapping[str, Verdict]
    notes: Sequence[str]
    titles: Mapping[str, str]
    baselines: Mapping[str, str]
    ranking: Sequence[str]
    leads: Mapping[str, Estimate]


def trust_data(trust: TrustPanel) -> TrustData:
    return {
        "faithfulness": trust.faithfulness,
        "curves": trust.curves,
        "hidden_shares": trust.hidden_shares,
        "randomisation": trust.randomisation,
        "objects": trust.objects,
        "verdicts": trust.verdicts,
        "notes": trust.notes,
        "titles": trust.titles,
        "baselines": trust.baselines,
        "ranking": trust.ranking,
        "leads": trust.leads,
    }


def build(results: Results) -> Iterator[Section]:
    panels = results.all(TrustPanel)
    parts = [(part, bool(whole.others)) for whole in panels for part in whole.by_part]
    for index, (trust, one_of_several) in enumerate(parts):
        yield Section(
            numbered_id("trust", index),
            f"Can the maps{f' of {trust.part}' * one_of_several} be trusted?",
            f"{trust.advice} Each map is tested on {trust.frames} frames. "
            "The rows in italics know nothing of the agent, and stand there for comparison.",
            trust_data(trust),
            results.subject_of(trust.labels),
            "Trust",
        )
