"""Gradient updates, each worked out beside the play that follows it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Tree, map_leaves
from rlxray.training.cuda_graphs import Graphed


class Loss(NamedTuple):
    total: Tensor
    metrics: Mapping[str, Tensor]
    errors: Tensor = torch.empty(0)
    """Of each sample, for its priority."""


LossFunction = Callable[..., Loss]


class OverlappedUpdates:
    """Weights move only in `finish`, so what is learned does not depend on timing.

    The work runs on a second thread, or on a GPU while the host goes on.
    """

    def __init__(
        self, optimiser: torch.optim.Optimizer, max_norm: float, executor: ThreadPoolExecutor | None
    ) -> None:
        self._optimiser, self._max_norm, self._executor = optimiser, max_norm, executor
        self._weights = optimiser.param_groups[0]["params"]
        self._device = self._weights[0].device
        self._graphed = cache(lambda loss: Graphed(partial(self._backward, loss), self._device))
        self.count = 0
        self._begun: Callable[[], tuple[Loss, Tensor]] | None = None
        self._afterwards: Callable[[Loss], None] | None = None

    def begin(
        self, loss: LossFunction, inputs: Sequence[Tree], afterwards: Callable[[Loss], None] | None
    ) -> None:
        """Pass the same function each time. `afterwards` is called once the weights have moved."""
        # The recorder hooks the gradients now and then, and a replayed graph calls no hook.
        hooked = bool(self._weights[0]._post_accumulate_grad_hooks)
        work = partial(self._graphed(loss), *inputs, replay=not hooked)
        self._begun = self._executor.submit(work).result if self._executor else _queued(*work())
        self._afterwards = afterwards

    def finish(self) -> Loss | None:
        begun, self._begun = self._begun, None
        if begun is None:
            return None
        loss, norm = begun()
        if not norm.isfinite():
            raise InputError(
                "The gradient became NaN or infinite. Check the environment's rewards, or lower "
                "learning_rate and train into a new folder."
            )
        self._optimiser.step()
        self.count += 1
        if self._afterwards:
            self._afterwards(loss)
        return loss

    @torch.enable_grad()
    def _backward(self, make: LossFunction, *inputs: Tree) -> tuple[Loss, Tensor]:
        loss = make(*inputs)
        # A graph writes to the same memory each time.
        self._optimiser.zero_grad(set_to_none=self._device.type != "cuda")
        loss.total.backward()
        norm = torch.nn.utils.get_total_norm([w.grad for w in self._weights], foreach=True)
        if norm.is_cuda or norm > self._max_norm:
            torch.nn.utils.clip_grads_with_norm_(self._weights, self._max_norm, norm, foreach=True)
        return map_leaves(Tensor.detach, loss), norm


def _queued(loss: Loss, norm: Tensor) -> Callable[[], tuple[Loss, Tensor]]:
    """Reading the norm then waits for this update alone, and not for what a GPU was given since."""
    if not norm.is_cuda:
        return lambda: (loss, norm)
    on_host, copied = norm.to("cpu", non_blocking=True), torch.cuda.Event()
    copied.record(torch.cuda.current_stream(norm.device))

    def result() -> tuple[Loss, Tensor]:
        copied.synchronize()
        return loss, on_host

    return result


@contextmanager
def update_thread(device: torch.device, overlap: bool) -> Iterator[ThreadPoolExecutor | None]:
    """On a CPU, gives half of torch's threads to another: two small jobs beat each split in two.

    Beside a GPU, torch keeps one thread, since idle ones spin and would slow the emulators.
    """
    threads = torch.get_num_threads()
    try:
        if device.type == "cpu" and overlap and threads > 1:
            torch.set_num_threads(threads // 2)
            with ThreadPoolExecutor(1) as executor:
                yield executor
        else:
            torch.set_num_threads(1 if device.type == "cuda" else threads)
            yield None
    finally:
        torch.set_num_threads(threads)
