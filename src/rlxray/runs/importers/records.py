"""Logs that are a list of records, each a mapping from tags to values."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rlxray._internal.trees import Array, flattened
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.numerals import Column, as_numbers
from rlxray.runs.importers.step_column import MODE_COLUMN, evaluation_rows, over_steps
from rlxray.runs.meanings import find_tag

Record = dict[str, float | str | None]
LOST_RETURNS = 3
_NEVER_A_NUMBER = re.compile(r"(?i)(^|[_/])(id|ip|name|tag|date|hostname|version)$")


def record_of(values: Mapping[str, Any]) -> Record:
    """Numbers, nulls and short text, since encoders put NumPy's numbers and NaN in quotes."""
    record: Record = {}
    for tag, value in flattened(values):
        if isinstance(value, int | float):
            record[tag] = float(value)
        elif value is None or (
            isinstance(value, str) and len(value) < 40 and not _NEVER_A_NUMBER.search(tag)
        ):
            record[tag] = value
    return record


def logs_of(
    records: Sequence[Record],
    name: str,
    step: str | None,
    notes: list[str],
    times: Array | None = None,
    carry_steps: bool = False,
) -> list[Log]:
    """One log for each training in the file `name`."""
    rows: dict[str, list[int]] = {}
    cells: dict[str, list[float | str | None]] = {}
    for row, record in enumerate(records):
        for tag, cell in record.items():
            if tag not in rows:
                rows[tag], cells[tag] = [], []
            rows[tag].append(row)
            cells[tag].append(cell)
    _last_nulls_as_nan(cells, name, notes)

    columns: dict[str, Column] = {}
    for tag in filter(MODE_COLUMN.fullmatch, cells):
        columns |= evaluation_rows([record.get(tag) for record in records])
    for tag, own in cells.items():
        if str in set(map(type, own)):
            texts = pa.chunked_array([[c if c is None else str(c) for c in own]], pa.string())
            parsed, unread = as_numbers({tag: texts}, name, ",")
            notes += unread
        else:
            parsed = {tag: Column(np.array(own, float), np.array([c is not None for c in own]))}
        if tag in parsed and parsed[tag].present.any():
            column = columns[tag] = Column(
                np.full(len(records), np.nan), np.zeros(len(records), bool)
            )
            column.values[rows[tag]], column.present[rows[tag]] = parsed[tag]
    return over_steps(columns, times, np.empty(0, int), name, step, notes, carry_steps)


def _last_nulls_as_nan(
    cells: dict[str, list[float | str | None]], name: str, notes: list[str]
) -> None:
    """A null is a gap, but some encoders write NaN so, and no return stays away for good."""

    def last_nulls(own: list[float | str | None]) -> int:
        return next((k for k, cell in enumerate(reversed(own)) if cell is not None), len(own))

    found = find_tag("return", list(cells)) or find_tag("evaluation", list(cells))
    if found and LOST_RETURNS <= (lost := last_nulls(cells[found.tag])) < len(cells[found.tag]):
        notes.append(f"In {name}, the last {lost} returns are null. Such nulls were read as NaN.")
        for own in cells.values():
            own[len(own) - last_nulls(own) :] = [np.nan] * last_nulls(own)
