"""The film alone, with its overlays burnt in, as MP4 or GIF."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw

from rlxray.envs.camera import decode_picture
from rlxray.progress import Progress
from rlxray.report.footage import COLOURS, OPACITY, Overlay, Reel, first_reels
from rlxray.report.results import Results
from rlxray.trees import Array

SMALLEST_SIDE = 400
"""Small screens are enlarged by a whole factor, since video players would blur them."""
TITLE_HEIGHT = 26
GIF_FASTEST = 50
"""Frames a second. Browsers slow a faster GIF to a crawl."""


def write_film(path: Path, suffix: str, results: Results, progress: Progress) -> None:
    """Several agents stand side by side, under their names."""
    shown = first_reels(results)
    count = max(len(reel.pictures) for reel, _ in shown)

    def frames() -> Iterator[Array]:
        for index in range(count):
            panes = [
                compose(
                    reel,
                    min(index, len(reel.pictures) - 1),
                    -(-SMALLEST_SIDE // max(reel.width, reel.height)),
                )
                for reel, _ in shown
            ]
            yield (
                panes[0]
                if len(panes) == 1
                else _in_a_row(panes, [labels.agent for _, labels in shown])
            )
            progress("Writing the film", index + 1, count)

    (_write_gif if suffix == ".gif" else _write_mp4)(path, frames(), shown[0][1].steps_per_second)


def _in_a_row(panes: list[Array], names: list[str]) -> Array:
    height, titled = max(map(len, panes)), []
    for pane, name in zip(panes, names, strict=True):
        image = Image.fromarray(np.pad(pane, ((TITLE_HEIGHT, height - len(pane)), (3, 3), (0, 0))))
        ImageDraw.Draw(image).text((6, 4), name, "white", font_size=16)
        titled.append(np.asarray(image))
    return np.hstack(titled)


def compose(reel: Reel, frame: int, zoom: int) -> Array:
    """The same drawing as `drawReel` in assets/reel.js."""
    picture = decode_picture(reel.pictures[frame])
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    if reel.overlay:
        top, bottom, left, right = (edge * zoom for edge in reel.overlay.area)
        paint = _paint(reel.overlay, frame, zoom, picture.shape[1::-1])[top:bottom, left:right]
        seen = picture[top:bottom, left:right]
        clear = cv2.cvtColor(255 - paint[..., 3], cv2.COLOR_GRAY2RGB)
        seen[:] = cv2.add(cv2.multiply(seen, clear, scale=1 / 255), paint[..., :3])
    return picture


def _paint(overlay: Overlay, frame: int, zoom: int, size: tuple[int, ...]) -> Array:
    """Premultiplied RGBA over the whole picture, bilinear between cell centres."""
    alphas = np.stack([grid[frame] for grid in overlay.strength.values()], -1) * (OPACITY / 255)
    colours = np.array([COLOURS[head] for head in overlay.strength])
    cover = 1 - (1 - alphas).prod(-1, keepdims=True)
    mixed = alphas @ colours / np.maximum(alphas.sum(-1, keepdims=True), 1e-9)
    cells = np.concatenate([mixed * cover, 255 * cover], -1).round().astype(np.uint8)
    (x, y), (across, down) = overlay.first_cell, overlay.cell_size
    # OpenCV counts from the centre of the first pixel, not from its corner.
    to_pixels = np.array([[across * zoom, 0, x * zoom - 0.5], [0, down * zoom, y * zoom - 0.5]])
    return cv2.warpAffine(cells, to_pixels, size, borderMode=cv2.BORDER_REPLICATE)


def _write_mp4(path: Path, frames: Iterator[Array], rate: float) -> None:
    with av.open(str(path), "w", "mp4", options={"movflags": "+faststart"}) as video:
        options = {"crf": "18", "preset": "veryfast"}
        stream = video.add_stream("h264", Fraction(rate).limit_denominator(100), options)
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            # yuv420p needs even sides.
            even = np.pad(frame, [(0, side % 2) for side in frame.shape[:2]] + [(0, 0)], "edge")
            if index == 0:
                codec.height, codec.width = even.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(even, "rgb24")))
        video.mux(stream.encode())


def _write_gif(path: Path, frames: Iterator[Array], rate: float) -> None:
    images = (Image.fromarray(frame).quantize(255, Image.Quantize.FASTOCTREE) for frame in frames)
    duration = 1000 / min(rate, GIF_FASTEST)
    next(images).save(
        path, "GIF", save_all=True, append_images=images, duration=duration, loop=0, optimize=False
    )
