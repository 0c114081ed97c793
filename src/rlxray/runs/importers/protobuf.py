"""Where the scalars lie in one TensorBoard event. The field numbers are from its event.proto."""

import json
import struct
from collections.abc import Iterator
from typing import NamedTuple

MALFORMED = (struct.error, IndexError, KeyError)
HPARAMS = "_hparams_/session_start_info"
BFLOAT = "<B2"
HALF_FLOATS = ("<f2", BFLOAT)
_TENSOR_TYPES = {
    **{1: "<f4", 2: "<f8", 19: "<f2", 14: BFLOAT, 10: "<u1"},
    **{6: "<i1", 5: "<i2", 3: "<i4", 9: "<i8", 4: "<u1", 17: "<u2", 22: "<u4", 23: "<u8"},
}
_BYTES_FIELDS, _VARINT_FIELDS = (4, 5, 6), (7, 10, 11, 13, 16, 17)


class Outline(NamedTuple):
    """Spans are (first byte, one past the last)."""

    time: tuple[int, int]
    step: tuple[int, int]
    values: tuple[tuple[str, int, str], ...]
    """Tag, first byte, and a NumPy type, which has "varint " before it if it is stored so."""
    texts: tuple[tuple[str, str], ...]
    tags: tuple[str, ...]
    """Of every summary, whatever it holds."""
    unread: tuple[str, ...]


def outline_of(event: bytes) -> Outline:
    time = step = (0, 0)
    values, texts, tags, unread = [], [], [], []
    for number, start, end in fields_of(event, 0, len(event)):
        if number == 1:
            time = start, end
        elif number == 2:
            step = start, end
        elif number == 5:
            for _, *value in fields_of(event, start, end):
                parts = {n: span for n, *span in fields_of(event, *value)}
                tags.append(tag := event[slice(*parts.get(1, (0, 0)))].decode(errors="replace"))
                if tag == HPARAMS:
                    texts.append((tag, json.dumps(dict(_hparams(event, *parts[9])))))
                elif 2 in parts:
                    values.append((tag, parts[2][0], "<f4"))
                elif 8 in parts:
                    tensor = {n: span for n, *span in fields_of(event, *parts[8])}
                    if 8 in tensor:
                        texts.append((tag, event[slice(*tensor[8])].decode(errors="replace")))
                    elif found := _scalar_in(event, tensor):
                        values.append((tag, *found))
                    elif b"\x07scalars" in event[slice(*parts.get(9, (0, 0)))]:
                        unread.append(tag)
    return Outline(time, step, tuple(values), tuple(texts), tuple(tags), tuple(unread))


def varint_at(data: bytes, place: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for shift in range(0, 70, 7):
        byte, place = data[place], place + 1
        number |= (byte & 127) << shift
        if byte < 128:
            return (number if number < 1 << 63 else number - (1 << 64)), place
    raise struct.error("a number is too long")


def _hparams(event: bytes, start: int, end: int) -> Iterator[tuple[str, float | str | bool]]:
    """From a summary's metadata, by way of its plugin's data and that one's content."""
    for wanted in (1, 2, 3):
        start, end = {n: span for n, *span in fields_of(event, start, end)}[wanted]
    for number, first, last in fields_of(event, start, end):
        entry = {n: span for n, *span in fields_of(event, first, last)} if number == 1 else {}
        for kind, low, high in fields_of(event, *entry.get(2, (0, 0))):
            name, stored = event[slice(*entry[1])].decode(errors="replace"), event[low:high]
            if kind == 2:
                yield name, struct.unpack("<d", stored)[0]
            elif kind in (3, 4):
                yield name, stored.decode(errors="replace") if kind == 3 else any(stored)


def _scalar_in(event: bytes, tensor: dict[int, list[int]]) -> tuple[int, str] | None:
    """TensorFlow 2 writes a scalar as a tensor of one element, packed or in a typed field."""
    kind = _TENSOR_TYPES.get(varint_at(event, tensor[1][0])[0]) if 1 in tensor else None
    for field in _BYTES_FIELDS:
        if kind and field in tensor and tensor[field][1] - tensor[field][0] == int(kind[2]):
            return tensor[field][0], kind
    for field in _VARINT_FIELDS:
        if kind and field in tensor and varint_at(event, tensor[field][0])[1] == tensor[field][1]:
            return tensor[field][0], f"varint {kind}"
    return None


def fields_of(data: bytes, place: int, end: int) -> Iterator[tuple[int, int, int]]:
    while place < end:
        key, start = varint_at(data, place)
        if key & 7 == 2:
            size, start = varint_at(data, start)
            place = start + max(size, 0)
        else:
            place = varint_at(data, start)[1] if key & 7 == 0 else start + {1: 8, 5: 4}[key & 7]
        if place > end:
            raise struct.error("a field runs past its message")
        yield key >> 3, start, place
