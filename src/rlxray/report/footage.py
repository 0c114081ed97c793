"""Pictures of a rollout with their overlays: what the player and the films both show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlxray.agents.alignment import screen_size, shown_area
from rlxray.agents.results import Rollout
from rlxray.envs.camera import encode_png
from rlxray.envs.objects import Box
from rlxray.errors import InputError
from rlxray.layouts import image_parts
from rlxray.report.overlays import Overlays, overlays_of
from rlxray.report.results import Results
from rlxray.saliency.maps import AttentionMaps, SaliencyMaps
from rlxray.trees import named_leaves, parts_of

UNLIKE_SCREEN = (
    "The observation does not look like this screen, so saliency is drawn on the agent's view "
    "only. If it shows a part of the screen, say which with wrap(..., crop=...)."
)


@dataclass(frozen=True)
class Reel:
    name: str
    pictures: Sequence[bytes]
    width: int
    height: int
    part: str | None = None
    """The image of the observation that lies on it, if one does."""
    area: Box | None = None
    """Where that image lies."""
    note: str | None = None


@dataclass(frozen=True)
class Footage:
    """The results that share their frames. At least one is there."""

    id: str
    played: Rollout | None
    maps: SaliencyMaps | None
    attention: AttentionMaps | None

    @property
    def source(self) -> Rollout | SaliencyMaps | AttentionMaps:
        source = self.played or self.maps or self.attention
        assert source is not None
        return source

    @property
    def images(self) -> dict[str, Any]:
        return image_parts(parts_of(self.source.observations))

    @cached_property
    def overlays(self) -> dict[str, Overlays]:
        return {part: overlays_of(part, self.maps, self.attention) for part in self.images}

    @cached_property
    def reels(self) -> list[Reel]:
        """The rendered screen, if it was filmed, and each image that the agent sees."""
        reels = [
            Reel(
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
            return reels
        screens, (height, width) = self.played.screens, screen_size(self.played)
        for name in self.images:
            if area := shown_area(self.played, name):
                return [Reel("Game", screens, width, height, name, area), *reels]
        if reels and (self.maps or self.attention):
            return [*reels, Reel("Game", screens, width, height, note=UNLIKE_SCREEN)]
        return [Reel("Game", screens, width, height), *reels]


def footage_in(results: Results) -> list[Footage]:
    """Each rollout with the maps of its frames. Maps of other frames stand alone."""
    kinds: list[list[Any]] = [results.all(kind) for kind in (Rollout, SaliencyMaps, AttentionMaps)]
    found: list[Footage] = []
    while any(kinds):
        first = next(spare[0] for spare in kinds if spare)
        matches: list[Any] = []
        for spare in kinds:
            place = next((k for k, result in enumerate(spare) if same_frames(first, result)), None)
            matches.append(None if place is None else spare.pop(place))
        found.append(Footage(f"player-{len(found) + 1}" if found else "player", *matches))
    return found


def filmable(results: Results) -> list[Footage]:
    if found := [footage for footage in footage_in(results) if footage.reels]:
        return found
    raise InputError(
        "There is nothing to film: the environment draws no screen, and the agent sees no image. "
        'Make it with render_mode="rgb_array", or write an .html report.'
    )


def _same_decisions(one: Any, other: Any) -> bool:
    """An agent that was loaded twice still answers alike."""
    if not (hasattr(one, "decisions") and hasattr(other, "decisions")):
        return False
    ours, theirs = one.decisions.policy, other.decisions.policy
    return ours.shape == theirs.shape and np.allclose(ours, theirs, 1e-3, 1e-5, equal_nan=True)


def same_frames(one: Any, other: Any) -> bool:
    """Of one agent too: another's maps of these frames must not be shown as this one's."""
    if one.labels.identity != other.labels.identity and not _same_decisions(one, other):
        return False
    ours, theirs = (named_leaves(parts_of(result.observations)) for result in (one, other))
    return ours.keys() == theirs.keys() and all(
        ours[name] is theirs[name] or np.array_equal(ours[name], theirs[name]) for name in ours
    )
