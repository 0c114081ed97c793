"""Jobs on Ray."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import loky

from rlxray._internal.errors import InputError, blaming, require_extra
from rlxray._internal.process import environment_variables
from rlxray.report.sweep_index import SweepRow
from rlxray.sweep.config import Job
from rlxray.sweep.worker import ATTEMPTS, DIED, ONE_THREAD, work

NO_REPORTS = {"RAY_USAGE_STATS_ENABLED": "0"}
PRIVATE = NO_REPORTS | {
    # Whoever reaches Ray's ports can run code, and this keeps them on loopback.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Even with its reports off, a head node asks cloud metadata addresses where it is. Behind a
    # proxy that has no host, that fails before any connection is made.
    "http_proxy": "none://",
    "no_proxy": "",
    "NO_PROXY": "",
}


@contextmanager
def _private_settings() -> Iterator[None]:
    """The variables reach the processes that Ray starts. This one has read its own already."""
    from ray._private import ray_constants

    if not hasattr(ray_constants, "ENABLE_RAY_CLUSTER"):
        raise InputError("This version of Ray cannot be kept on loopback. Leave out --ray local.")
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        with environment_variables(PRIVATE):
            yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def on_ray(
    jobs: Sequence[Job], workers: int | None, address: str
) -> Iterator[tuple[int, SweepRow]]:
    """Each job's number and row, as they finish. Ray runs a job again if its worker dies."""
    require_extra("ray", "--ray", "ray")
    local = address == "local"
    usual = {
        name: os.environ.get(name, "") for name in PRIVATE if local and "proxy" in name.lower()
    }
    # Before the settings change: Ray reads some as it is imported, and would keep them for good.
    import ray

    if ours := not ray.is_initialized():
        options = (
            {"num_cpus": workers or loky.cpu_count(), "include_dashboard": False} if local else {}
        )
        with (
            _private_settings() if local else environment_variables(NO_REPORTS),
            blaming(f"Cannot reach Ray at {address}", "Check `ray status`, or use --ray local."),
        ):
            ray.init(address, log_to_driver=False, logging_level="ERROR", **options)
    task = ray.remote(work).options(
        num_gpus=int(jobs[0].loading.get("device", "").startswith("cuda")),
        max_retries=ATTEMPTS - 1,
        runtime_env={"env_vars": ONE_THREAD | usual},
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
