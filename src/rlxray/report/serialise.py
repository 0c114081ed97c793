"""Data on its way to the page or to `--json`."""

import base64
import dataclasses
import json
import math
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from rlxray._internal.privacy import without_places, without_secrets
from rlxray._internal.trees import Array

_MAY_NAME_PLACES = ("notes", "error")


@dataclasses.dataclass(frozen=True)
class Packed:
    """Its arrays travel in one compressed block, which the page opens when it needs them."""

    value: Any


def page_json(data: Any) -> str:
    """Safe inside a <script>. Arrays must lie within a `Packed`, and keep their NaNs."""
    text = json.dumps(_plain(data, None), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def plain_json(data: Any) -> str:
    """Strict JSON: arrays are lists, and NaN and infinity are null."""
    return json.dumps(_plain(data, _nested_lists), allow_nan=False)


def _plain(data: Any, convert: Callable[[Array], Any] | None) -> Any:
    # The same keys and sentences come many times.
    secrets, places = cache(without_secrets), cache(without_places)

    def plain(value: Any, guard: Callable[[str], str], convert: Any) -> Any:
        if isinstance(value, str):
            return guard(value)
        if isinstance(value, np.ndarray):
            return convert(value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        if isinstance(value, Packed):
            block = _ArrayBlock()
            return {"value": plain(value.value, guard, block.add), "arrays": block.text()}
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.compare]
            value = {name: getattr(value, name) for name in names}
        if isinstance(value, Mapping):
            return {
                secrets(str(key)): plain(
                    part, places if key in _MAY_NAME_PLACES else guard, convert
                )
                for key, part in value.items()
            }
        if isinstance(value, list | tuple):
            return [plain(part, guard, convert) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return plain(data, secrets, convert)


class _ArrayBlock:
    """Equal arrays, such as the steps of many tags, are stored once."""

    def __init__(self) -> None:
        self._offsets: dict[bytes, int] = {}
        self._size = 0

    def add(self, array: Array) -> dict[str, Any]:
        # JavaScript has no plain 64-bit integers, but its doubles hold any step count exactly.
        kind = array.dtype.name if array.dtype.name in ("uint8", "int32", "float32") else "float64"
        data = array.astype(np.dtype(kind).newbyteorder("<")).tobytes()
        data += bytes(-len(data) % 8)
        if data not in self._offsets:
            self._offsets[data] = self._size
            self._size += len(data)
        return {"$array": [kind, self._offsets[data], *array.shape]}

    def text(self) -> str:
        return base64.b64encode(zlib.compress(b"".join(self._offsets), 3)).decode()


def _nested_lists(array: Array) -> Any:
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
