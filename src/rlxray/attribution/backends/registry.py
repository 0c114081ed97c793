"""The saliency backends, fastest first. A new one is one file, and one line here."""

import warnings
from collections.abc import Callable
from functools import partial

from rlxray._internal.errors import NetworkError, SlowPathWarning
from rlxray._internal.trees import Array
from rlxray.agents.output_checks import is_layout_error
from rlxray.attribution.backends.backend import SaliencyBackend, SaliencyJob
from rlxray.attribution.backends.batched import BatchedBackend
from rlxray.attribution.backends.local.cpu.cpu_backend import CpuBackend
from rlxray.attribution.backends.local.gpu.gpu_backend import GpuBackend

BACKENDS: list[Callable[[SaliencyJob], SaliencyBackend]] = [
    partial(CpuBackend, channels_last=True),
    partial(CpuBackend, channels_last=False),
    partial(GpuBackend, channels_last=True),
    partial(GpuBackend, channels_last=False),
    partial(BatchedBackend, channels_last=True),
]


def image_scores(job: SaliencyJob, advance: Callable[[int], None]) -> tuple[Array, str]:
    """From the first backend that serves the job, or else the plain formula; and its name."""
    faults: dict[str, NetworkError] = {}
    for make in BACKENDS:
        backend = make(job)
        try:
            if backend.serves():
                scores = backend.scores(advance)
                break
        except NetworkError as error:
            if not is_layout_error(error):
                faults[backend.name] = error
    else:
        backend = BatchedBackend(job, channels_last=False)
        scores = backend.scores(advance)  # If the fault is the network's own, this raises it.
    for name, fault in faults.items():
        message = f"The {name} saliency backend failed on this network, so a slower one was used."
        warnings.warn(f"{message} {fault.__cause__ or fault}", SlowPathWarning, stacklevel=2)
    return scores, backend.name
