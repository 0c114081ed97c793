"""Tables that are still being appended to. Only their new lines are parsed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from rlxray.runs.file_cache import FileCache, Tail
from rlxray.runs.importers.csv_reader import Table, read_table
from rlxray.runs.importers.numerals import Column


def follow_table(file_cache: FileCache, file: Path, usual_header: Sequence[str] = ()) -> Table:
    read = partial(read_table, name=file.name, usual_header=usual_header)

    def add(tail: Tail, data: bytes) -> int:
        # What follows a repeated header, or a line that is not over, needs the whole file.
        unfinished = not data.endswith(b"\n") or data.count(b'"', 0, data.rfind(b'"') + 1) % 2
        if unfinished or (tail.pieces and len(tail.pieces[0].restarts)):
            return 0
        table = read(tail.header + data)
        if tail.pieces and tail.pieces[0].rows:
            if table.head != tail.header:
                return 0
            table = _appended(tail.pieces[0], table)
        tail.header, tail.pieces = table.head, [table]
        return len(data)

    tail = file_cache.tail(file, add)
    return tail.pieces[0] if tail.pieces and not tail.left_over else file_cache.whole(file, read)


def _appended(old: Table, new: Table) -> Table:
    def part(table: Table, name: str) -> Column:
        empty = Column(np.full(table.rows, np.nan), np.zeros(table.rows, bool))
        return table.columns.get(name, empty)

    columns = {
        name: Column(*map(np.append, part(old, name), part(new, name)))
        for name in new.names
        if name in old.columns or name in new.columns
    }
    return replace(
        new,
        columns=columns,
        labels={name: old.labels[name] + cells for name, cells in new.labels.items()},
        rows=old.rows + new.rows,
        restarts=old.rows + new.restarts,
        notes=old.notes + new.notes,
    )
