"""What hiding a region did to the return."""

from collections.abc import Iterator
from typing import Any

from rlxray.report.footage import footage_in
from rlxray.report.results import Results, Section
from rlxray.trust.results import Hidden

ORDER = 22


def build(results: Results) -> Iterator[Section]:
    if not (tests := results.all(Hidden)):
        return
    players = {footage.source.labels.identity: footage.id for footage in footage_in(results)}
    shown: list[dict[str, Any]] = [
        {
            "text": f"{results.name_of(test.clean.labels)}: {test}",
            "player": players.get(test.clean.labels.identity),
            "episodes": len(test.returns),
            **{
                k: getattr(test, k) for k in ("region", "name", "change", "control_change", "notes")
            },
        }
        for test in tests
    ]
    lead = "The same episodes are played with a region held still, and with a control held still."
    yield Section("hidden", "With a region hidden", lead, {"tests": shown})
