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
    box: Box | None
    """If it is one box, which the film can show."""
    control: str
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
            "box": test.regions[0]
            if len(test.regions) == 1 and not isinstance(test.region, str)
            else None,
            "control": test.control_name,
            "name": test.name,
            "change": test.change,
            "control_change": test.control_change,
            "notes": test.notes,
        }
        for test in tests
    ]
    lead = "The same episodes are played with a region held still, and with a control held still."
    yield Section("hidden", "With a region hidden", lead, {"tests": shown})
