"""Keeping a film's pictures within a size that people can send."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO

from PIL import Image

_ATTEMPTS = [
    (1.0, 85),
    (1.0, 65),
    (1.0, 40),
    (0.7, 50),
    (0.5, 50),
    (0.35, 40),
    (0.2, 30),
    (0.1, 20),
]
"""Scale and WebP quality. Resolution is the last thing to give way."""


def within_budget(pictures: Sequence[bytes], budget: int, spared: int = 0) -> Sequence[bytes]:
    """The best WebP that averages `budget` bytes, unless these do, or total at most `spared`."""
    if _mean_size(pictures) <= max(budget, spared / len(pictures)):
        return pictures
    sample = pictures[:: max(1, len(pictures) // 8)]
    with ThreadPoolExecutor() as threads:
        for scale, quality in _ATTEMPTS:
            shrink = partial(_webp, scale=scale, quality=quality)
            if _mean_size(list(threads.map(shrink, sample))) <= budget:
                break
        return list(threads.map(shrink, pictures))


def _mean_size(pictures: Sequence[bytes]) -> float:
    return sum(map(len, pictures)) / len(pictures)


def _webp(png: bytes, scale: float, quality: int) -> bytes:
    picture: Image.Image = Image.open(BytesIO(png))
    if scale < 1:
        picture = picture.resize(
            [max(1, round(scale * side)) for side in picture.size], Image.Resampling.BOX
        )
    packed = BytesIO()
    # The quickest method takes a third of the usual one's time, for a slightly larger file.
    picture.save(packed, "WEBP", quality=quality, method=0)
    return packed.getvalue()
