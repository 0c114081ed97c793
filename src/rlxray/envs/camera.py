"""Filming an environment, if it can be filmed."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from ctypes.util import find_library
from typing import Any

import cv2
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.process import environment_variables
from rlxray._internal.trees import Array
from rlxray.envs.make import Env

BACKLOG = 8


class Camera:
    """Keeps each screen as a PNG, a hundredth of its size. Failing to draw never stops play."""

    def __init__(self, env: Env, crop: tuple[int, int, int, int] | None) -> None:
        self._screens: list[Future[bytes]] = []
        self._encoder = ThreadPoolExecutor(1)
        self.trouble: str | None = None
        """Why there is no film."""
        self._env, self._crop = env, crop
        self._mujoco = hasattr(env.unwrapped, "mujoco_renderer")
        if env.render_mode != "rgb_array":
            self.trouble = 'No film: the environment was not made with render_mode="rgb_array".'

    def finish(self) -> list[bytes]:
        self._encoder.shutdown()
        return [screen.result() for screen in self._screens]

    def shoot(self) -> None:
        if self.trouble:
            return
        try:
            # A renderer reads these once, as it draws its first screen.
            with nullcontext() if self._screens else self._first_screen():
                screen = np.array(self._env.render(), np.uint8, order="C")
            # Packing takes as long as drawing, so it goes on beside play, a few screens behind.
            self._screens.append(self._encoder.submit(encode_png, screen))
            if len(self._screens) > BACKLOG:
                self._screens[-BACKLOG].result()
            self._screens[0].result()
        except Exception as error:
            self.trouble = f"No film: the environment failed to draw ({type(error).__name__})."
            if self._mujoco:
                self.trouble += " Without a display, MuJoCo needs the EGL or OSMesa library."
            return
        height, width = screen.shape[:2]
        if self._crop and (self._crop[1] > height or self._crop[3] > width):
            raise InputError(
                f"crop={self._crop} reaches outside the screen, which is {height} high and "
                f"{width} wide. Give it as (top, bottom, left, right)."
            )

    @contextmanager
    def _first_screen(self) -> Iterator[None]:
        with environment_variables(_headless_settings(self._mujoco)), ExitStack() as restore:
            simulator: Any = self._env.unwrapped
            # Without a GPU, this draws three times as fast. What an agent sees is left alone.
            if self._mujoco and len(self._env.observation_space.shape or ()) == 1:
                quality = simulator.model.vis.quality
                for name, cheap in (("shadowsize", 1024), ("offsamples", 0)):
                    restore.callback(setattr, quality, name, getattr(quality, name))
                    setattr(quality, name, cheap)
            yield


def _headless_settings(mujoco: bool) -> dict[str, str]:
    """MuJoCo and SDL try a window unless told otherwise, which most servers lack."""
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        return {}
    settings = {"SDL_VIDEODRIVER": "dummy"}
    if library := next(filter(find_library, ("OSMesa", "EGL") if mujoco else ()), None):
        settings["MUJOCO_GL"] = library.lower()
    return {name: value for name, value in settings.items() if name not in os.environ}


def encode_png(picture: Array) -> bytes:
    # Screens are mostly flat colour, where "same as the row above" packs best and fastest.
    options = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def decode_picture(encoded: bytes) -> Array:
    picture = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert picture is not None
    return picture
