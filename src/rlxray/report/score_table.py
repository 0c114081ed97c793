"""A comparison's final scores as a CSV table, from which a paper's is made."""

import csv
from pathlib import Path

from rlxray._internal.errors import InputError
from rlxray._internal.privacy import without_secrets
from rlxray.metrics.comparison import Comparison, compare
from rlxray.report.contents import Results
from rlxray.runs.run import Run

HEADER = ("group", "environment", "seeds", "iqm", "iqm_low", "iqm_high", "mean", "std")


def write_score_table(path: Path, target: Path, results: Results) -> None:
    """`path` will replace `target`, and logs are CSV files too."""
    if target.exists() and not target.read_bytes().startswith(",".join(HEADER).encode()):
        raise InputError(f"{target} is no earlier table, and would be lost. Give another name.")
    comparisons = results.all(Comparison) or [compare(results.all(Run))]
    rows = [
        (
            *map(_as_text, (group.name, task)),
            len(seeds := group.scores[task]),
            *(iqm.value, iqm.low, iqm.high),
            seeds.mean(),
            seeds.std(ddof=1) if len(seeds) > 1 else None,
        )
        for comparison in comparisons
        for group in comparison.groups
        for task, iqm in group.by_environment.items()
    ]
    if not rows:
        raise InputError("A .csv file holds the final returns of runs, and there are none.")
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([HEADER, *rows])


def _as_text(name: str) -> str:
    """A spreadsheet would run some names as formulas."""
    return "'" * name.lstrip().startswith(tuple("=+-@")) + without_secrets(name)
