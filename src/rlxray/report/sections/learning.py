"""One trajectory, seen through several agents or checkpoints."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypedDict

import numpy as np

from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import named_leaves
from rlxray.agents.labels import Labels
from rlxray.explain.explanation import LearningStudy, Stage
from rlxray.report.clips import clips_in, same_frames
from rlxray.report.contents import Results
from rlxray.report.overlays import Overlays, overlays_of
from rlxray.report.section import Section, numbered_id

ORDER = 23
MOST_FEATURES = 16


class StageData(TypedDict):
    name: str
    agreement: float | None
    overlays: dict[str, Overlays]


class LearningData(TypedDict):
    player: str
    stages: list[StageData]
    features: list[tuple[str, list[float]]]


def build(results: Results) -> Iterator[Section]:
    for index, study in enumerate(results.all(LearningStudy)):
        labels = study.played.labels
        player = next(f for f in clips_in(results) if same_frames(f.source, study.played))
        shares = [_feature_shares(stage, labels) for stage in study.stages]
        data: LearningData = {
            "player": player.id,
            "stages": [_stage(stage) for stage in study.stages],
            "features": [
                (name, [each[name] for each in shares])
                for name in sorted(shares[-1], key=lambda name: -shares[-1][name])[:MOST_FEATURES]
            ],
        }
        yield Section(
            numbered_id("learning", index),
            "The same frames through each agent",
            f"{labels.agent} played. The others see its frames, and build their own memory.",
            data,
            results.subject_of(labels),
            "Learning",
        )


def _stage(stage: Stage) -> StageData:
    images = image_parts(stage.maps.observations)
    overlays = {part: overlays_of(part, stage.maps, stage.attention) for part in images}
    return {
        "name": stage.name,
        "agreement": stage.agreement,
        "overlays": {
            p: replace(o, saliency=o.saliency[:1], weighted=[]) for p, o in overlays.items()
        },
    }


def _feature_shares(stage: Stage, labels: Labels) -> dict[str, float]:
    """Each feature's share of the actor's saliency, over the whole trajectory."""
    totals: dict[str, float] = {}
    for part, leaf in named_leaves(stage.maps.observations).items():
        if part not in image_parts(stage.maps.observations):
            scores = stage.maps.by_method["actor"].of_part(part).sum(0)
            totals |= zip(labels.names_of(part, leaf.shape[1:]), scores.tolist(), strict=True)
    whole = np.sum(list(totals.values())) or 1
    return {name: total / whole for name, total in totals.items()}
