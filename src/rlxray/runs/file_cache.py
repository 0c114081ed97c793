"""Reading files that may still be growing, without reading any part twice."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_ANCHOR_BYTES = 64


@dataclass
class Tail:
    """What has been read of a file that only ever grows."""

    offset: int = 0
    """Where its last whole record ends."""
    left_over: int = 0
    """Bytes after that."""
    pieces: list[Any] = field(default_factory=list)
    header: bytes = b""
    anchor: bytes = b""


class FileCache:
    """Keeps what was parsed of each file, for as long as the file stays the same."""

    def __init__(self) -> None:
        self._whole: dict[Path, tuple[tuple[int, int], Any]] = {}
        self._tails: dict[Path, Tail] = {}

    def whole(self, path: Path, parse: Callable[[bytes], T]) -> T:
        status = path.stat()
        mark = status.st_size, status.st_mtime_ns
        if path not in self._whole or self._whole[path][0] != mark:
            self._whole[path] = mark, parse(path.read_bytes())
        return self._whole[path][1]

    def tail(self, path: Path, parse: Callable[[Tail, bytes], int]) -> Tail:
        """`parse` adds the new whole records to the tail, and says how many bytes they took."""
        tail = self._tails.setdefault(path, Tail())
        with path.open("rb") as file:
            file.seek(tail.offset - len(tail.anchor))
            if file.read(len(tail.anchor)) != tail.anchor:
                # Another file has taken its name.
                tail = self._tails[path] = Tail()
                file.seek(0)
            data = file.read()
        used = parse(tail, data) if data else 0
        tail.anchor = (tail.anchor + data[max(0, used - _ANCHOR_BYTES) : used])[-_ANCHOR_BYTES:]
        tail.offset, tail.left_over = tail.offset + used, len(data) - used
        return tail

    def forget(self, path: Path) -> None:
        self._tails.pop(path, None)
