"""The index of a sweep: its table, its curves and its films."""

from collections.abc import Iterator
from statistics import median

from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Section
from rlxray.report.sweep_index import SweepIndex

ORDER = 5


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
            data: ChartGrid = {"prefix": "sweep", "charts": list(map(drawable, index.charts))}
            yield Section("curves", "Curves", "One line for each run.", data, plots=True)
        if films := [row for row in rows if row["film"]]:
            yield Section(
                "films", "Films", "Click one for its report.", {"films": films}, links_files=True
            )
