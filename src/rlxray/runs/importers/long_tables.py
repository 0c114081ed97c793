"""Tables that hold several runs or tags, one below the other, told apart by label columns."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.runs.importers.csv_reader import Table
from rlxray.runs.importers.numerals import Column
from rlxray.runs.importers.step_column import MODE_COLUMN, evaluation_rows

MOST_GROUPS = 10_000
_TAG_COLUMN = re.compile(r"(?i)tag|metric")


def groups_of(table: Table, name: str) -> Iterator[tuple[str, dict[str, Column], Array]]:
    """Each run's name (empty for a lone one), its columns, and the rows at which it restarted."""
    keys = {title: cells for title, cells in table.labels.items() if len(set(cells) - {""}) > 1}
    for title in list(filter(MODE_COLUMN.fullmatch, keys)):
        table = replace(table, columns=table.columns | evaluation_rows(keys.pop(title)))
    if not keys:
        yield "", table.columns, table.restarts
        return
    rows: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(zip(*keys.values(), strict=True)):
        rows.setdefault(key, []).append(row)
    # A label that is new in every row, such as each episode's seed, names no run.
    if 2 * len(rows) > table.rows:
        yield "", table.columns, table.restarts
        return
    if len(rows) > MOST_GROUPS:
        raise InputError(f"{name} is over the limit of {MOST_GROUPS:,} runs and tags.")
    for key, own in rows.items():
        labels = dict(
            sorted(zip(keys, key, strict=True), key=lambda pair: pair[0].lower() == "seed")
        )
        tags = [labels.pop(title) for title in list(labels) if _TAG_COLUMN.fullmatch(title)]
        columns = {
            tags[0] if tags and title.lower() == "value" else title: Column(
                values[own], present[own]
            )
            for title, (values, present) in table.columns.items()
            if title not in keys
        }
        words = [
            f"{title.lower()}={cell}" if title in table.columns else cell
            for title, cell in labels.items()
        ]
        yield (
            " ".join(words),
            columns,
            np.setdiff1d(np.searchsorted(own, table.restarts), [0, len(own)]),
        )
