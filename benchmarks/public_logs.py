"""How often `check` finds the return of other people's logs, and judges them rightly.

    python benchmarks/public_logs.py FOLDER

`public_logs.csv` lists each log's source, and its verdict, which a model gave from the curves
before rlxray had seen them. Put each log in FOLDER/HALF/CASE. Only the calibration half was looked
at while the checks were written.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

from timing import print_header, print_row

import rlxray


def judged(folder, case):
    try:
        run = rlxray.open_run(folder / case["half"] / case["case"])
    except rlxray.InputError:
        return False, set()
    tag = run.meanings.get("return") or run.meanings.get("evaluation")
    return tag in case["return"].split(" | "), {each.severity for each in rlxray.diagnose(run)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    print_header(
        "Half",
        "Right return",
        "Healthy, with a warning",
        "Failed, with a warning",
        "Failed, with any finding",
    )
    for half in ("calibration", "held-out"):
        counts = Counter()
        for case in (each for each in cases if each["half"] == half):
            right, said = judged(folder, case)
            verdict = case["verdict"]
            counts.update(["all", verdict] + ["right"] * right)
            counts.update(
                [f"{verdict} warned"] * bool(said - {"info"}) + [f"{verdict} told"] * bool(said)
            )
        shares = [
            ("right", "all"),
            ("healthy warned", "healthy"),
            ("failed warned", "failed"),
            ("failed told", "failed"),
        ]
        print_row(half, *(f"{counts[part]} of {counts[whole]}" for part, whole in shares))


if __name__ == "__main__":
    main()
