"""The index of a sweep: its table, its curves and its films."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from rlxray.analysis.charts import Chart
from rlxray.report.results import Results, Section
from rlxray.report.thinning import drawable

ORDER = 5
PLOTS = True
FILES = True


@dataclass(frozen=True)
class SweepIndex:
    rows: Sequence[dict[str, Any]]
    charts: Sequence[Chart]


def build(results: Results) -> Iterator[Section]:
    for index in results.all(SweepIndex):
        rows = index.rows
        failed = sum(row["error"] is not None for row in rows)
        lead = f"{len(rows)} agent{'s' * (len(rows) > 1)}" + f", of which {failed} failed" * bool(
            failed
        )
        if human := [
            row["human_normalised"] for row in rows if row["human_normalised"] is not None
        ]:
            lead += (
                f". The median human-normalised score of {len(human)} is {median(human):.0%}, "
                "against the table of Wang et al. (2016)"
            )
        yield Section("results", "Results", f"{lead}. Click a heading to sort.", {"rows": rows})
        if index.charts:
            data = {"prefix": "sweep", "charts": list(map(drawable, index.charts))}
            yield Section("curves", "Curves", "One line for each run.", data)
        if films := [row for row in rows if row["film"]]:
            yield Section("films", "Films", "Click one for its report.", {"films": films})
