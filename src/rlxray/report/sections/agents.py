"""Several agents side by side, each on its own play."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypedDict

from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels
from rlxray.report.clips import clips_in, same_frames
from rlxray.report.contents import Results
from rlxray.report.section import Section
from rlxray.robustness.directions import UnstableDirections, quotients

ORDER = 10


class FilmData(TypedDict):
    player: str
    labels: Labels
    frames: int
    scores: Array
    sensitivity: float | None
    share: float | None
    oscillation: float | None


class AgentsData(TypedDict):
    films: list[FilmData]
    names: list[str]
    quotients: list[list[float | None]]


def build(results: Results) -> Iterator[Section]:
    rollouts = {each.id: each.played for each in clips_in(results) if each.played}
    directions = results.all(UnstableDirections)
    if max(len(rollouts), len(directions)) < 2:
        return
    films: list[FilmData] = []
    for player, played in rollouts.items():
        weak = next((weak for weak in directions if same_frames(played, weak)), None)
        films.append(
            {
                "player": player,
                "labels": replace(played.labels, agent=results.name_of(played.labels)),
                "frames": len(played),
                "scores": played.returns_so_far,
                "sensitivity": weak.trace.mean() if weak else None,
                "share": weak.shares[0] if weak else None,
                "oscillation": weak.oscillation if weak else None,
            }
        )
    data: AgentsData = {
        "films": films,
        "names": [results.name_of(weak.labels) for weak in directions],
        "quotients": quotients(directions),
    }
    yield Section(
        "agents", "Side by side", "Each agent plays its own game.", data, tab="Side by side"
    )
