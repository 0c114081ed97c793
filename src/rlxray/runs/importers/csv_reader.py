"""Numbers from a delimited text file, as tools write it and as spreadsheets save it again."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import Array
from rlxray.runs.importers.numerals import Column, as_numbers, looks_numeric

SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 60
MAX_COLUMNS = 20_000
_HEAD_BYTES = 1 << 20
_NOT_CSV = (csv.Error, pa.ArrowInvalid)
_NOT_BLANK, _FIRST_LINE = re.compile(rb"\S"), re.compile(rb"[^\r\n]+")
_PLAIN_NUMBERS = re.compile(rb"[-+.,;|\t\deEnaif]+")
_OTHER_SEPARATOR = re.compile(r"^\d+[;\t|]-?\d+$")
"""What splitting "1,5;2,5" at its decimal commas leaves."""
_UNIT = re.compile(r"-|[(\[]\D*[)\]]|rad|deg|Nm|[a-z°]{1,3}/s(\^?2|²)?")
_LABEL = re.compile(
    r"(?i)(run|exp(eriment)?|algo(rithm)?|method|agent|group|variant|env)([ _]?(name|id))?"
    r"|name|seed|tag|metric|mode|split|phase|stage"
)


@dataclass(frozen=True)
class Table:
    names: list[str]
    """Of every column, text too."""
    columns: dict[str, Column]
    """Those that hold numbers."""
    labels: dict[str, list[str]]
    """The cells of those that may say which run or tag a row is of."""
    rows: int
    head: bytes
    """The header, and the lines above it."""
    restarts: Array
    """The rows that follow a repeated header."""
    notes: list[str]


def read_table(data: bytes, name: str, usual_header: Sequence[str] = ()) -> Table:
    """`usual_header` names the columns of a file that has lost its own."""
    data = data if data.isascii() else data.decode("utf-8-sig", "replace").encode()
    with blaming(f"Cannot read {name} as a table", "Check that it is a CSV file.", *_NOT_CSV):
        separator, names, start = _split_at_header(data, name, usual_header)
        cells, bad = _clean_cells(data, start, separator, names) or _cells(
            data, start, separator, [pa.string()] * len(names)
        )
    notes = []
    # Editors and exports also leave the last line ending off, so a whole row there is kept.
    if start < len(data) and not data.endswith((b"\n", b"\r")):
        if bad and data.endswith(bad[-1]):
            bad.pop()
            notes.append(f"{name} ends in the middle of a row, which was skipped.")
        elif _last_cell_is_short(cells):
            notes.append(
                f"{name} has no final line ending, and its last cell is shorter than the others. "
                "It was read as it stands; if the file was cut off there, that value is wrong."
            )
    if bad := [
        line for line in bad if re.search(rb"\d", line) and not line.startswith((b"#", b'"#'))
    ]:
        notes.append(f"{name}: {len(bad)} line(s) with the wrong number of cells were skipped.")

    first = next(index for index, title in enumerate(names) if title)
    order = _repeated_headers(cells, names, first)
    restarts = np.array([row - index for index, (row, _) in enumerate(order)], int)
    if order:
        cells = _realigned(cells, names, order)
    titled = {}
    for title, column in zip(names, cells.columns, strict=True):
        if title in titled:
            raise InputError(f"{name} has two columns called {title!r}. Rename one of them.")
        if title:
            titled[title] = column
    labels = {
        title: [cell or "" for cell in pc.utf8_trim_whitespace(column).to_pylist()]
        for title, column in titled.items()
        if _LABEL.fullmatch(title)
    }
    columns, unread = as_numbers(titled, name, separator)
    return Table(list(titled), columns, labels, len(cells), data[:start], restarts, notes + unread)


def _split_at_header(data: bytes, name: str, usual: Sequence[str]) -> tuple[str, list[str], int]:
    """The header is the first row of words that a row with a number follows.

    Returns the separator, the names, and the place of the first byte below the header.
    """
    lines = data[:_HEAD_BYTES].splitlines(keepends=True)[: 20 * MAX_TITLE_ROWS]
    found = []
    for separator in SEPARATORS:
        if data.find(separator.encode(), 0, _HEAD_BYTES) < 0:
            continue
        reader = csv.reader(
            (line.decode(errors="ignore") for line in lines),
            delimiter=separator,
            skipinitialspace=True,
        )
        rows = [
            (reader.line_num, [cell.strip() for cell in row])
            for row in islice((row for row in reader if "".join(row).strip()), MAX_TITLE_ROWS)
        ]
        units = {end for end, row in rows if _is_units(row)}
        # A comment is no header, though numpy.savetxt writes its header as one.
        rows = [(end, row) for end, row in rows if not (row[0].startswith("#{") or end in units)]
        for (end, row), (_, following) in pairwise([*rows, (0, [])]):
            filled = [cell for cell in row if cell]
            if len(filled) < 2 or any(map(_OTHER_SEPARATOR.search, filled)):
                continue
            numeric = sum(map(looks_numeric, filled))
            if numeric == len(filled) == len(usual):
                titles = iter(usual)
                names = [next(titles) if cell else "" for cell in row]
                found.append((len(filled), separator, names, end - 1))
                break
            has_data = any(map(looks_numeric, following)) and len(following) >= len(row) - 1
            if 2 * numeric < len(filled) and (has_data or not following):
                found.append((len(filled), separator, row, end + (end + 1 in units)))
                break
    if not found:
        if usual and not any(re.match(rb"\s*-?\d", line) for line in lines):
            return ",", list(usual), len(data)
        raise InputError(
            f"{name} has no header row of two or more column names followed by numbers. "
            "Save it as 'CSV UTF-8', with the cells separated by commas, semicolons or tabs."
        )
    _, separator, names, start = max(found, key=lambda option: (option[0], -option[3]))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{name} is over the limit of {MAX_COLUMNS:,} columns.")
    names[0] = names[0].lstrip("# ")
    return separator, names, sum(map(len, lines[:start]))


def _is_units(row: list[str]) -> bool:
    """Such as "-, (s), [m]", between the header and the numbers."""
    return 2 * sum(map(bool, map(_UNIT.fullmatch, row))) >= len(row)


def _clean_cells(
    data: bytes, start: int, separator: str, names: list[str]
) -> tuple[pa.Table, list[bytes]] | None:
    """Plain numbers are parsed as they are read, which takes half the time. None if any is not."""
    first_row = _FIRST_LINE.match(data, start)
    if not (data.endswith(b"\n") and first_row and _PLAIN_NUMBERS.fullmatch(first_row[0])):
        return None
    try:
        types = [pa.string() if _LABEL.fullmatch(name) else pa.float64() for name in names]
        return _cells(data, start, separator, types)
    except pa.ArrowInvalid:
        return None


def _cells(
    data: bytes, start: int, separator: str, types: list[pa.DataType]
) -> tuple[pa.Table, list[bytes]]:
    """The cells from byte `start` on, and the lines that do not have one of each type."""
    names = [str(index) for index in range(len(types))]
    bad: list[bytes] = []

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        bad.append(row.text.encode())
        return "skip"

    if not _NOT_BLANK.search(data, start):
        return pa.table({name: pa.array([], pa.string()) for name in names}), bad
    quoted = data.find(b'"', start) >= 0
    # A block must hold a whole row. Small ones stay in the cache, and spread over the cores.
    block = 4 << 20 if quoted or len(types) > 1000 else 1 << 19
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)[start:]),
        pyarrow.csv.ReadOptions(
            column_names=names, block_size=block, use_threads=len(data) > block
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, invalid_row_handler=skip
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict(zip(names, types, strict=True)),
            strings_can_be_null=True,
            null_values=[""],
        ),
    )
    return cells, bad


def _last_cell_is_short(cells: pa.Table) -> bool:
    if len(cells) < 2:
        return False
    *earlier, last = (len(cell or "") for cell in cells.columns[-1][-30:].to_pylist())
    return len(earlier) >= 5 and last < min(earlier)


def _repeated_headers(cells: pa.Table, names: list[str], first: int) -> list[tuple[int, list[str]]]:
    if cells.column(first).type != pa.string():
        return []
    is_title = pc.is_in(cells.column(first), pa.array([name for name in names if name]))
    rows = [
        (row, [(column[row].as_py() or "").strip() for column in cells.columns])
        for row in (pc.indices_nonzero(is_title).to_pylist() if len(cells) else [])
    ]
    return [(row, titles) for row, titles in rows if sorted(titles) == sorted(names)]


def _realigned(cells: pa.Table, names: list[str], headers: list[tuple[int, list[str]]]) -> pa.Table:
    """A restarted logger may order its columns differently."""
    blocks = []
    for (row, titles), (end, _) in pairwise([(-1, names), *headers, (len(cells), names)]):
        block = cells.slice(row + 1, end - row - 1)
        blocks.append(
            block.select([titles.index(n) for n in names]).rename_columns(cells.column_names)
        )
    return pa.concat_tables(blocks)
