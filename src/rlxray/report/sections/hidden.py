"""What hiding a region did to the return."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from rlxray._internal.statistics import Estimate
from rlxray.envs.objects import Box
from rlxray.report.clips import clips_in
from rlxray.report.contents import Results
from rlxray.report.section import Section
from rlxray.robustness.ablation import AblationResult

ORDER = 22


class AblationData(TypedDict):
    text: str
    player: str | None
    episodes: int
    region: Box | str
    name: str
    change: Estimate
    control_change: Estimate
    notes: Sequence[str]


def build(results: Results) -> Iterator[Section]:
    if not (tests := results.all(AblationResult)):
        return
    players = {clip.source.labels.identity: clip.id for clip in clips_in(results)}
    shown: list[AblationData] = [
        {
            "text": f"{results.name_of(test.labels)}: {test}",
            "player": players.get(test.labels.identity),
            "episodes": len(test.returns),
            "region": test.region,
            "name": test.name,
            "change": test.change,
            "control_change": test.control_change,
            "notes": test.notes,
        }
        for test in tests
    ]
    lead = "The same episodes are played with a region held still, and with a control held still."
    yield Section("hidden", "With a region hidden", lead, {"tests": shown})
