"""Holding the costly parts of recording to a share of the training's time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SHARE, GRACE_SECONDS = 0.02, 0.5
NOTICEABLE_SECONDS = 0.02
"""Shorter work is not counted, so what a small network records does not depend on the clock."""


class TimeShare:
    def __init__(self) -> None:
        self._began, self._spent = time.monotonic(), 0.0

    @property
    def left(self) -> bool:
        training = time.monotonic() - self._began - self._spent
        return self._spent <= GRACE_SECONDS + SHARE * training

    @contextmanager
    def spending(self) -> Iterator[None]:
        began, worked = time.monotonic(), time.thread_time()
        yield
        # By the thread's own time, since a busy machine makes any work look long.
        if time.thread_time() - worked > NOTICEABLE_SECONDS:
            self._spent += time.monotonic() - began
