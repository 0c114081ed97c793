"""Pictures of a rollout with their overlays: what the player and the films both show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import ImageLayout, image_parts
from rlxray._internal.trees import Array, named_leaves, parts_of
from rlxray.attribution.maps import AttentionMaps, SaliencyMaps
from rlxray.attribution.shapley_result import ShapleyValues
from rlxray.attribution.trust.verdicts import TrustPanel
from rlxray.envs.camera import encode_png
from rlxray.envs.objects import Box
from rlxray.report.contents import Results
from rlxray.report.overlays import Overlays, overlays_of
from rlxray.report.picture_budget import within_budget
from rlxray.report.section import numbered_id
from rlxray.robustness.directions import UnstableDirections
from rlxray.rollouts.rollout import Rollout
from rlxray.rollouts.screen_alignment import screen_size, shown_area

OnFrames = Rollout | SaliencyMaps | AttentionMaps | ShapleyValues | UnstableDirections
UNLIKE_SCREEN = (
    "The observation does not look like this screen, so saliency is drawn on the agent's view "
    "only. If it shows a part of the screen, say which with wrap(..., crop=...)."
)


@dataclass(frozen=True)
class Frames:
    name: str
    pictures: Sequence[bytes]
    width: int
    height: int
    part: str | None = None
    """The image of the observation that lies on it, if one does."""
    area: Box | None = None
    """Where that image lies."""
    note: str | None = None


class ViewData(TypedDict):
    name: str
    width: int
    height: int
    part: str | None
    area: Box | None
    note: str | None
    pictures: bytes
    ends: Array
    """Where each picture ends in `pictures`."""


def packed(view: Frames, budget: int, spared: int = 0) -> ViewData:
    pictures = within_budget(view.pictures, budget, spared)
    ends = np.cumsum([0, *map(len, pictures)])
    return {
        "name": view.name,
        "width": view.width,
        "height": view.height,
        "part": view.part,
        "area": view.area,
        "note": view.note,
        "pictures": b"".join(pictures),
        "ends": ends,
    }


@dataclass(frozen=True)
class Clip:
    """The results that share their frames. At least one is there."""

    id: str
    played: Rollout | None
    maps: SaliencyMaps | None
    attention: AttentionMaps | None
    shapley: ShapleyValues | None
    trust: TrustPanel | None = None

    def ranking(self, part: str) -> tuple[str, ...]:
        """The names of the maps, with the best supported first, if they were tested."""
        panels = self.trust.by_part if self.trust else ()
        return next((panel.ranking for panel in panels if panel.part == part), ())

    @property
    def source(self) -> Rollout | SaliencyMaps | AttentionMaps | ShapleyValues:
        source = self.played or self.maps or self.attention or self.shapley
        assert source is not None
        return source

    @property
    def images(self) -> dict[str, tuple[Array, ImageLayout]]:
        return image_parts(parts_of(self.source.observations))

    @cached_property
    def overlays(self) -> dict[str, Overlays]:
        return {
            part: overlays_of(part, self.maps, self.attention, self.ranking(part))
            for part in self.images
        }

    @cached_property
    def views(self) -> list[Frames]:
        """The rendered screen, if it was filmed, and each image that the agent sees."""
        views = [
            Frames(
                f"Agent's view: {name}" if name else "Agent's view",
                [encode_png(picture) for picture in layout.pictures(part)],
                layout.width,
                layout.height,
                name,
                (0, layout.height, 0, layout.width),
            )
            for name, (part, layout) in self.images.items()
        ]
        if not (self.played and self.played.screens):
            return views
        screens, (height, width) = self.played.screens, screen_size(self.played)
        for name in self.images:
            if area := shown_area(self.played, name):
                return [Frames("Game", screens, width, height, name, area), *views]
        if views and (self.maps or self.attention):
            return [*views, Frames("Game", screens, width, height, note=UNLIKE_SCREEN)]
        return [Frames("Game", screens, width, height), *views]


def clips_in(results: Results) -> list[Clip]:
    """Each rollout with the maps of its frames. Maps of other frames stand alone."""
    kinds: list[list[Any]] = [
        results.all(kind) for kind in (Rollout, SaliencyMaps, AttentionMaps, ShapleyValues)
    ]
    found: list[Clip] = []
    kinds[1] = _merged(kinds[1])
    while any(kinds):
        first = next(spare[0] for spare in kinds if spare)
        matches: list[Any] = []
        for spare in kinds:
            place = next((k for k, result in enumerate(spare) if same_frames(first, result)), None)
            matches.append(None if place is None else spare.pop(place))
        agents = [each.labels.identity for each in matches if each]
        trust = next((t for t in results.all(TrustPanel) if t.labels.identity in agents), None)
        found.append(replace(Clip(numbered_id("player", len(found)), *matches), trust=trust))
    return found


def _merged(given: Sequence[SaliencyMaps]) -> list[SaliencyMaps]:
    """Different methods on the same frames share a player."""
    merged: list[SaliencyMaps] = []
    for maps in given:
        for index, other in enumerate(merged):
            if not other.by_method.keys() & maps.by_method.keys() and same_frames(other, maps):
                merged[index] = replace(
                    other if other.method else maps,
                    by_method={**other.by_method, **maps.by_method},
                    memory=maps.memory if other.memory is None else other.memory,
                )
                break
        else:
            merged.append(maps)
    return merged


def filmable(results: Results) -> list[Clip]:
    if found := [clip for clip in clips_in(results) if clip.views]:
        return found
    raise InputError(
        "There is nothing to film: the environment draws no screen, and the agent sees no image. "
        'Make it with render_mode="rgb_array", or write an .html report.'
    )


def _same_decisions(one: OnFrames, other: OnFrames) -> bool:
    """An agent that was loaded twice still answers alike."""
    if isinstance(one, UnstableDirections) or isinstance(other, UnstableDirections):
        return False
    ours, theirs = one.decisions.policy, other.decisions.policy
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-3, 1e-5, equal_nan=True)


def same_frames(one: OnFrames, other: OnFrames) -> bool:
    """Of one agent too: another's maps of these frames must not be shown as this one's."""
    if one.labels.identity != other.labels.identity and not _same_decisions(one, other):
        return False
    ours, theirs = (named_leaves(parts_of(result.observations)) for result in (one, other))
    return ours.keys() == theirs.keys() and all(
        ours[name] is theirs[name] or np.array_equal(ours[name], theirs[name]) for name in ours
    )
