"""Weights that torch saved before version 1.6. Today's torch opens those only by running them.

The file is five pickles, of which the fourth is the state dict and the fifth names its storages.
Each storage follows, as a count and the numbers.
"""

import io
from typing import Any

import torch
from torch import Tensor

from rlxray.loaders.sb3.pickles import PickledCall, read_pickle

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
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


def read_legacy_weights(data: bytes) -> dict[str, Tensor]:
    """Anything but a state dict of plain tensors raises an error."""
    stream = io.BytesIO(data)
    magic, _, machine, state, keys = (read_pickle(stream) for _ in range(5))
    if magic != MAGIC_NUMBER or not machine["little_endian"]:
        raise ValueError("this is not a file of torch's")
    if isinstance(state, PickledCall):
        # Python 2 gave an OrderedDict its items as an argument.
        state = state.items or {_text(name): call for name, call in state.arguments[0]}
    layouts = {name: _layout(call) for name, call in state.items()}
    dtypes = {_text(source[2]): DTYPES[source[1].name] for source, *_ in layouts.values()}

    storages = {}
    for key in map(_text, keys):
        size = int.from_bytes(stream.read(8), "little") * dtypes[key].itemsize
        if size > len(data) - stream.tell():
            raise ValueError("the file is cut short")
        numbers = bytearray(stream.read(size))
        storages[key] = torch.frombuffer(numbers, dtype=dtypes[key]) if size else torch.empty(0)
    return {
        name: storages[source[2]].as_strided(shape, strides, offset)
        for name, (source, offset, shape, strides) in layouts.items()
    }


def _layout(call: PickledCall) -> tuple[Any, ...]:
    """The description of a tensor's storage, and its offset, shape and strides there."""
    if call.kind == "_rebuild_parameter":
        call = call.arguments[0]
    if call.kind not in ("_rebuild_tensor", "_rebuild_tensor_v2"):
        raise ValueError("the file holds more than tensors")
    storage, offset, shape, strides = call.arguments[:4]
    view = storage.arguments[5]
    return storage.arguments, offset + (view[1] if view else 0), shape, strides


def _text(key: object) -> str:
    """Only text is surely cheap to hash."""
    if not isinstance(key, str):
        raise ValueError("a name is not text")
    return key
