"""The evidence for and against each map."""

from collections.abc import Iterator

from rlxray.report.results import Results, Section
from rlxray.saliency.maps import TITLES
from rlxray.trust.results import Trust

ORDER = 21


def build(results: Results) -> Iterator[Section]:
    panels = results.all(Trust)
    parts = [(part, bool(whole.others)) for whole in panels for part in whole.by_part]
    for index, (trust, one_of_several) in enumerate(parts):
        whose = f"{results.name_of(trust.labels)}'s" if len(panels) > 1 else "the"
        yield Section(
            f"trust-{index + 1}" if index else "trust",
            f"Can {whose} maps{f' of {trust.part}' * one_of_several} be trusted?",
            f"Each map is tested on {trust.frames} frames. "
            "The last rows know nothing of the agent, so a map has to beat them.",
            vars(trust) | {"titles": TITLES, "others": None},
            group="Trust",
        )
