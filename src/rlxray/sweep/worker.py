"""What the pool and Ray both hand to a worker."""

from typing import Any

from rlxray.sweep.config import Job

ATTEMPTS = 3
DIED = {
    "error": f"Its process died {ATTEMPTS} times. It may have crashed, or run out of memory.",
    "worked": True,
}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def work(job: Job) -> dict[str, Any]:
    # Only here, so that the process that hands out the jobs never loads torch.
    from rlxray.sweep.jobs import run_job

    return run_job(job)
