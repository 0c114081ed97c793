"""`shift`: natural changes of a picture, which know nothing of the agent."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError, NotApplicable, require_choice
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import (
    Array,
    Tree,
    from_leaves,
    map_leaves,
    named_leaves,
    over_time,
    parts_of,
)
from rlxray.agents.validation import Trajectory
from rlxray.robustness.ranges import range_of

Change = Callable[[Array], Array]
"""Of one (height, width) or (height, width, 3) picture, in floats from 0 to 1."""


def _warp(matrix: Array, size: tuple[int, int]) -> Change:
    return lambda picture: cv2.warpPerspective(
        picture, matrix, size, borderMode=cv2.BORDER_REPLICATE
    )


def _in_bytes(change: Change) -> Change:
    return lambda picture: (
        change((255 * picture).round().clip(0, 255).astype(np.uint8)) / np.float32(255)
    )


def _brightness(strength: float, *_: Any) -> Change:
    return lambda picture: picture + np.float32(strength)


def _contrast(strength: float, *_: Any) -> Change:
    return lambda picture: cv2.addWeighted(
        picture, 1 - strength, picture, 0, strength * float(picture.mean())
    )


def _blur(strength: float, *_: Any) -> Change:
    return _in_bytes(lambda picture: cv2.medianBlur(picture, 2 * round(strength) + 1))


def _rotation(strength: float, size: tuple[int, int], *_: Any) -> Change:
    matrix = cv2.getRotationMatrix2D(((size[0] - 1) / 2, (size[1] - 1) / 2), strength, 1)
    return _warp(np.vstack([matrix, (0, 0, 1)]), size)


def _translation(strength: float, size: tuple[int, int], rng: np.random.Generator) -> Change:
    angle, matrix = rng.uniform(0, 2 * np.pi), np.eye(3)
    matrix[:2, 2] = strength * np.multiply(size, (np.cos(angle), np.sin(angle)))
    return _warp(matrix, size)


def _perspective(strength: float, size: tuple[int, int], rng: np.random.Generator) -> Change:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.subtract(size, 1)
    moved = corners + strength * rng.uniform(-1, 1, (4, 2)) * size
    return _warp(cv2.getPerspectiveTransform(corners.astype("f4"), moved.astype("f4")), size)


def _jpeg(strength: float, *_: Any) -> Change:
    quality = (cv2.IMWRITE_JPEG_QUALITY, round(100 * (1 - strength)))

    def compress(picture: Array) -> Any:
        # OpenCV wants blue first.
        order = np.s_[..., ::-1] if picture.ndim == 3 else np.s_[...]
        restored: Any = cv2.imdecode(
            cv2.imencode(".jpg", picture[order], quality)[1], cv2.IMREAD_UNCHANGED
        )
        return restored[order]

    return _in_bytes(compress)


class Shift(NamedTuple):
    make: Callable[[float, tuple[int, int], np.random.Generator], Change]
    title: str
    unit: str
    limits: tuple[float, float]
    ladder: tuple[float, float, float]
    """Mild, usual and strong."""


SHIFTS = {
    "brightness": Shift(
        _brightness, "Brightness", "share of the range added", (-1, 1), (0.03, 0.1, 0.3)
    ),
    "contrast": Shift(
        _contrast, "Contrast", "share of the contrast lost", (-10, 1), (0.1, 0.3, 0.6)
    ),
    "blur": Shift(_blur, "Blur", "the median's radius, in pixels", (0, 50), (1, 2, 3)),
    "rotation": Shift(_rotation, "Rotation", "degrees", (-360, 360), (1, 3, 9)),
    "translation": Shift(
        _translation, "Translation", "share of the side", (0, 1), (0.01, 0.03, 0.1)
    ),
    "perspective": Shift(
        _perspective,
        "Perspective",
        "share of the side, for each corner",
        (0, 0.25),
        (0.01, 0.03, 0.1),
    ),
    "jpeg": Shift(_jpeg, "JPEG", "share of the quality lost", (0, 1), (0.2, 0.5, 0.9)),
}


def shift(
    observations: Any,
    method: str,
    strength: float | None = None,
    *,
    seed: int = 0,
    space: gym.Space[Any] | None = None,
) -> Any:
    """Apply one natural change, such as a blur or a rotation, to every image of a batch.

    Unlike an `attack`, it knows nothing of the agent.

    Args:
        observations: Observations with one row for each frame, such as a rollout's `.observations`.
        method: `brightness`, `contrast`, `blur`, `rotation`, `translation`, `perspective` or
            `jpeg`.
        strength: The share of the range added (brightness, 0.1 by default), the share lost
            (contrast, 0.3; jpeg quality, 0.5), the median filter's radius in pixels (blur, 2),
            degrees (rotation, 3), or the share of the side (translation and perspective, 0.03).
        seed: Picks the direction of a translation, and the corners of a perspective.
        space: The observation space, which gives the images' range. Without it, bytes span 0 to
            255, and floats span the values that they hold.

    Returns:
        New observations of the same shape and dtype. Parts that are not images stay as they are.

    Raises:
        NotApplicable: The observations hold no image.

    Examples:
        >>> brighter = rlxray.shift(np.zeros((2, 84, 84, 1), np.uint8), "brightness", 0.2)
        >>> brighter.shape, int(brighter.max())
        ((2, 84, 84, 1), 51)
    """
    given = observations.observations if isinstance(observations, Trajectory) else observations
    frames = map_leaves(np.asarray, parts_of(given))
    try:
        return over_time(Shifter(method, strength, frames, space, seed)(frames))
    except NotApplicable as reason:
        if space is None or space.shape == getattr(frames, "shape", ()):
            raise NotApplicable(f"{reason} For one image, pass observation[None].") from None
        raise


class Shifter:
    """One fixed shift, like a camera that was knocked. `reference` is a batch of observations."""

    def __init__(
        self,
        method: str,
        strength: float | None,
        reference: Tree,
        space: gym.Space[Any] | None,
        seed: int,
    ) -> None:
        require_choice("shift", method, SHIFTS)
        make, _, unit, (least, most), ladder = SHIFTS[method]
        strength = ladder[1] if strength is None else strength
        if not least <= strength <= most:
            raise InputError(f"The strength of {method} ({unit}) must lie from {least} to {most}.")
        self._parts: dict[str, tuple[Any, ...]] = {}
        for name, seen in named_leaves(reference).items():
            if layout := image_layout(seen.shape[1:]):
                low, high, scale = range_of(name, seen, space)
                bottom = low.min() if np.isfinite(low.min()) else seen.min()
                span = scale.max() or 1
                change = make(strength, (layout.width, layout.height), np.random.default_rng(seed))
                self._parts[name] = (
                    layout,
                    change,
                    *map(np.float32, (bottom, span, low.min(), high.max())),
                )
        if not self._parts:
            raise NotApplicable("It changes pictures, and this observation holds none.")

    def __call__(self, frames: Tree) -> Tree:
        parts = named_leaves(frames)
        for name, (layout, change, bottom, span, low, high) in self._parts.items():
            given = parts[name].reshape(-1, *layout.shape)
            changed = parts[name] = np.empty_like(parts[name], order="C")
            for source, target in zip(given, changed.reshape(given.shape), strict=True):
                for old, new in zip(_pictures(source), _pictures(target), strict=True):
                    picture = change(np.ascontiguousarray((old - bottom) / span, np.float32))
                    picture = (bottom + span * picture).clip(low, high)
                    new[...] = picture if changed.dtype.kind == "f" else picture.round()
        return from_leaves(frames, parts)


def _pictures(frame: Array) -> list[Array]:
    """Views of (before, height, width, after): in colour for three channels, or else each alone."""
    if frame.shape[3] == 3:
        return list(frame)
    if (len(frame), frame.shape[3]) == (3, 1):
        return [np.moveaxis(frame[..., 0], 0, 2)]
    return [plane[..., channel] for plane in frame for channel in range(frame.shape[3])]
