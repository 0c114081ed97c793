"""Keeping every fault of ours away from the user's training."""

import atexit
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from rlxray._internal.errors import InputError, RecordingWarning
from rlxray._internal.files import PathLike
from rlxray._internal.privacy import without_secrets
from rlxray.recording.run_recording import RunRecording
from rlxray.runs.writer import recording_now

FLUSH_SECONDS = 3.0


def crash_text(error: BaseException) -> str:
    """The error's kind, and the first line of its message."""
    return without_secrets("".join(traceback.format_exception_only(error)).splitlines()[0])[:300]


def _capturing() -> bool:
    """Reading a number while a CUDA graph is captured would end the training."""
    return torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()


class FaultGuard:
    """Owns a session, its hooks and its flushing thread. After a fault it warns once, and idles."""

    def __init__(self, folder: PathLike, first_step: int, settings: Mapping[str, Any]) -> None:
        self.session: RunRecording | None = None
        self._warned, self._process = False, os.getpid()
        self._stop = threading.Event()
        self._hooks: list[Any] = []
        try:
            if not isinstance(folder, str | os.PathLike):
                raise InputError(
                    f"The first argument is the run's folder, not {type(folder).__name__}."
                )
            self.session = RunRecording(Path(folder).expanduser().absolute(), first_step, settings)
        except Exception as error:
            self.fail(error)
        self.open()

    def open(self) -> None:
        """Also after `pause`."""
        if self.session is None or self._hooks:
            return
        # Global hooks find every optimiser of the network, and leave the optimisers as they are.
        self._hooks = [
            register_optimizer_step_pre_hook(self._before_update),
            register_optimizer_step_post_hook(self._after_update),
        ]
        recording_now.add(self)
        atexit.register(self._at_exit)
        stop = self._stop = threading.Event()
        threading.Thread(
            target=self._keep_flushing, args=[stop], name="rlxray", daemon=True
        ).start()

    def run(self, action: Callable[..., Any], *arguments: Any, on_network: bool = False) -> None:
        """Calls `action(session, *arguments)`."""
        if self.session is not None:
            try:
                action(self.session, *arguments)
            except Exception as error:
                self.fail(error, on_network)

    def flush(self) -> None:
        if os.getpid() == self._process:
            self.run(RunRecording.flush)

    def close(self, crash: str | None = None) -> None:
        self.pause(crash)
        self._detach()

    def pause(self, crash: str | None = None) -> None:
        """Seals the files and lets go of the process, but keeps the session."""
        if not self._hooks:
            return
        self.run(RunRecording.close, crash)
        # If the network failed just now, this seals the rest.
        self.run(lambda session: session.writer.close())
        self._stop.set()
        recording_now.discard(self)
        # Only here: a fault may arise inside an update, while torch is going through its hooks.
        while self._hooks:
            self._hooks.pop().remove()
        atexit.unregister(self._at_exit)

    def fail(self, error: Exception, on_network: bool = False) -> None:
        """A fault while there is a network drops only the network; any other ends the recording."""
        session = self.session
        disk = isinstance(error, OSError) or isinstance(error.__cause__, OSError)
        network = session and (session.network or on_network) and not disk
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        message = (
            f"rlxray stopped recording {'the network' if network else 'this run'}; "
            f"training goes on. {cause}"
        )
        if session and network:
            if session.network:
                session.network.release()
            session.network = None
        else:
            self._detach()
        if session and not disk:
            with suppress(Exception), session.lock:
                session.writer.add_event(session.step, "note", message)
                (session.writer.flush if network else session.writer.close)()
        self.warn(message)

    def warn(self, message: str) -> None:
        if not self._warned:
            self._warned = True
            # Even where warnings are set to be errors.
            with suppress(RecordingWarning):
                warnings.warn(message, RecordingWarning, stacklevel=2)

    def _detach(self) -> None:
        if self.session and self.session.network:
            self.session.network.release()
        self.session = None
        self._stop.set()
        recording_now.discard(self)

    def _before_update(self, optimiser: torch.optim.Optimizer, *_: Any) -> None:
        if self.session and self.session.awaits_update and not _capturing():
            self.run(RunRecording.before_update, optimiser)

    def _after_update(self, *_: Any) -> None:
        network = self.session and self.session.network
        if network and not (network.broken or _capturing()) and network.alarm.rings():
            self.run(RunRecording.alarm)

    def _keep_flushing(self, stop: threading.Event) -> None:
        while not stop.wait(FLUSH_SECONDS):
            self.flush()

    def _at_exit(self) -> None:
        if os.getpid() == self._process:
            error = getattr(sys, "last_value", None)
            self.close(crash_text(error) if error else None)
