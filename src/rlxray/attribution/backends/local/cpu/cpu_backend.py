"""The fast path on a CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numba
import torch

from rlxray._internal.trees import Array
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.local.cpu.buffer_pool import BufferPool
from rlxray.attribution.backends.local.cpu.patches import CpuBlend
from rlxray.attribution.backends.local.local_backend import LocalBackend

LOCAL_BYTES, LOCAL_ROWS = 32 << 20, 2400
"""The activations, and the rows of the batch, for one thread in one chunk."""
FRAME_BYTES = 256 << 20
"""One frame may take this much, before it is split by rows of masks."""


class CpuBackend(LocalBackend):
    blend = CpuBlend

    def __init__(self, job: SaliencyJob, channels_last: bool) -> None:
        super().__init__(job, BufferPool(channels_last))

    def runs_on(self, device: torch.device) -> bool:
        return device.type == "cpu"

    def serves(self) -> bool:
        with _torchs_thread_count():
            return super().serves()

    def scores(self, advance: Callable[[int], None]) -> Array:
        job = self.job
        row_bytes = self.workspace.peak_bytes
        rows = max(1, LOCAL_BYTES // row_bytes, min(len(job.rows), FRAME_BYTES // row_bytes))
        # Threads split a chunk by frame, so every thread gets the same number of frames.
        each = max(1, min(rows, LOCAL_ROWS // len(job.columns)) // len(job.rows))
        with _torchs_thread_count():
            return job.fill(self.batch, each * torch.get_num_threads(), rows, advance)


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
