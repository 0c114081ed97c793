"""The fast path as a backend. It serves float32 networks that begin with convolutions."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.local.activations import Blend
from rlxray.attribution.backends.local.traced_tensor import traced_batch
from rlxray.attribution.backends.local.workspace import Workspace
from rlxray.attribution.masks import Masks


class LocalBackend(ABC):
    name = "local"
    blend: type[Blend]

    def __init__(self, job: SaliencyJob, workspace: Workspace) -> None:
        self.job, self.workspace = job, workspace

    @abstractmethod
    def runs_on(self, device: torch.device) -> bool: ...

    def serves(self) -> bool:
        job = self.job
        if not (
            job.fast and self.runs_on(job.device) and 1 in (job.layout.before, job.layout.after)
        ):
            return False
        if job.scorer.agent.as_input(torch.empty(0)).dtype != torch.float32:
            return False
        job.verify(self.batch)
        return self.workspace.layers > 0

    def batch(self, clean: Tensor, change: Tensor, masks: Masks) -> Tensor:
        shape = (masks.batch, *self.job.scorer.frames.shape[1:])
        return traced_batch(self.blend, clean, change, masks, shape, self.workspace)
