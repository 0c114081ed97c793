"""Doing a job a batch at a time, in as large batches as memory allows."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from rlxray._internal.errors import is_out_of_memory, raise_if_out_of_memory

T = TypeVar("T")


class Batches:
    """When memory runs out, the batch is halved and tried again, and stays that small."""

    def __init__(self, size: int) -> None:
        self.size = max(1, size)

    def map(self, work: Callable[[slice], T], count: int) -> Iterator[tuple[slice, T]]:
        """Each span of `count` rows with its result. `work` must be safe to repeat."""
        start = 0
        while start < count:
            span = slice(start, min(start + self.size, count))
            try:
                result = work(span)
            except Exception as error:
                if not (is_out_of_memory(error) and span.stop - start > 1):
                    raise_if_out_of_memory(error)
                    raise
                self.size = (span.stop - start) // 2
            else:
                yield span, result
                start = span.stop
