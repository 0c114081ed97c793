"""A JSON document that may have been cut off while it was written."""

import json
import re
from typing import Any

from rlxray._internal.errors import InputError

_TOKENS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]')
_CLOSERS = {"[": "]", "{": "}"}


def read_json(name: str, data: bytes) -> tuple[Any, list[str]]:
    """What comes before any damage, and a note if there was some."""
    text = data.decode("utf-8-sig", "replace")
    try:
        try:
            return json.loads(text), []
        except json.JSONDecodeError as error:
            note = f"{name} is cut off or damaged at line {error.lineno:,}. The rest was skipped."
            return json.loads(_closed(text[: error.pos])), [note]
    except (ValueError, RecursionError):
        raise InputError(f"{name} is not JSON, or is nested too deeply.") from None


def _closed(text: str) -> str:
    """Up to the last comma, since the number after it may have lost digits."""
    opened, end, closers = "", 0, ""
    for token in _TOKENS.finditer(text):
        if token[0] in _CLOSERS:
            opened = _CLOSERS[token[0]] + opened
        elif token[0] in "]}":
            opened = opened[1:]
        elif token[0] == ",":
            end, closers = token.start(), opened
    return text[:end] + closers
