"""What hiding a region did to the return."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypedDict, cast

from rlxray._internal.statistics import Estimate
from rlxray.envs.objects import Box
from rlxray.report.clips import clips_in
from rlxray.report.contents import Results
from rlxray.report.section import Section, numbered_id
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
    by_agent = defaultdict(list)
    for test in results.all(AblationResult):
        by_agent[results.subject_of(test.labels)].append(test)
    players = {clip.source.labels.identity: clip.id for clip in clips_in(results)}
    lead = "The same episodes are played with that part held still, and with a control held still."
    for index, (subject, tests) in enumerate(by_agent.items()):
        name = numbered_id("hidden", index)
        shown = [_data(test, players.get(test.labels.identity)) for test in tests]
        yield Section(name, "With a part hidden", lead, {"tests": shown}, subject)


def _data(test: AblationResult, player: str | None) -> AblationData:
    one_box = len(test.regions) == 1 and not isinstance(test.region, str)
    return {
        "text": str(test),
        "player": player,
        "episodes": len(test.returns),
        "box": cast(Box, test.regions[0]) if one_box else None,
        "control": test.control_name,
        "name": test.name,
        "change": test.change,
        "control_change": test.control_change,
        "notes": test.notes,
    }
