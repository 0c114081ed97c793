"""From columns of text to columns of numbers, in whichever notation a file uses."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array

_NUMERIC = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?%?|nan|inf|infinity)$")
_DECORATION = re.compile(r"[\s'’()−–]|-$")
_FLOAT = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_SPELLINGS = {
    r"[\s\x{a0}\x{202f}\x{feff}'’\"]": "",
    "[−–]": "-",
    r"^\((.*)\)$": r"-\1",
    r"^([\d.,]+)-$": r"-\1",
    "^true$": "1",
    "^false$": "0",
}
_MISSING = ("", "-", "na", "n/a", "#n/a", "null", "none")


class Column(NamedTuple):
    values: Array
    present: Array
    """False for an empty cell. A NaN that was logged is present."""


def looks_numeric(cell: str) -> bool:
    return bool(_NUMERIC.match(_DECORATION.sub("", cell.lower())))


def as_numbers(
    cells: dict[str, pa.ChunkedArray], file: str, separator: str
) -> tuple[dict[str, Column], list[str]]:
    """The columns that are mostly numbers, and notes on their other cells."""
    numbers: dict[str, pa.ChunkedArray] = {}
    awkward: dict[str, pa.ChunkedArray] = {}
    for name, column in cells.items():
        try:
            numbers[name] = column if column.type == pa.float64() else column.cast(pa.float64())
        except pa.ArrowInvalid:
            sample = set(column.drop_null()[:: max(1, len(column) // 200)].to_pylist())
            words = {"true", "false", *_MISSING[1:]}
            if any(looks_numeric(cell[:60]) or cell.strip().lower() in words for cell in sample):
                awkward[name] = _tidied(column)
    notes = []
    if awkward:
        texts = {name: cells[name].cast(pa.string()) for name in numbers} | awkward
        comma = _has_decimal_comma(texts, file, separator)
        # Beside decimal commas, 1.234 is a thousand and more, though it parsed above.
        for name in texts if comma else awkward:
            parsed, unread = _parsed(
                awkward[name] if name in awkward else _tidied(texts[name]), comma
            )
            if len(unread) <= len(parsed) - parsed.null_count:
                numbers[name] = parsed
                if unread:
                    notes.append(
                        f"{file}: {len(unread)} cell(s) of {name!r} are not numbers and were "
                        f"skipped, such as {unread[0][:40]!r}."
                    )
    columns = {name: _column(numbers[name]) for name in cells if name in numbers}
    return columns, notes


def _column(numbers: pa.ChunkedArray) -> Column:
    present = numbers.is_valid().to_numpy() if numbers.null_count else np.ones(len(numbers), bool)
    return Column(numbers.to_numpy(), present)


def _tidied(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_lower(column)
    for spelling, plain in _SPELLINGS.items():
        column = pc.replace_substring_regex(column, spelling, plain)
    return pc.if_else(pc.is_in(column, pa.array(_MISSING)), None, column)


def _has_decimal_comma(columns: dict[str, pa.ChunkedArray], file: str, separator: str) -> bool:
    def example(pattern: str) -> tuple[str, str] | None:
        for name, column in columns.items():
            if len(found := column.filter(pc.match_substring_regex(column, pattern))):
                return name, found[0].as_py()
        return None

    either = example(r"^[+-]?[\d.]*,\d[\d.,]*(e[+-]?\d+)?%?$")
    if either is None:
        return False
    # A mark is surely a decimal one unless it could be grouping thousands.
    surely = r"^[+-]?(0?{0}\d+|\d+{0}(\d{{1,2}}|\d{{4,}})|\d{{4,}}{0}\d+|"
    surely += r"\d+({1}\d{{3}})+{0}\d+)(e[+-]?\d+)?%?$"
    comma, point = example(surely.format(",", r"\.")), example(surely.format(r"\.", ","))
    if comma and point:
        raise InputError(
            f"{file} mixes decimal commas ({comma[1]} in {comma[0]!r}) with decimal points "
            f"({point[1]} in {point[0]!r}). Save it with one kind."
        )
    if not (comma or point or separator == "," or example(r"^[+-]?\d+(,\d{3}){2,}$")):
        raise InputError(
            f"In {file}, the comma of {either[1]} in {either[0]!r} could mark decimals or "
            "thousands. Save it with decimal points and no thousands separators."
        )
    return bool(comma)


def _parsed(column: pa.ChunkedArray, comma: bool) -> tuple[pa.ChunkedArray, list[str]]:
    plain = pc.replace_substring(column, "." if comma else ",", "")
    plain = pc.utf8_rtrim(pc.replace_substring(plain, ",", "."), "%")
    readable = pc.match_substring_regex(plain, _FLOAT)
    numbers = pc.if_else(readable, plain, None).cast(pa.float64())
    numbers = pc.if_else(pc.ends_with(column, "%"), pc.divide(numbers, 100.0), numbers)
    return numbers, column.filter(pc.invert(readable)).to_pylist()
