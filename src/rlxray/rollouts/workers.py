"""Sharing work among forked processes, which inherit an agent that could not be pickled.

Threads gain nothing, since simulators hold the GIL, and a new process takes seconds to import
torch. benchmarks/workers.py measures both.
"""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import cv2
import torch

from rlxray._internal.errors import InputError

T = TypeVar("T")
Work = Callable[[int, Callable[[], None]], T]
"""Called with its share's number, and a function to call after each unit of work."""


def run_shares[T](work: Work[T], processes: int, advance: Callable[[int], None]) -> list[T]:
    """The result of each share. `advance` hears of the units done in all."""
    units = count(1)
    if processes == 1:
        return [work(0, lambda: advance(next(units)))]
    with forked(work, processes) as results:
        return results(lambda: advance(next(units)))


@contextmanager
def forked[T](work: Work[T], processes: int) -> Iterator[Callable[[Callable[[], None]], list[T]]]:
    """Starts the shares, and gives a function that waits for their results."""
    context = multiprocessing.get_context("fork")
    pipes: dict[Any, int] = {}
    children = []

    def gather(count_one: Callable[[], None]) -> list[T]:
        results: dict[int, T] = {}
        while len(results) < processes:
            for pipe in wait([pipe for pipe, share in pipes.items() if share not in results]):
                message = _receive(pipe)
                if message is None:
                    count_one()
                else:
                    results[pipes[pipe]] = message
        return [results[share] for share in range(processes)]

    try:
        for share in range(processes):
            reader, writer = context.Pipe(duplex=False)
            children.append(context.Process(target=_child, args=(work, share, writer), daemon=True))
            children[-1].start()
            writer.close()
            pipes[reader] = share
        yield gather
    finally:
        for child in children:
            child.kill()
            child.join()
        for pipe in pipes:
            pipe.close()


def _receive(pipe: Any) -> Any:
    try:
        message = pipe.recv()
    except EOFError:
        raise InputError(
            "The environment crashed its process. Try again with parallel=1."
        ) from None
    if isinstance(message, Exception):
        raise message
    return message


def _child(work: Work[Any], share: int, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    try:
        pipe.send(work(share, lambda: pipe.send(None)))
    except Exception as error:
        pipe.send(error)
