"""People send reports to others, so settings lose their paths, addresses and secrets."""

import re
from collections.abc import Mapping
from typing import Any

_SECRET = re.compile(r"(?i)token|secret|password|api.?key|credential|entity|host|user(name)?$|_ip$")
_ADDRESS = re.compile(r"\b\w+://[^\s'\"]+")
_FOLDERS = re.compile(r"(?:(?<![\w./-])~?/|\b[A-Za-z]:[\\/])(?:[^\\/'\",]+[\\/]+)+")


def without_places(text: str) -> str:
    return _FOLDERS.sub("…/", _ADDRESS.sub("(address)", text))


def shareable(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: "(hidden)"
        if _SECRET.search(key) and isinstance(value, str)
        else without_places(str(value))[:300]
        for key, value in settings.items()
    }
