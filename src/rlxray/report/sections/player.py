"""The film of a rollout, with its maps and the network's outputs in step with it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from rlxray.agents.results import Labels, Rollout
from rlxray.explain.moments import key_moments
from rlxray.layouts import image_layout
from rlxray.report.footage import Footage, Reel, footage_in, same_frames
from rlxray.report.overlays import COLOURS, OPACITY, full_scale, saliency_views
from rlxray.report.results import Results, Section
from rlxray.report.shrinking import within_budget
from rlxray.saliency.maps import TITLES, SaliencyMaps
from rlxray.stability.directions import UnstableDirections
from rlxray.trees import named_leaves
from rlxray.trust.results import Trust

ORDER = 20
MAIN_REEL_BYTES, OTHER_REEL_BYTES = 6500, 2500
"""For each frame. With base64 and the overlays, 1,000 frames stay under 15 MB."""
MOST_FEATURES = 128


def build(results: Results) -> Iterator[Section]:
    shown = footage_in(results)
    for footage in shown:
        played, maps, source, reels = footage.played, footage.maps, footage.source, footage.reels
        labels = replace(source.labels, agent=results.name_of(source.labels))
        decisions = source.decisions
        others = OTHER_REEL_BYTES // max(1, len(reels) - 1)
        width = decisions.policy.shape[1]
        weak = [w for w in results.all(UnstableDirections) if played and same_frames(played, w)]
        agents = [each.labels.identity for each in (played, maps, footage.attention) if each]
        trust = [t for t in results.all(Trust) if t.labels.identity in agents]
        data = {
            "id": footage.id,
            "instability": weak[0].standardised_trace if weak else None,
            "memory": maps and maps.memory,
            "frames": len(source),
            "labels": labels,
            "actions": labels.actions or [f"action {action}" for action in range(width)],
            "decisions": decisions,
            "reels": [_packed(r, others if k else MAIN_REEL_BYTES) for k, r in enumerate(reels)],
            "overlays": footage.overlays,
            "sizes": {part: layout.size for part, (_, layout) in footage.images.items()},
            "verdicts": {t.part: t.verdicts for t in trust[0].by_part} if trust else {},
            "titles": TITLES,
            "colours": COLOURS,
            "opacity": OPACITY,
            "play": played and _play(played),
            "features": maps and feature_table(maps, labels),
            "saliency": maps and {"stride": maps.stride, "sigma": maps.sigma},
        }
        yield Section(
            footage.id,
            f"What {labels.agent if len(shown) > 1 else 'the agent'} "
            f"{'looks at' if maps or footage.attention else 'does'}",
            _lead(footage),
            data,
            f"{labels.agent} on {labels.environment}" if labels.environment else labels.agent,
            "Players" if len(shown) > 1 else None,
        )


def _lead(footage: Footage) -> str:
    attention = " Yellow is the network's own attention." if footage.attention else ""
    if (maps := footage.maps) is None:
        return attention.strip() or (
            "To see what it looks at, pass the result of rlxray.saliency_maps to the report too."
        )
    critic = "; red, what changes the value that it expects" if maps.critic is not None else ""
    hidden = "set to its mean" if set(maps.method.values()) == {"features"} else "blurred"
    return f"Blue marks what changes the agent's choice of action when {hidden}{critic}.{attention}"


def _packed(reel: Reel, budget: int) -> dict[str, Any]:
    pictures = within_budget(reel.pictures, budget)
    ends = np.cumsum([0, *map(len, pictures)])
    return {**vars(reel), "pictures": b"".join(pictures), "ends": ends}


def _play(played: Rollout) -> dict[str, Any]:
    shown = ("chosen", "rewards", "episode", "step", "scores", "returns", "finished")
    return {name: getattr(played, name) for name in shown} | {"moments": key_moments(played)}


def feature_table(maps: SaliencyMaps, labels: Labels) -> dict[str, Any] | None:
    """Every vector part of the observation, in one table."""
    vectors = {
        name: part
        for name, part in named_leaves(maps.observations).items()
        if not image_layout(part.shape[1:])
    }
    if not vectors:
        return None
    names = [n for name, part in vectors.items() for n in labels.names_of(name, part.shape[1:])]
    values = np.hstack([part.reshape(len(part), -1) for part in vectors.values()])
    by_part = [maps.of_part(name) for name in vectors]
    kinds = [kind for kind in by_part[0] if all(kind in part for part in by_part)]
    scores = {kind: np.hstack([part[kind] for part in by_part]) for kind in kinds}
    order = np.arange(len(names))
    if len(names) > 16:
        weight = sum(s.mean(0) / (s.mean() or 1) for s in saliency_views(scores)[0][2].values())
        order = np.argsort(-weight, kind="stable")[:MOST_FEATURES]
    return {
        "names": [names[feature] for feature in order],
        "total": len(names),
        "parts": list(vectors),
        "values": values[:, order].astype(np.float32),
        "views": [
            {
                "kind": kind,
                "title": title,
                "scores": {colour: s[:, order] for colour, s in layers.items()},
                "full_scale": {colour: full_scale(s) for colour, s in layers.items()},
            }
            for kind, title, layers in saliency_views(scores)
        ],
    }
