"""The film alone, with its overlays burnt in, as MP4 or GIF."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from rlxray._internal.progress import Progress
from rlxray._internal.trees import Array
from rlxray.report.clips import filmable
from rlxray.report.contents import Results
from rlxray.report.film_columns import columns_of, joined, titled

GIF_FASTEST = 50
"""Frames a second. Browsers slow a faster GIF to a crawl."""


def write_film(path: Path, suffix: str, results: Results, progress: Progress) -> None:
    """Several agents stand side by side, under their names, with attention below saliency."""
    columns = columns_of(results)
    count = max(len(column.view.pictures) for column in columns)

    def frames() -> Iterator[Array]:
        for index in range(count):
            yield _laid_out([(column.name, column.panes(index)) for column in columns])
            progress("Writing the film", index + 1, count)

    rate = filmable(results)[0].source.labels.steps_per_second
    (_write_gif if suffix == ".gif" else _write_mp4)(path, frames(), rate)


def _laid_out(columns: list[tuple[str, list[tuple[str, Array]]]]) -> Array:
    if len(columns) == 1:
        panes = columns[0][1]
        return panes[0][1] if len(panes) == 1 else joined([titled(*pane) for pane in panes], 1)
    return joined(
        [
            joined([titled(title if k else name, pane) for k, (title, pane) in enumerate(panes)], 0)
            for name, panes in columns
        ],
        1,
    )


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
