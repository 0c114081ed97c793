"""Maps as coloured overlays, at one scale for a whole rollout."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rlxray.layouts import image_parts
from rlxray.saliency.grids import Grid
from rlxray.saliency.maps import TITLES, AttentionMaps, SaliencyMaps
from rlxray.trees import Array

COLOURS = {"actor": (40, 150, 255), "critic": (255, 55, 40), "attention": (255, 205, 0)}
OPACITY = 0.7
FULL_COLOUR_QUANTILE = 0.995


@dataclass(frozen=True)
class Overlay:
    kind: str
    """The map's name in the trust panel."""
    title: str
    strength: dict[str, Array]
    """For each of `COLOURS` that it uses: (frames, rows, columns) from 0 to 255."""
    full_scale: dict[str, float]
    """The score that 255 stands for."""
    first_cell: tuple[float, float]
    """The x and y of the first cell's centre, as shares of the image's width and height."""
    cell_size: tuple[float, float]


@dataclass(frozen=True)
class Overlays:
    """Those of one image. Attention has a pane for each head, beside the saliency."""

    saliency: list[Overlay]
    attention: list[Overlay]
    weighted: list[Overlay]


def overlays_of(part: str, maps: SaliencyMaps | None, attention: AttentionMaps | None) -> Overlays:
    found = Overlays([], [], [])
    if maps:
        size = image_parts(maps.observations)[part][1].size
        for kind, title, layers in saliency_views(maps.of_part(part)):
            grids = {colour: Grid.strided(s, size, maps.stride) for colour, s in layers.items()}
            found.saliency.append(_overlay(kind, title, grids))
    if attention and attention.part == part:
        heads = attention.weights.shape[1]
        for head in range(heads):
            kind = f": {attention.kinds[head]}" if attention.kinds else ""
            title = f"Head {head + 1}{kind}" if heads > 1 else TITLES["attention"]
            found.attention.append(
                _overlay("attention", title, {"attention": attention.grid(head)})
            )
            if attention.weighted is not None:
                grids = {"attention": attention.grid(head, weighted=True)}
                found.weighted.append(_overlay("weighted", TITLES["weighted"], grids))
    return found


def saliency_views(scores: Mapping[str, Array]) -> list[tuple[str, str, dict[str, Array]]]:
    """The kind, the title and the scores by colour. Actor and critic are shown together."""
    both = {kind: scores[kind] for kind in ("actor", "critic") if kind in scores}
    others = [(kind, TITLES[kind], {"actor": s}) for kind, s in scores.items() if kind not in both]
    return [("actor", "Saliency", both), *others]


def full_scale(scores: Array) -> float:
    """One scale for the whole rollout, so that a quiet frame looks quiet."""
    high = float(np.quantile(scores, FULL_COLOUR_QUANTILE))
    # Where nearly every score is nil, that quantile is rounding noise.
    return max(high, float(scores.max()) / 50) or 1.0


def _overlay(kind: str, title: str, grids: Mapping[str, Grid]) -> Overlay:
    scales = {colour: full_scale(grid.values) for colour, grid in grids.items()}
    if "attention" in grids:  # A flat mask must look faint, and not as if it lit everything.
        scales["attention"] = max(scales["attention"], 10 * float(grids["attention"].values.mean()))
    strength = {
        colour: (255 * (grid.values / scales[colour]).clip(0, 1)).round().astype(np.uint8)
        for colour, grid in grids.items()
    }
    x, y = next((grid.columns, grid.rows) for grid in grids.values())
    # Cells of overlapping convolutions stop well short of the edges, so they get a clear rim.
    rim = int(x.first > x.step)
    strength = {c: np.pad(s, ((0, 0), (rim, rim), (rim, rim))) for c, s in strength.items()}
    first = (x.first - rim * x.step) / x.pixels, (y.first - rim * y.step) / y.pixels
    step = x.step / x.pixels, y.step / y.pixels
    return Overlay(kind, title, strength, scales, first, step)
