"""What recording costs rsl_rl's PPO on thousands of environments, and how many rows it keeps.

    python benchmarks/tensor_recording.py [--envs N] [--iterations N] [--device cuda]

The task is nearly free, so a real simulator only makes the share smaller.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from functools import partial
from pathlib import Path

from recording import Stopwatch
from rsl_rl.runners import OnPolicyRunner
from timing import print_header, print_row, seconds

import rlxray
from rlxray.recording.fault_guard import FaultGuard

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from record_rsl_rl import settings
from tensor_task import ForRslRl

NETWORKS = {"32, 32": (32, 32), "128, 128, 128": (128, 128, 128)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", type=int, default=4096)
    parser.add_argument("--iterations", type=int, default=50)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    ours = Stopwatch()
    FaultGuard.run = ours.around(FaultGuard.run)
    print_header("Hidden layers", "Training, s", "In rlxray", "Episode rows")
    for name, hidden in NETWORKS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            env = ForRslRl(options.envs, options.device)
            runner = OnPolicyRunner(env, settings(hidden), device=options.device)
            with rlxray.Recorder(folder) as recorder:
                recorder.watch(runner)
                ours.total = 0.0
                whole = seconds(partial(runner.learn, options.iterations, True))
                share = ours.total / (whole - ours.total)
            rows = len(rlxray.open_run(folder).episodes)
        print_row(name, f"{whole:.0f}", f"{share:.1%}", f"{rows:,}")


if __name__ == "__main__":
    main()
