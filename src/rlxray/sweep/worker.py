"""What the pool and Ray both hand to a worker."""

from rlxray._internal.own_process import set_up_process
from rlxray.report.sweep_index import SweepRow
from rlxray.sweep.config import Job, TrainingJob

ATTEMPTS = 3
DIED: SweepRow = {
    "error": f"Its process died {ATTEMPTS} times. It may have crashed, or run out of memory.",
    "worked": True,
}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}


def work(job: Job) -> SweepRow:
    # Only here, so that the process that hands out the jobs never loads torch.
    from rlxray.sweep.jobs import run_job

    set_up_process(
        [
            job.source.game if isinstance(job.source, TrainingJob) else job.source,
            *job.loading.values(),
        ]
    )
    return run_job(job)
