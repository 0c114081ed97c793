"""Several agents side by side, each on its own play."""

from collections.abc import Iterator
from dataclasses import replace

from rlxray.report.footage import footage_in, same_frames
from rlxray.report.results import Results, Section
from rlxray.stability.directions import UnstableDirections, quotients

ORDER = 10


def build(results: Results) -> Iterator[Section]:
    rollouts = {each.id: each.played for each in footage_in(results) if each.played}
    directions = results.all(UnstableDirections)
    if max(len(rollouts), len(directions)) < 2:
        return
    films = []
    for player, played in rollouts.items():
        weak = next((weak for weak in directions if same_frames(played, weak)), None)
        films.append(
            {
                "player": player,
                "labels": replace(played.labels, agent=results.name_of(played.labels)),
                "frames": len(played),
                "scores": played.scores,
                "sensitivity": weak and weak.trace.mean(),
                "share": weak and weak.shares[0],
                "oscillation": weak and weak.oscillation,
            }
        )
    data = {
        "films": films,
        "names": [results.name_of(weak.labels) for weak in directions],
        "quotients": quotients(directions),
    }
    yield Section("agents", "Side by side", "Each agent plays its own game.", data)
