"""Maps as coloured overlays, at one scale for a whole rollout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import AttentionMaps, MethodMap, SaliencyMaps

COLOURS = {"actor": (40, 150, 255), "critic": (255, 55, 40), "attention": (255, 205, 0)}
MEANINGS = {
    "actor": "what the action depends on",
    "critic": "what the value depends on",
    "attention": "the network's attention",
}
OPACITY = 0.7
FULL_COLOUR_QUANTILE = 0.995
_PAIRS = {
    **dict.fromkeys(("actor", "critic"), ("actor", "Saliency")),
    **dict.fromkeys(("background", "background_critic"), ("background", "Background saliency")),
}
"""An actor's and a critic's map share an entry of the menu."""


@dataclass(frozen=True)
class Overlay:
    methods: list[str]
    """The names of its maps, as in the trust panel."""
    title: str
    description: str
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


def overlays_of(
    part: str,
    maps: SaliencyMaps | None,
    attention: AttentionMaps | None,
    ranking: Sequence[str] = (),
) -> Overlays:
    found = Overlays([], [], [])
    stride = maps.stride if maps else 1
    for title, shown in shown_together(maps.on_part(part), ranking) if maps else ():
        grids: dict[str, Grid] = {
            each.explains: _no_finer_than(each.grids[part], stride) for each in shown
        }
        found.saliency.append(_overlay(title, shown, grids))
    if attention and attention.part == part:
        heads = attention.weights.shape[1]
        for head in range(heads):
            kind = f": {attention.kinds[head]}" if attention.kinds else ""
            plain, *weighted = attention.method_maps(head)
            title = f"Head {head + 1}{kind}" if heads > 1 else plain.title
            found.attention.append(_overlay(title, [plain], {"attention": plain.grids[part]}))
            for each in weighted:
                found.weighted.append(_overlay(each.title, [each], {"attention": each.grids[part]}))
    return found


def shown_together(
    maps: Sequence[MethodMap], ranking: Sequence[str] = ()
) -> list[tuple[str, list[MethodMap]]]:
    """The entries of the page's menu, with the best of `ranking` first."""
    entries: dict[str, tuple[str, list[MethodMap]]] = {}
    for each in maps:
        key, title = _PAIRS.get(each.name, (each.name, each.title))
        entries.setdefault(key, (title, []))[1].append(each)
    best = next((name for name in ranking if name in entries), None)
    return [entries[key] for key in sorted(entries, key=lambda key: key != best)]


def _no_finer_than(grid: Grid, stride: int) -> Grid:
    """A value for each pixel would make the page many times larger."""
    return grid.pooled(stride) if grid.rows.step < stride else grid


def full_scale(scores: Array) -> float:
    """One scale for the whole rollout, so that a quiet frame looks quiet."""
    high = float(np.quantile(scores, FULL_COLOUR_QUANTILE))
    # Where nearly every score is nil, that quantile is rounding noise.
    return max(high, float(scores.max()) / 50) or 1.0


def _overlay(title: str, shown: Sequence[MethodMap], grids: Mapping[str, Grid]) -> Overlay:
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
    return Overlay(
        [each.name for each in shown], title, shown[0].description, strength, scales, first, step
    )
