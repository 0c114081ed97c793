"""A sweep on one worker and on two, on the pool and on Ray, start-up included.

    python benchmarks/sweep.py

The jobs train the small CNN on Catch, and score it.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import print_header, print_row, seconds

CONFIG = """
[train]
algorithm = "a3c"
games = ["rlxray/Catch-v0"]
networks = ["cnn"]
seeds = [0, 1, 2, 3]
steps = 40_000
stop_at = inf
"""


def main():
    print_header("", "One worker, s", "Two", "Ratio", "Run again")
    for name, words in {"Pool": [], "Ray": ["--ray", "local"]}.items():
        with TemporaryDirectory() as folder:
            (Path(folder) / "sweep.toml").write_text(CONFIG)

            def sweep(workers, folder=folder, words=words):
                options = ["--workers", workers, "-o", workers, *words]
                command = [sys.executable, "-m", "rlxray", "sweep", "sweep.toml", *options]
                return seconds(
                    lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)
                )

            one, two, again = map(sweep, "122")
            print_row(name, f"{one:.0f}", f"{two:.0f}", f"{one / two:.2f}×", f"{again:.0f}")


if __name__ == "__main__":
    main()
