"""Gradient updates, each worked out beside the play that follows it."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rlxray._internal.errors import InputError


@dataclass(frozen=True)
class Loss:
    total: Tensor
    metrics: Mapping[str, Any]
    afterwards: Callable[[], None] = lambda: None
    """Called on the trainer's thread, once the weights have moved."""


class OverlappedUpdates:
    """Weights move only in `finish`, so what is learned does not depend on timing."""

    def __init__(
        self, optimiser: torch.optim.Optimizer, max_norm: float, executor: ThreadPoolExecutor | None
    ) -> None:
        self._optimiser, self._max_norm, self._executor = optimiser, max_norm, executor
        self._weights = optimiser.param_groups[0]["params"]
        self.count = 0
        self._begun: Future[Loss] | Loss | None = None

    def begin(self, make: Callable[[], Loss]) -> None:
        self._begun = (
            self._executor.submit(self._backward, make) if self._executor else self._backward(make)
        )

    def finish(self) -> Loss | None:
        begun, self._begun = self._begun, None
        loss = begun.result() if isinstance(begun, Future) else begun
        if loss:
            self._optimiser.step()
            self.count += 1
            loss.afterwards()
        return loss

    @torch.enable_grad()
    def _backward(self, make: Callable[[], Loss]) -> Loss:
        loss = make()
        self._optimiser.zero_grad()
        loss.total.backward()
        size = torch.nn.utils.get_total_norm([w.grad for w in self._weights], foreach=True)
        if not size.isfinite():
            raise InputError(
                "The gradient became NaN or infinite. Check the environment's rewards, or lower "
                "learning_rate and train into a new folder."
            )
        if size > self._max_norm:
            torch.nn.utils.clip_grads_with_norm_(self._weights, self._max_norm, size, foreach=True)
        return loss


@contextmanager
def second_thread(wanted: bool) -> Iterator[ThreadPoolExecutor | None]:
    """Gives half of torch's threads to another. Two small jobs at once beat each split in two."""
    threads = torch.get_num_threads()
    if not wanted or threads < 2:
        yield None
        return
    try:
        torch.set_num_threads(threads // 2)
        with ThreadPoolExecutor(1) as executor:
            yield executor
    finally:
        torch.set_num_threads(threads)
