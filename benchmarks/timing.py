"""What the benchmarks share: timing rivals in turns, and printing a Markdown table."""

import os
import statistics
import time
from pathlib import Path

DATA = Path(os.environ.get("RLXRAY_TEST_DATA", Path(__file__).parents[2] / "shared"))
PUBLIC = Path(__file__).parents[1] / "tests" / "public_agents.py"
RUNS = Path(__file__).parents[1] / "runs"


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(jobs, repeats):
    """Median seconds of each job. They take turns, so that drift in the machine hits all alike."""
    times = [[seconds(job) for job in jobs] for _ in range(repeats)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def print_header(*names):
    print_row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
