"""The fast path as a backend. It serves float32 networks on a CPU that begin with convolutions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numba
import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.local.traced_tensor import traced_batch
from rlxray.attribution.backends.local.workspace import Workspace
from rlxray.attribution.masks import Masks

LOCAL_BYTES = 32 << 20
"""Activations for one thread in one chunk."""
LOCAL_ROWS = 4800


class LocalBackend:
    name = "local"

    def __init__(self, job: SaliencyJob, channels_last: bool) -> None:
        self._job, self._workspace = job, Workspace(channels_last)

    def serves(self) -> bool:
        job = self._job
        sample = job.scorer.agent.as_input(np.zeros(1))
        traceable = sample.is_cpu and sample.dtype == torch.float32
        if not (job.fast and traceable and 1 in (job.layout.before, job.layout.after)):
            return False
        with _torchs_thread_count():
            job.verify(self._batch)
        return self._workspace.layers > 0

    def scores(self, advance: Callable[[int], None]) -> Array:
        job, threads = self._job, torch.get_num_threads()
        rows = max(1, LOCAL_BYTES // self._workspace.peak_bytes)
        # Threads split a chunk by frame, so every thread gets the same number of frames.
        most = LOCAL_ROWS // (len(job.rows) * len(job.columns) * threads)
        frames = threads * max(1, min(rows // len(job.rows), most))
        with _torchs_thread_count():
            return job.fill(self._batch, frames, rows, advance)

    def _batch(self, clean: Tensor, change: Tensor, masks: Masks) -> Tensor:
        shape = (masks.batch, *self._job.scorer.frames.shape[1:])
        return traced_batch(clean, change, masks, shape, self._workspace)


@contextmanager
def _torchs_thread_count() -> Iterator[None]:
    threads, before = torch.get_num_threads(), numba.get_num_threads()
    # Starting Numba's pool can reset the thread count of an OpenMP shared with torch.
    torch.set_num_threads(threads)
    try:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        yield
    finally:
        numba.set_num_threads(before)
