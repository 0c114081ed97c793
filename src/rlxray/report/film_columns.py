"""An agent's frames with their overlays burnt in, for films and figures."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, sqrt

import cv2
import numpy as np
from PIL import Image, ImageDraw

from rlxray._internal.trees import Array
from rlxray.attribution.maps import BUILT_IN_MAPS
from rlxray.envs.camera import decode_picture
from rlxray.explain.explanation import LearningStudy
from rlxray.report.clips import Frames, filmable, same_frames
from rlxray.report.contents import Results
from rlxray.report.overlays import COLOURS, OPACITY, Overlay, Overlays, overlays_of

SMALLEST_SIDE = 400
"""Small screens are enlarged by a whole factor, since video players would blur them."""
TITLE_HEIGHT = 26


@dataclass(frozen=True)
class Column:
    name: str
    view: Frames
    overlays: Overlays | None

    @property
    def shown(self) -> list[Overlay]:
        """Saliency, the user's own maps, and each head of attention."""
        if self.overlays is None:
            return []
        saliency = self.overlays.saliency
        own = [overlay for overlay in saliency[1:] if overlay.methods[0] not in BUILT_IN_MAPS]
        return [*saliency[:1], *own, *self.overlays.attention]

    def panes(self, frame: int) -> list[tuple[str, Array]]:
        """One for each of `shown`, but several heads share a square."""
        zoom = ceil(SMALLEST_SIDE / max(self.view.width, self.view.height))
        picture = decode_picture(self.view.pictures[min(frame, len(self.view.pictures) - 1)])
        picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
        heads = self.overlays.attention if self.overlays else []
        panes = [
            (overlay.title, _painted(picture, self.view, overlay, frame, zoom))
            for overlay in self.shown
        ]
        if len(heads) > 1:
            side = ceil(sqrt(len(heads)))
            small = [
                titled(title, cv2.resize(pane, None, fx=1 / side, fy=1 / side))
                for title, pane in panes[-len(heads) :]
            ]
            rows = [joined(small[first : first + side], 1) for first in range(0, len(small), side)]
            square = cv2.resize(joined(rows, 0), picture.shape[1::-1], interpolation=cv2.INTER_AREA)
            panes[-len(heads) :] = [("Attention", square)]
        return panes or [("", picture)]


def columns_of(results: Results) -> list[Column]:
    """One for each agent or checkpoint."""
    shown, columns = filmable(results), []
    for clip in shown:
        view, part = clip.views[0], clip.views[0].part
        studies = [s for s in results.all(LearningStudy) if same_frames(s.played, clip.source)]
        if studies and part is not None:
            columns += [
                Column(stage.name, view, overlays_of(part, stage.maps, stage.attention))
                for stage in studies[0].stages
            ]
        else:
            overlays = None if part is None else clip.overlays[part]
            columns.append(Column(results.name_of(clip.source.labels), view, overlays))
    return columns


def joined(panes: list[Array], axis: int) -> Array:
    """Down or across, with the smaller ones filled out with black."""
    ends = np.cumsum([0, *(pane.shape[axis] for pane in panes)])
    shape = np.max([pane.shape for pane in panes], axis=0)
    shape[axis] = ends[-1]
    whole = np.zeros(shape, np.uint8)
    for start, pane in zip(ends, panes, strict=False):
        top, left = (0, start) if axis else (start, 0)
        whole[top : top + pane.shape[0], left : left + pane.shape[1]] = pane
    return whole


def titled(title: str, pane: Array) -> Array:
    framed = cv2.copyMakeBorder(pane, 0, 0, 3, 3, cv2.BORDER_CONSTANT, value=(48, 48, 48))
    return np.vstack([_banner(title, framed.shape[1]), framed])


@lru_cache(maxsize=64)
def _banner(title: str, width: int) -> Array:
    image = Image.new("RGB", (width, TITLE_HEIGHT), (48, 48, 48))
    ImageDraw.Draw(image).text((6, 4), title, "white", font_size=16)
    return np.asarray(image)


def _painted(picture: Array, view: Frames, overlay: Overlay, frame: int, zoom: int) -> Array:
    """The same drawing as `drawFrame` in assets/frames.js."""
    assert view.area is not None
    top, bottom, left, right = (edge * zoom for edge in view.area)
    picture = picture.copy()
    seen = picture[top:bottom, left:right]
    paint = _paint(overlay, min(frame, len(view.pictures) - 1), right - left, bottom - top)
    clear = cv2.cvtColor(255 - paint[..., 3], cv2.COLOR_GRAY2RGB)
    seen[:] = cv2.add(cv2.multiply(seen, clear, scale=1 / 255), paint[..., :3])
    return picture


def _paint(overlay: Overlay, frame: int, width: int, height: int) -> Array:
    """Premultiplied RGBA, bilinear between cell centres."""
    alphas = np.stack([grid[frame] for grid in overlay.strength.values()], -1) * (OPACITY / 255)
    colours = np.array([COLOURS[head] for head in overlay.strength])
    cover = 1 - (1 - alphas).prod(-1, keepdims=True)
    mixed = alphas @ colours / np.maximum(alphas.sum(-1, keepdims=True), 1e-9)
    cells = np.concatenate([mixed * cover, 255 * cover], -1).round().astype(np.uint8)
    (x, y), (across, down) = overlay.first_cell, overlay.cell_size
    # OpenCV counts from the centre of the first pixel, not from its corner.
    to_pixels = np.array(
        [[across * width, 0, x * width - 0.5], [0, down * height, y * height - 0.5]]
    )
    return cv2.warpAffine(cells, to_pixels, (width, height), borderMode=cv2.BORDER_REPLICATE)
