"""Pictures of a rollout with their saliency overlays: what the player and the films both show."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rlxray.agents.results import Labels, Rollout
from rlxray.envs.camera import decode_picture, encode_png
from rlxray.errors import InputError
from rlxray.layouts import ImageLayout, image_layout
from rlxray.report.results import Results
from rlxray.saliency.maps import SaliencyMaps
from rlxray.stability.directions import UnstableDirections
from rlxray.trees import Array, named_leaves, parts_of

COLOURS = {"actor": (40, 150, 255), "critic": (255, 55, 40)}
OPACITY = 0.7
FULL_COLOUR_QUANTILE = 0.995
SAME_PICTURE = 0.6
"""The correlation above which an observation is taken to show the rendered screen."""


@dataclass(frozen=True)
class Overlay:
    strength: dict[str, Array]
    """For actor and critic: (frames, rows, columns) from 0 to 255."""
    full_scale: dict[str, float]
    """The score that 255 stands for."""
    first_cell: tuple[float, float]
    """The x and y of the first cell's centre, from the picture's corner, in its pixels."""
    cell_size: tuple[float, float]
    area: tuple[int, int, int, int]
    """The top, bottom, left and right of what the agent sees."""


@dataclass(frozen=True)
class Reel:
    name: str
    pictures: Sequence[bytes]
    width: int
    height: int
    overlay: Overlay | None
    note: str | None = None


def pair_up(results: Results) -> list[tuple[Rollout | None, SaliencyMaps | None]]:
    """Each rollout with the maps of its frames. Maps of other frames stand alone."""
    spare = results.all(SaliencyMaps)
    pairs: list[tuple[Rollout | None, SaliencyMaps | None]] = []
    for played in results.all(Rollout):
        match = next((maps for maps in spare if same_frames(played, maps)), None)
        spare = [maps for maps in spare if maps is not match]
        pairs.append((played, match))
    return pairs + [(None, maps) for maps in spare]


def reels_of(played: Rollout | None, maps: SaliencyMaps | None) -> list[Reel]:
    """The rendered screen, if it was filmed, and then each image that the agent sees."""
    source = played or maps
    assert source is not None
    images = {
        name: (part, layout)
        for name, part in named_leaves(parts_of(source.observations)).items()
        if (layout := image_layout(part.shape[1:]))
    }
    reels = [
        Reel(
            f"Agent's view: {name}" if name else "Agent's view",
            [encode_png(picture) for picture in layout.pictures(part)],
            layout.width,
            layout.height,
            _overlay(maps, name, layout, (0, layout.height, 0, layout.width)) if maps else None,
        )
        for name, (part, layout) in images.items()
    ]
    if not (played and played.screens):
        return reels
    height, width = decode_picture(played.screens[0]).shape[:2]
    area = played.labels.crop or (0, height, 0, width)
    for name, (part, layout) in images.items() if maps else ():
        if maps and (
            (played.labels.crop and len(images) == 1) or _shows(played.screens, area, part, layout)
        ):
            overlay = _overlay(maps, name, layout, area)
            return [Reel("Game", played.screens, width, height, overlay), *reels]
    if not (maps and images):
        return [Reel("Game", played.screens, width, height, None), *reels]
    note = (
        "The observation does not look like this screen, so saliency is drawn on the agent's view "
        "only. If it shows a part of the screen, say which with wrap(..., crop=...)."
    )
    return [*reels, Reel("Game", played.screens, width, height, None, note)]


def player_id(index: int) -> str:
    return f"player-{index + 1}" if index else "player"


def first_reels(results: Results) -> list[tuple[Reel, Labels]]:
    """What a film shows of each agent."""
    found = [
        (reels[0], source.labels)
        for played, maps in pair_up(results)
        if (source := played or maps) and (reels := reels_of(played, maps))
    ]
    if found:
        return found
    raise InputError(
        "There is nothing to film: the environment draws no screen, and the agent sees no image. "
        'Make it with render_mode="rgb_array", or write an .html report.'
    )


def scores_of(maps: SaliencyMaps, part: str) -> dict[str, Array]:
    heads = {"actor": maps.actor, "critic": maps.critic}
    return {head: s[part] if part else s for head, s in heads.items() if s is not None}


def full_scale(scores: Array) -> float:
    """One scale for the whole rollout, so that a quiet frame looks quiet."""
    high = float(np.quantile(scores, FULL_COLOUR_QUANTILE))
    # Where nearly every score is nil, that quantile is rounding noise.
    return max(high, float(scores.max()) / 50) or 1.0


def _overlay(
    maps: SaliencyMaps, part: str, layout: ImageLayout, area: tuple[int, int, int, int]
) -> Overlay:
    top, bottom, left, right = area
    across, down = (right - left) / layout.width, (bottom - top) / layout.height
    scores = scores_of(maps, part)
    scales = {head: full_scale(grid) for head, grid in scores.items()}
    return Overlay(
        {h: (255 * (s / scales[h]).clip(0, 1)).round().astype(np.uint8) for h, s in scores.items()},
        scales,
        (left + across / 2, top + down / 2),
        (maps.stride * across, maps.stride * down),
        area,
    )


def same_frames(played: Rollout, result: SaliencyMaps | UnstableDirections) -> bool:
    ours, theirs = named_leaves(parts_of(played.observations)), named_leaves(result.observations)
    return ours.keys() == theirs.keys() and all(
        ours[name] is theirs[name] or np.array_equal(ours[name], theirs[name]) for name in ours
    )


def _shows(
    screens: Sequence[bytes], area: tuple[int, int, int, int], part: Array, layout: ImageLayout
) -> bool:
    top, bottom, left, right = area
    likeness = []
    for frame in np.linspace(0, len(part) - 1, 9).astype(int):
        screen = decode_picture(screens[frame])[top:bottom, left:right].astype(np.float32)
        small = cv2.resize(screen, (layout.width, layout.height), interpolation=cv2.INTER_AREA)
        seen = np.moveaxis(part[frame].reshape(layout.shape), 3, 1)
        ours = np.vstack([small.reshape(-1, 3).T, small.mean(2).ravel()])
        theirs = seen.reshape(-1, layout.height * layout.width)
        ours, theirs = (planes[np.ptp(planes * 1.0, axis=1) > 0] for planes in (ours, theirs))
        if len(ours) and len(theirs):
            likeness.append(np.abs(np.corrcoef(ours, theirs)[: len(ours), len(ours) :]).max())
    return not likeness or bool(np.median(likeness) > SAME_PICTURE)
