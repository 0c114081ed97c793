"""The plain formula, on batches of whole perturbed frames. It serves any network and device."""

from collections.abc import Callable

import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.masks import Masks

BATCHED_PIXELS = {"cpu": 500_000, "cuda": 32_000_000}
"""In one chunk. On a CPU, its activations then stay in the cache."""


class BatchedBackend:
    """Channels-last is faster, but a network that flattens with `view` cannot take it."""

    name = "batched"

    def __init__(self, job: SaliencyJob, channels_last: bool) -> None:
        self._job, self._channels_last = job, channels_last

    def serves(self) -> bool:
        if not self._channels_last:
            return True
        frames = self._job.scorer.frames
        if frames.ndim != 4 or frames.shape[-1] != self._job.layout.width:
            return False
        self._job.verify(self._batch)
        return True

    def scores(self, advance: Callable[[int], None]) -> Array:
        job = self._job
        budget = BATCHED_PIXELS.get(job.device.type, BATCHED_PIXELS["cpu"])
        rows = max(1, budget // (job.layout.height * job.layout.width * len(job.columns)))
        return job.fill(self._batch, max(1, rows // len(job.rows)), rows, advance)

    def _batch(self, clean: Tensor, change: Tensor, masks: Masks) -> Tensor:
        batch = self._job.plain_batch(clean, change, masks)
        return batch.to(memory_format=torch.channels_last) if self._channels_last else batch
