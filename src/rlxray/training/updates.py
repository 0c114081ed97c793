"""Gradient updates, each worked out beside the play that follows it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rlxray.errors import InputError


@dataclass(frozen=True)
class Lesson:
    loss: Tensor
    figures: Mapping[str, Any]
    afterwards: Callable[[], None] = lambda: None
    """Called on the trainer's thread, once the weights have moved."""


class Updates:
    """Weights move only in `finish`, so what is learned does not depend on timing."""

    def __init__(
        self, optimiser: torch.optim.Optimizer, max_norm: float, beside: ThreadPoolExecutor | None
    ) -> None:
        self._optimiser, self._max_norm, self._beside = optimiser, max_norm, beside
        self._weights = optimiser.param_groups[0]["params"]
        self.count = 0
        self._begun: Future[Lesson] | Lesson | None = None

    def begin(self, make: Callable[[], Lesson]) -> None:
        self._begun = self._beside.submit(self._slope, make) if self._beside else self._slope(make)

    def finish(self) -> Lesson | None:
        begun, self._begun = self._begun, None
        lesson = begun.result() if isinstance(begun, Future) else begun
        if lesson:
            self._optimiser.step()
            self.count += 1
            lesson.afterwards()
        return lesson

    @torch.enable_grad()
    def _slope(self, make: Callable[[], Lesson]) -> Lesson:
        lesson = make()
        self._optimiser.zero_grad()
        lesson.loss.backward()
        size = torch.nn.utils.get_total_norm([w.grad for w in self._weights], foreach=True)
        if not size.isfinite():
            raise InputError(
                "The gradient became NaN or infinite. Check the environment's rewards, or lower "
                "learning_rate and train into a new folder."
            )
        if size > self._max_norm:
            torch.nn.utils.clip_grads_with_norm_(self._weights, self._max_norm, size, foreach=True)
        return lesson


@contextmanager
def second_thread(wanted: bool) -> Iterator[ThreadPoolExecutor | None]:
    """Gives half of torch's threads to another. Two small jobs at once beat each split in two."""
    threads = torch.get_num_threads()
    if not wanted or threads < 2:
        yield None
        return
    try:
        torch.set_num_threads(threads // 2)
        with ThreadPoolExecutor(1) as beside:
            yield beside
    finally:
        torch.set_num_threads(threads)
