"""Several agents side by side, each on its own play."""

from collections.abc import Iterator

from rlxray.report.footage import COLOURS, OPACITY, pair_up, player_id, same_frames
from rlxray.report.results import Results, Section
from rlxray.stability.directions import UnstableDirections, quotients

ORDER = 10


def build(results: Results) -> Iterator[Section]:
    rollouts = [played for played, _ in pair_up(results) if played]
    directions = results.all(UnstableDirections)
    if max(len(rollouts), len(directions)) < 2:
        return
    films = []
    for index, played in enumerate(rollouts):
        weak = next((weak for weak in directions if same_frames(played, weak)), None)
        films.append(
            {
                "player": player_id(index),
                "labels": played.labels,
                "frames": len(played),
                "scores": played.scores,
                "sensitivity": weak and weak.trace.mean(),
                "share": weak and weak.shares[0],
                "oscillation": weak and weak.oscillation,
            }
        )
    data = {
        "films": films,
        "colours": COLOURS,
        "opacity": OPACITY,
        "names": [weak.labels.agent for weak in directions],
        "quotients": quotients(directions),
    }
    yield Section("agents", "Side by side", "Each agent plays its own game.", data)
