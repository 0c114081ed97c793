"""The tensors in a file that `torch.save` wrote, read without running any of it.

torch's own safe loader refuses the oldest layout, and any checkpoint that holds a NumPy number or
a settings object beside its weights, as those of rl_games do.
"""

import io
import re
from collections.abc import Callable, Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from rlxray._internal.archives import open_archive, read_member
from rlxray._internal.errors import InputError, blaming
from rlxray.loaders.pickles import MAX_DEPTH, MAX_OPERATIONS, PickledCall, read_pickle

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
LEGACY_START = b"\x8a\x0a" + MAGIC_NUMBER.to_bytes(10, "little")
MAX_NUMBERS = 1 << 30
DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}
WRAP_IT = "Load it in a function that returns rlxray.wrap(...), and pass that as file.py:function."

Layout = tuple[str, torch.dtype, int, tuple[int, ...], tuple[int, ...]]
"""A tensor's storage and type, and its offset, shape and strides there."""


def is_torch_file(head: bytes) -> bool:
    if not head.startswith(b"PK"):
        return LEGACY_START in head[:32]
    first_member = head[30 : 30 + int.from_bytes(head[26:28], "little")]
    return bool(re.search(rb"/(data\.pkl|data/\d+)$|/code/", first_member))


def read_tensors_in(source: Path | IO[bytes], name: str) -> dict[str, Tensor]:
    """Each under its path through the file's dicts, as in "model/actor.0.weight"."""
    remedy = "None of it was run. Get the file again from a source that you trust."
    with blaming(f"{name} is damaged, or holds more than weights", remedy):
        file = source.open("rb") if isinstance(source, Path) else source
        with file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            return _from_zip(file, name) if zipped else _from_legacy(file, name)


def _from_zip(file: IO[bytes], name: str) -> dict[str, Tensor]:
    with open_archive(file, name) as archive:
        members = archive.namelist()
        folder = members[0].partition("/")[0]
        if f"{folder}/constants.pkl" in members:
            raise InputError(
                f"{name} is a TorchScript module, which holds code, so rlxray does not open it. "
                "Open its checkpoint or its ONNX export. Or, if you trust it, return rlxray.wrap "
                "of torch.jit.load(path) from a function, and pass that as file.py:function."
            )
        layouts = _layouts(read_pickle(read_member(archive, f"{folder}/data.pkl")), name)
        return _tensors(layouts, lambda key: read_member(archive, f"{folder}/data/{key}"))


def _from_legacy(file: IO[bytes], name: str) -> dict[str, Tensor]:
    """Five pickles, of which the fourth is the state. The fifth names the storages that follow."""
    stream = io.BytesIO(file.read())
    magic, _, machine, state, keys = (read_pickle(stream) for _ in range(5))
    if magic != MAGIC_NUMBER or not machine["little_endian"]:
        raise ValueError("this is not a file of torch's")
    layouts = _layouts(state, name)
    dtypes = {key: dtype for key, dtype, *_ in layouts.values()}
    storages = {}
    for key in map(_text, keys):
        # An optimiser's storages are never looked at, and hold single floats.
        size = int.from_bytes(stream.read(8), "little") * dtypes.get(key, torch.float32).itemsize
        if size > len(stream.getbuffer()) - stream.tell():
            raise ValueError("the file is cut short")
        storages[key] = stream.read(size)
    return _tensors(layouts, storages.__getitem__)


def _tensors(layouts: dict[str, Layout], read: Callable[[str], bytes]) -> dict[str, Tensor]:
    if sum(prod(map(int, shape)) for *_, shape, _ in layouts.values()) > MAX_NUMBERS:
        raise InputError(f"The weights are over the limit of {MAX_NUMBERS:,} numbers.")

    @cache
    def storage(key: str, dtype: torch.dtype) -> Tensor:
        numbers = bytearray(read(key))
        return torch.frombuffer(numbers, dtype=dtype) if numbers else torch.empty(0, dtype=dtype)

    return {
        path: storage(key, dtype).as_strided(shape, strides, offset)
        for path, (key, dtype, offset, shape, strides) in layouts.items()
    }


def _layouts(state: Any, name: str) -> dict[str, Layout]:
    if isinstance(state, PickledCall) and state.kind != "OrderedDict":
        raise InputError(f"{name} holds a whole {state.kind}, not only weights. {WRAP_IT}")
    budget = iter(range(MAX_OPERATIONS))

    def walk(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Layout]]:
        if len(path) > MAX_DEPTH or next(budget, None) is None:
            raise ValueError("its dicts are nested in each other")
        kind = value.kind if isinstance(value, PickledCall) else None
        if kind == "_rebuild_parameter":
            yield from walk(value.arguments[0], path)
        elif kind in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            storage, offset, shape, strides = value.arguments[:4]
            _, stored, key, _, _, *view = storage.arguments
            offset += view[0][1] if view and view[0] else 0
            yield "/".join(path), (_text(key), DTYPES[stored.name], offset, shape, strides)
        elif kind == "OrderedDict" or isinstance(value, dict):
            items = value if kind is None else value.items
            # Python 2 gave an OrderedDict its items as an argument.
            for key, part in value.arguments[0] if kind and value.arguments else items.items():
                yield from walk(part, (*path, _text(key)))

    return dict(walk(state, ()))


def _text(key: object) -> str:
    """Only text is surely cheap to hash."""
    if not isinstance(key, str):
        raise ValueError("a name is not text")
    return key
