"""Jobs on Ray."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from rlxray.errors import blaming, require_extra
from rlxray.sweep.config import Job
from rlxray.sweep.worker import ATTEMPTS, DIED, ONE_THREAD, work


def on_ray(
    jobs: Sequence[Job], workers: int | None, address: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each job's number and row, as they finish. Ray runs a job again if its worker dies."""
    require_extra("ray", "--ray", "ray")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    local: dict[str, Any] = {}
    if address == "local":
        # Whoever reaches Ray's ports can run code, and this keeps them on loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        local = {"num_cpus": workers, "include_dashboard": False}
    import ray

    ours = not ray.is_initialized()
    if ours:
        with blaming(f"Cannot reach Ray at {address}", "Check `ray status`, or use --ray local."):
            ray.init(address, log_to_driver=False, logging_level="ERROR", **local)
    task = ray.remote(work).options(
        num_gpus=int(jobs[0].loading.get("device", "").startswith("cuda")),
        max_retries=ATTEMPTS - 1,
        runtime_env={"env_vars": ONE_THREAD},
    )
    waiting = list(enumerate(jobs))[::-1]
    busy: dict[Any, int] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < (workers or len(jobs)):
                number, job = waiting.pop()
                busy[task.remote(job)] = number
            [done], _ = ray.wait(list(busy))
            try:
                row = ray.get(done)
            except ray.exceptions.RayTaskError as error:
                row = {"error": f"The worker cannot run rlxray: {error.cause}", "worked": True}
            except ray.exceptions.RayError:
                row = DIED
            yield busy.pop(done), row
    finally:
        if ours:
            ray.shutdown()
