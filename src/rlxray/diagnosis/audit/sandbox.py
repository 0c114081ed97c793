"""Running the `Player` where a hang or a crash of the environment cannot take the audit with it.

That is a forked process. Where forking is unsafe, as in a notebook, it is a thread.
"""

import ctypes
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np

from rlxray._internal.process import can_fork
from rlxray.diagnosis.audit.player import Interrupted, Player
from rlxray.diagnosis.audit.trial import Breakdown
from rlxray.envs.make import MakeEnv

GRACE_SECONDS = 1.0


class Lost(Exception):
    """The environment does not answer any more."""

    def __init__(self, breakdown: Breakdown) -> None:
        self.breakdown = breakdown


class Sandbox:
    def __init__(self, make_env: MakeEnv) -> None:
        self._pulse = multiprocessing.RawValue(ctypes.c_int64)
        self._pipe, theirs = multiprocessing.Pipe()
        self._generators = random.getstate(), np.random.get_state()
        self._busy = False
        torch = sys.modules.get("torch")
        self._forked = can_fork() and not (torch and torch.cuda.is_initialized())
        kind: Any = (
            multiprocessing.get_context("fork").Process if self._forked else threading.Thread
        )
        arguments = Player(make_env, self._pulse), theirs, self._pipe if self._forked else None
        # A daemon process could not start a simulator's own processes.
        self._worker = kind(target=_serve, args=arguments, daemon=not self._forked)
        self._worker.start()
        if self._forked:
            theirs.close()

    def call[T](self, method: Callable[..., T], *arguments: Any, patience: float) -> T:
        """Call a method of the `Player`. It is interrupted if it takes no step for that long."""
        self._pipe.send((method, arguments))
        self._busy, pulse, since = True, -1, 0.0
        while not self._pipe.poll(min(0.1, patience)):
            if pulse != self._pulse.value:
                pulse, since = self._pulse.value, time.monotonic()
            elif time.monotonic() - since > patience:
                self._interrupt()
                if not self._pipe.poll(GRACE_SECONDS):
                    raise Lost(Breakdown("hangs", "hung"))
        try:
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._worker.join(GRACE_SECONDS)
            code = getattr(self._worker, "exitcode", None) or 0
            why = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise Lost(Breakdown("raises", f"ended its process ({why})")) from None
        self._busy = False
        if isinstance(answer, Interrupted):
            raise Lost(Breakdown("hangs", "hung"))
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._busy and self._worker.is_alive():
            self._interrupt()
        self._pipe.close()
        self._worker.join(GRACE_SECONDS)
        if self._forked:
            self._worker.kill()
            self._worker.join()
        random.setstate(self._generators[0])
        np.random.set_state(self._generators[1])

    def _interrupt(self) -> None:
        if self._forked:
            os.kill(self._worker.pid, signal.SIGUSR1)
        else:
            thread = ctypes.c_ulong(self._worker.ident)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Interrupted))


def _serve(player: Player, pipe: Any, callers_end: Any) -> None:
    if callers_end is not None:
        callers_end.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGUSR1, _raise_interrupted)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)  # Its pool of threads did not survive the fork.
    with pipe, suppress(EOFError, OSError, Interrupted), np.errstate(all="ignore"):
        while True:
            method, arguments = pipe.recv()
            try:
                answer = method(player, *arguments)
            except BaseException as error:
                answer = error
            pipe.send(answer)
    player.close()


def _raise_interrupted(*_: object) -> None:
    raise Interrupted
