"""The film of a rollout, with saliency and the network's outputs in step with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlxray.agents.results import Labels, Rollout
from rlxray.explain.moments import key_moments
from rlxray.layouts import image_layout
from rlxray.report.footage import (
    COLOURS,
    OPACITY,
    Reel,
    full_scale,
    pair_up,
    player_id,
    reels_of,
    same_frames,
    scores_of,
)
from rlxray.report.results import Results, Section
from rlxray.report.shrinking import within_budget
from rlxray.saliency.maps import SaliencyMaps
from rlxray.stability.directions import UnstableDirections
from rlxray.trees import named_leaves

ORDER = 20
MAIN_REEL_BYTES, OTHER_REEL_BYTES = 6500, 2500
"""For each frame. With base64 and the overlays, 1,000 frames stay under 15 MB."""
MOST_FEATURES = 128


def build(results: Results) -> Iterator[Section]:
    pairs = pair_up(results)
    for index, (played, maps) in enumerate(pairs):
        source = played or maps
        assert source is not None
        labels, decisions = source.labels, source.decisions
        reels = reels_of(played, maps)
        others = OTHER_REEL_BYTES // max(1, len(reels) - 1)
        width = decisions.policy.shape[1]
        weak = [w for w in results.all(UnstableDirections) if played and same_frames(played, w)]
        data = {
            "id": player_id(index),
            "instability": weak[0].standardised_trace if weak else None,
            "frames": len(source),
            "labels": labels,
            "actions": labels.actions or [f"action {action}" for action in range(width)],
            "decisions": decisions,
            "reels": [_packed(r, others if k else MAIN_REEL_BYTES) for k, r in enumerate(reels)],
            "colours": COLOURS,
            "opacity": OPACITY,
            "play": played and _play(played),
            "features": maps and _features(maps, labels),
            "saliency": maps and {"stride": maps.stride, "sigma": maps.sigma},
        }
        yield Section(
            player_id(index),
            f"What {labels.agent if len(pairs) > 1 else 'the agent'} "
            f"{'looks at' if maps else 'does'}",
            _lead(maps),
            data,
            f"{labels.agent} on {labels.environment}" if labels.environment else labels.agent,
            "Players" if len(pairs) > 1 else None,
        )


def _lead(maps: SaliencyMaps | None) -> str:
    if maps is None:
        return "To see what it looks at, pass the result of rlxray.saliency_maps to the report too."
    critic = "; red, what changes the value that it expects" if maps.critic is not None else ""
    hidden = "set to its mean" if set(maps.method.values()) == {"features"} else "blurred"
    return f"Blue marks what changes the agent's choice of action when {hidden}{critic}."


def _packed(reel: Reel, budget: int) -> dict[str, Any]:
    pictures = within_budget(reel.pictures, budget)
    ends = np.cumsum([0, *map(len, pictures)])
    return {**vars(reel), "pictures": b"".join(pictures), "ends": ends}


def _play(played: Rollout) -> dict[str, Any]:
    shown = ("chosen", "rewards", "episode", "step", "scores", "returns", "finished")
    return {name: getattr(played, name) for name in shown} | {"moments": key_moments(played)}


def _features(maps: SaliencyMaps, labels: Labels) -> dict[str, Any] | None:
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
    by_part = [scores_of(maps, name) for name in vectors]
    scores = {head: np.hstack([part[head] for part in by_part]) for head in by_part[0]}
    order = np.arange(len(names))
    if len(names) > 16:
        weight = sum(s.mean(0) / (s.mean() or 1) for s in scores.values())
        order = np.argsort(-weight, kind="stable")[:MOST_FEATURES]
    return {
        "names": [names[feature] for feature in order],
        "total": len(names),
        "values": values[:, order].astype(np.float32),
        "scores": {head: s[:, order] for head, s in scores.items()},
        "full_scale": {head: full_scale(s) for head, s in scores.items()},
    }
