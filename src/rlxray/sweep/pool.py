"""Jobs on local processes. A process that dies costs only its own job."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from rlxray.report.sweep_index import SweepRow
from rlxray.sweep.config import Job
from rlxray.sweep.worker import ATTEMPTS, DIED, ONE_THREAD, work

SAVE_SECONDS = 10


def on_pool(jobs: Sequence[Job], workers: int) -> Iterator[tuple[int, SweepRow]]:
    """Each job's number and row, as they finish."""
    waiting = [(number, 1) for number in reversed(range(len(jobs)))]
    # An executor for each process, since a death breaks every job of its executor.
    idle = [ProcessPoolExecutor(1, env=ONE_THREAD) for _ in range(min(workers, len(jobs)))]
    busy: dict[Future[Any], tuple[Any, int, int]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                process, (number, attempt) = idle.pop(), waiting.pop()
                busy[process.submit(work, jobs[number])] = process, number, attempt
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                process, number, attempt = busy.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                idle.append(ProcessPoolExecutor(1, env=ONE_THREAD) if died else process)
                if died and attempt < ATTEMPTS:
                    waiting.append((number, attempt + 1))
                else:
                    yield number, DIED if died else future.result()
    except KeyboardInterrupt:
        wait(busy, SAVE_SECONDS)  # The workers got it too, and are saving their trainings.
        raise
    finally:
        for process in (*idle, *(process for process, _, _ in busy.values())):
            process.shutdown(kill_workers=True)
