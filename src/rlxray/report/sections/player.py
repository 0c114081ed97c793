"""The film of a rollout, with its maps and the network's outputs in step with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

import numpy as np

from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array, named_leaves
from rlxray.agents.decisions import Decisions
from rlxray.agents.labels import Labels
from rlxray.attribution.maps import MethodMap, SaliencyMaps
from rlxray.attribution.trust.verdicts import Verdict
from rlxray.explain.moments import Moment, key_moments
from rlxray.report.clips import Clip, ViewData, clips_in, packed, same_frames
from rlxray.report.contents import Results
from rlxray.report.overlays import COLOURS, MEANINGS, OPACITY, Overlays, full_scale, shown_together
from rlxray.report.section import Section
from rlxray.robustness.directions import UnstableDirections
from rlxray.rollouts.rollout import Rollout

ORDER = 20
MAIN_VIEW_BYTES, OTHER_VIEW_BYTES = 6500, 2500
"""For each frame. With base64 and the overlays, 1,000 frames stay under 15 MB."""
MAIN_VIEW_TOTAL = 5_000_000
"""A film that is this small is kept as it is, which is sharper and quicker than shrinking it."""
MOST_FEATURES = 128


class PlayData(TypedDict):
    chosen: Array
    applied: Array | None
    """Continuous actions as the environment got them."""
    rewards: Array
    episode: Array
    step: Array
    scores: Array
    returns: Array
    finished: bool
    reward_terms: Mapping[str, Array]
    moments: Sequence[Moment]


class FeatureMapData(TypedDict):
    methods: list[str]
    title: str
    description: str
    scores: dict[str, Array]
    full_scale: dict[str, float]


class FeatureData(TypedDict):
    names: list[str]
    total: int
    parts: list[str]
    values: Array
    maps: list[FeatureMapData]


class ShapleyData(TypedDict):
    names: list[str]
    values: Array
    features: Array
    targets: list[str]
    exact: bool


class PlayerData(TypedDict):
    instability: Array | None
    memory: Array | None
    frames: int
    labels: Labels
    actions: Sequence[str]
    decisions: Decisions
    views: list[ViewData]
    overlays: dict[str, Overlays]
    sizes: dict[str, tuple[int, int]]
    verdicts: dict[str, Mapping[str, Verdict]]
    titles: dict[str, str]
    advice: dict[str, str]
    shapley: ShapleyData | None
    colours: dict[str, tuple[int, int, int]]
    meanings: dict[str, str]
    opacity: float
    play: PlayData | None
    features: FeatureData | None
    saliency: dict[str, float] | None


def build(results: Results) -> Iterator[Section]:
    for clip in clips_in(results):
        played, maps, source, views = clip.played, clip.maps, clip.source, clip.views
        labels = replace(source.labels, agent=results.name_of(source.labels))
        decisions = source.decisions
        others = OTHER_VIEW_BYTES // max(1, len(views) - 1)
        width = decisions.policy.shape[1]
        weak = [w for w in results.all(UnstableDirections) if played and same_frames(played, w)]
        panels, why = clip.trust.by_part if clip.trust else (), clip.shapley
        data: PlayerData = {
            "instability": weak[0].standardised_trace if weak else None,
            "memory": maps.memory if maps else None,
            "frames": len(source),
            "labels": labels,
            "actions": labels.actions or [f"action {action}" for action in range(width)],
            "decisions": decisions,
            "views": [
                packed(r, others) if k else packed(r, MAIN_VIEW_BYTES, MAIN_VIEW_TOTAL)
                for k, r in enumerate(views)
            ],
            "overlays": clip.overlays,
            "sizes": {part: layout.size for part, (_, layout) in clip.images.items()},
            "verdicts": {panel.part: panel.verdicts for panel in panels},
            "titles": {name: title for panel in panels for name, title in panel.titles.items()},
            "advice": {panel.part: panel.advice for panel in panels},
            "shapley": None
            if why is None
            else {
                "names": why.names,
                "values": why.values.astype(np.float32),
                "features": why.features.astype(np.float32),
                "targets": why.targets,
                "exact": why.exact,
            },
            "colours": COLOURS,
            "meanings": MEANINGS,
            "opacity": OPACITY,
            "play": _play(played, next(iter(weak), None)) if played else None,
            "features": feature_table(maps, labels, panels[0].ranking if panels else ())
            if maps
            else None,
            "saliency": {"stride": maps.stride, "sigma": maps.sigma}
            if maps and maps.method
            else None,
        }
        yield Section(
            clip.id,
            f"What the agent {'looks at' if maps or clip.attention else 'does'}",
            _lead(clip),
            data,
            results.subject_of(labels),
        )


def _lead(clip: Clip) -> str:
    attention = " Attention is the network's own mask." if clip.attention else ""
    if clip.shapley and not clip.maps:
        return str(clip.shapley)
    if clip.maps is None:
        return attention.strip() or (
            "To see what it looks at, pass the result of rlxray.saliency_maps to the report too."
        )
    return f"Saliency marks what the agent's decision depends on.{attention}"


def _play(played: Rollout, weak: UnstableDirections | None) -> PlayData:
    return {
        "chosen": played.action_indices,
        "applied": played.actions.reshape(len(played), -1).astype(np.float32)
        if played.decisions.kind == "mean"
        else None,
        "rewards": played.rewards,
        "episode": played.episode,
        "step": played.step,
        "scores": played.returns_so_far,
        "returns": played.returns,
        "finished": played.finished,
        "reward_terms": played.reward_terms,
        "moments": key_moments(played, weak),
    }


def feature_table(
    maps: SaliencyMaps, labels: Labels, ranking: Sequence[str] = ()
) -> FeatureData | None:
    """Every vector part of the observation, in one table. A part without scores is left blank."""
    vectors = {
        name: part.reshape(len(part), -1)
        for name, part in named_leaves(maps.observations).items()
        if not image_layout(part.shape[1:])
    }
    methods = [each for each in maps.by_method.values() if each.grids.keys() & vectors.keys()]
    if not methods:
        return None

    def scores_of(method: MethodMap) -> Array:
        return np.hstack(
            [
                method.of_part(name) if name in method.grids else np.zeros(part.shape, np.float32)
                for name, part in vectors.items()
            ]
        )

    names = [n for name, part in vectors.items() for n in labels.names_of(name, part.shape[1:])]
    menu, order = shown_together(methods, ranking), np.arange(len(names))
    if len(names) > 16:
        weight = sum(s.mean(0) / (s.mean() or 1) for s in map(scores_of, menu[0][1]))
        order = np.argsort(-weight, kind="stable")[:MOST_FEATURES]
    return {
        "names": [names[feature] for feature in order],
        "total": len(names),
        "parts": list(vectors),
        "values": np.hstack(list(vectors.values()))[:, order].astype(np.float32),
        "maps": [
            {
                "methods": [each.name for each in shown],
                "title": title,
                "description": shown[0].description,
                "scores": {each.explains: scores_of(each)[:, order] for each in shown},
                "full_scale": {each.explains: full_scale(scores_of(each)) for each in shown},
            }
            for title, shown in menu
        ],
    }
