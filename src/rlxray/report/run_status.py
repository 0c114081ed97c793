"""Whether a training still runs, as far as its files tell."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rlxray.runs.reader import read_start, unsealed_starts
from rlxray.runs.run import Run

MISSED_HEARTBEATS, QUIET_LOG = 15, 120
"""In seconds. A recorder touches its start's file every 3."""


@dataclass(frozen=True)
class RunStatus:
    state: Literal["running", "finished", "interrupted", "crashed", "killed", "quiet"]
    """Another tool's log does not say whether it finished or was killed, so it is only "quiet"."""
    last_data: float | None
    """In seconds since 1970."""


def status_of(run: Run, folder: Path, log_files: Iterable[Path]) -> RunStatus:
    """`log_files` are those of another tool, if it wrote the run."""
    start = max(run.starts, default=None)
    crashes = [
        event["text"]
        for event in run.events.to_pylist()
        if event["kind"] == "crash" and start in (None, event["start"])
    ]
    files = list(log_files if start is None else folder.glob(f"*/*{start:03}-*"))
    if start is not None:
        files = [file for file in files if file.name.lstrip("_").startswith(f"{start:03}-")]
    last_data = _newest(files)
    unsealed = start is not None and start in unsealed_starts(folder)
    if crashes and not unsealed:
        stopped = crashes[-1].startswith("KeyboardInterrupt")
        return RunStatus("interrupted" if stopped else "crashed", last_data)
    if start is None:
        fresh = time.time() - (last_data or 0) < QUIET_LOG
        return RunStatus("running" if fresh else "quiet", last_data)
    with suppress(OSError):  # The folder was deleted just now.
        if not unsealed and read_start(folder, start).last_step is not None:
            return RunStatus("finished", last_data)
    beat = _newest([folder / "starts" / f"{start:03}.json", *files]) or 0
    return RunStatus("running" if time.time() - beat < MISSED_HEARTBEATS else "killed", last_data)


def _newest(files: Iterable[Path]) -> float | None:
    times = []
    for file in files:
        with suppress(OSError):  # Sealed or thinned just now.
            times.append(file.stat().st_mtime)
    return max(times, default=None)
