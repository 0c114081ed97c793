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


def page_json(data: Any) -> str:
    """Safe inside a <script>. Arrays travel as compressed typed arrays, which keep their NaNs."""
    text = json.dumps(_plain(data, _typed_array), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def plain_json(data: Any) -> str:
    """Strict JSON: arrays are lists, and NaN and infinity are null."""
    return json.dumps(_plain(data, _nested_lists), allow_nan=False)


def _plain(data: Any, convert: Callable[[Array], Any]) -> Any:
    # The same keys and sentences come many times.
    secrets, places = cache(without_secrets), cache(without_places)

    def plain(value: Any, guard: Callable[[str], str]) -> Any:
        if isinstance(value, str):
            return guard(value)
        if isinstance(value, np.ndarray):
            return convert(value)
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.compare]
            value = {name: getattr(value, name) for name in names}
        if isinstance(value, Mapping):
            return {
                secrets(str(key)): plain(part, places if key in _MAY_NAME_PLACES else guard)
                for key, part in value.items()
            }
        if isinstance(value, list | tuple):
            return [plain(part, guard) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return plain(data, secrets)


def _typed_array(array: Array) -> dict[str, Any]:
    # JavaScript has no plain 64-bit integers, but its doubles hold any step count exactly.
    kind = array.dtype.name if array.dtype.name in ("uint8", "int32", "float32") else "float64"
    packed = zlib.compress(array.astype(np.dtype(kind).newbyteorder("<")).tobytes(), 3)
    return {"$array": base64.b64encode(packed).decode(), "kind": kind, "shape": array.shape}


def _nested_lists(array: Array) -> Any:
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return array.tolist()
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
