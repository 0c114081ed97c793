"""Where the things in a game are, on its rendered screen."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.envs.atari import game_of
from rlxray.envs.make import Env

Box = tuple[int, int, int, int]
"""Top, bottom, left and right. The bottom and the right lie just outside."""
FindObjects = Callable[[Env], Mapping[str, Any]]
"""From an environment to a box, a list of boxes, a mask or None for each name."""
IRRELEVANT = "distractors"


def _pong(env: Any) -> dict[str, Box | None]:
    ram = env.unwrapped.ale.getRAM().tolist()

    def in_field(top: int, height: int, left: int, width: int) -> Box:
        return max(top, 34), min(top + height, 194), left, left + width

    return {
        "ball": in_field(ram[54] - 14, 4, ram[49] - 49, 2) if ram[54] else None,
        "paddle": in_field(ram[51] - 13, 16, 140, 4),
        "opponent": in_field(ram[50] - 15, 16, 16, 4),
    }


def _breakout(env: Any) -> dict[str, Box | None]:
    ram = env.unwrapped.ale.getRAM().tolist()
    top, left, paddle = ram[101] + 9, ram[99] - 49, ram[72] - 47
    return {
        "ball": (top, top + 4, left, left + 2) if ram[101] and top < 196 else None,
        "paddle": (189, 193, paddle, paddle + 16),
        "wall": (57, 93, 8, 152),
    }


def _enduro(env: Any) -> dict[str, Array]:
    """From the screen: the other cars are the road's only colours, and its edges are thin."""
    screen = env.unwrapped.ale.getScreenRGB()
    road = screen[53:155, 8:]
    off_ground = (road != np.median(road, axis=1, keepdims=True)).any(2)
    car_grey = (road == 192).all(2)
    body = cv2.erode(car_grey.astype(np.uint8), np.ones((3, 3)))
    masks = {name: np.zeros(screen.shape[:2], bool) for name in ("car", "other cars")}
    masks["car"][53:155, 8:] = car_grey & cv2.dilate(body, np.ones((5, 11)))
    masks["other cars"][53:155, 8:] = off_ground & (np.ptp(road, axis=2) > 0)
    return masks


def _boxing(env: Any) -> dict[str, Array]:
    """From the screen: in the ring, the agent is white and its opponent black."""
    screen = env.unwrapped.ale.getScreenRGB()
    ring = np.zeros(screen.shape[:2], bool)
    ring[35:178, 32:128] = True
    return {"boxer": ring & (screen == 214).all(2), "opponent": ring & (screen == 0).all(2)}


def known_objects(env: Env) -> FindObjects | None:
    """An environment can tell by itself, with an `object_masks()` method."""
    if env.has_wrapper_attr("object_masks"):
        return lambda env: env.get_wrapper_attr("object_masks")()
    games: dict[str, FindObjects] = {
        "pong": _pong,
        "breakout": _breakout,
        "boxing": _boxing,
        "enduro": _enduro,
    }
    return games.get(game_of(env) or "")


def checked_marks(name: str, found: Any) -> Array:
    """A copy: a mask, or a row for each box."""
    marks = np.array([] if found is None else found)
    if marks.dtype == bool and marks.ndim == 2:
        return marks
    boxes = marks.shape[-1:] == (4,) and marks.dtype.kind in "iuf" and np.isfinite(marks).all()
    if not (boxes or marks.size == 0):
        raise InputError(
            f"The object {name!r} is an array of {marks.dtype} "
            f"with shape {marks.shape}. Give a box "
            "as (top, bottom, left, right), a list of boxes, or a boolean mask of the screen."
        )
    return marks.reshape(-1, 4).round().clip(0).astype(int)


def as_mask(
    marks: Array | None, screen: tuple[int, int], area: Box, size: tuple[int, int]
) -> Array:
    """The share that `marks` cover of each pixel, in an image of `size` that shows `area`."""
    mask = np.zeros(screen, np.float32)
    if marks is not None and marks.dtype == bool:
        if marks.shape != screen:
            raise InputError(f"An object's mask is {marks.shape}, but the screen is {screen}.")
        mask[marks] = 1
    else:
        for top, bottom, left, right in () if marks is None else marks:
            mask[top:bottom, left:right] = 1
    top, bottom, left, right = area
    return cv2.resize(mask[top:bottom, left:right], size[::-1], interpolation=cv2.INTER_AREA)
