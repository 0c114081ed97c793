"""Reading logs with `open_run`, beside TensorBoard's EventAccumulator and pandas.

python benchmarks/logs.py
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from timing import DATA, print_header, print_row, race
from torch.utils.tensorboard import SummaryWriter

import rlxray


def accumulate(file):
    """Told to keep everything: by default it drops points."""
    reader = EventAccumulator(str(file), size_guidance={"scalars": 0, "tensors": 0}).Reload()
    tags = reader.Tags()
    scalars = sum(len(reader.Scalars(tag)) for tag in tags["scalars"])
    return scalars + sum(len(reader.Tensors(tag)) for tag in tags["tensors"])


def write_events(folder, steps, as_tensors):
    with SummaryWriter(folder, max_queue=10_000) as board:
        for step, values in enumerate(np.random.default_rng(0).normal(size=(steps, 10))):
            for index, value in enumerate(values):
                board.add_scalar(f"losses/term_{index}", value, 64 * step, new_style=as_tensors)
    return next(Path(folder).iterdir())


def write_table(file, rows, columns):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("term_")
    table.to_csv(file, index_label="step")
    return file


def largest(pattern):
    return max((DATA / "data").rglob(pattern), key=lambda file: file.stat().st_size)


def compare(peer_name, peer, files):
    print_header("File", "MB", f"{peer_name}, ms", "rlxray", "Ratio")
    for name, file in files.items():
        theirs, ours = race([partial(peer, file), partial(rlxray.open_run, file)], repeats=3)
        size = f"{file.stat().st_size / 1e6:.1f}"
        print_row(name, size, f"{1e3 * theirs:,.0f}", f"{1e3 * ours:,.1f}", f"{theirs / ours:.1f}×")
    print()


def main():
    with tempfile.TemporaryDirectory() as folder:
        events = {
            "A real CleanRL run": largest("*tfevents*"),
            "50,000 scalars": write_events(f"{folder}/a", 5_000, False),
            "50,000 scalars as tensors": write_events(f"{folder}/b", 5_000, True),
            "500,000 scalars": write_events(f"{folder}/c", 50_000, False),
        }
        compare("EventAccumulator", accumulate, events)
        tables = {
            "A real monitor.csv": largest("*monitor.csv"),
            "A real RLlib progress.csv": next(DATA.glob("data/logs/rllib/multiline-cells/*.csv")),
            "10,000 rows of 20": write_table(Path(folder, "small.csv"), 10_000, 20),
            "1,000,000 rows of 5": write_table(Path(folder, "large.csv"), 1_000_000, 5),
        }

        def read_csv(file):
            return pd.read_csv(file, skiprows=int("monitor" in file.name))

        compare("pandas", read_csv, tables)


if __name__ == "__main__":
    main()
