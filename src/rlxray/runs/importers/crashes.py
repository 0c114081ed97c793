"""The error that ended a training, from what it printed."""

import re

LONGEST_MESSAGE = 300
_ERROR = re.compile(r"^([\w.]*(?:Error|Exception|Interrupt)\b.*?)\s*$", re.MULTILINE)


def crash_in(output: str) -> str | None:
    """The error of the last Python traceback."""
    _, found, rest = output.rpartition("Traceback (most recent call last)")
    error = _ERROR.search(rest) if found else None
    return error[1][:LONGEST_MESSAGE] if error else None
