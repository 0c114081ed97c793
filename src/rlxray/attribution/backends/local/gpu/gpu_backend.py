"""The fast path on a GPU."""

import shutil
import sysconfig
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from rlxray._internal.trees import Array
from rlxray.attribution.backends.backend import SaliencyJob
from rlxray.attribution.backends.local.gpu import torch_kernels
from rlxray.attribution.backends.local.gpu.patches import GpuBlend, GpuWorkspace
from rlxray.attribution.backends.local.local_backend import LocalBackend

MOST_BYTES = 12 << 30
"""Of activations in one chunk, and never over a third of the card."""
FRAME_STEP, MOST_FRAMES = 64, 512
"""The kernels work on whole blocks of frames, so a large frame is split by rows of masks."""


class GpuBackend(LocalBackend):
    blend = GpuBlend

    def __init__(self, job: SaliencyJob, channels_last: bool) -> None:
        super().__init__(job, GpuWorkspace(channels_last, job.device, kernels_for(job.device)))

    def runs_on(self, device: torch.device) -> bool:
        return device.type == "cuda"

    def scores(self, advance: Callable[[int], None]) -> Array:
        job, budget = self.job, MOST_BYTES
        if job.device.type == "cuda":
            budget = min(budget, torch.cuda.get_device_properties(job.device).total_memory // 3)
        rows = budget // self.workspace.peak_bytes
        frames = min(MOST_FRAMES, rows // len(job.rows) // FRAME_STEP * FRAME_STEP)
        frames = max(1, min(frames or FRAME_STEP, rows, len(job.scorer.frames)))
        return job.fill(self.batch, frames, rows // frames, advance)


def kernels_for(device: torch.device) -> Any:
    """Triton comes with torch on Linux, and serves NVIDIA's cards from Ampere on."""
    nvidia = device.type == "cuda" and torch.version.hip is None
    if nvidia and _triton_can_build() and torch.cuda.get_device_capability(device) >= (8, 0):
        return import_module("rlxray.attribution.backends.local.gpu.triton_kernels")
    return torch_kernels


def _triton_can_build() -> bool:
    """It compiles a launcher in C, and slim containers lack the compiler or Python's headers."""
    headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return bool(find_spec("triton") and headers and any(map(shutil.which, ("gcc", "clang"))))
