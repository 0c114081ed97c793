"""The one error that means "the input is wrong", and helpers that raise it."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

_NO_MEMORY = re.compile(r"(?i)out of memory|can('t|not) allocate memory|ALLOC_FAILED|bad_alloc")


class InputError(ValueError):
    """An argument, file or network cannot be used. The message gives the cause and the remedy.

    Examples:
        >>> try:
        ...     rlxray.open_run("nowhere")
        ... except rlxray.InputError as error:
        ...     print(error)
        There is no file or folder nowhere. Check the path.
    """


class OutOfMemory(InputError, MemoryError):
    """The work is too large for this machine. Nothing need be wrong with the input itself."""


@contextmanager
def blaming(
    what: str, remedy: str, *kinds: type[Exception], raises: type[InputError] = InputError
) -> Iterator[None]:
    """Report a failure in the user's code or file as bad input, keeping it as the cause.

    Around code of ours, name the `kinds` of error that bad input causes, so that a bug stays one.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise_if_out_of_memory(error)
        if not isinstance(error, kinds or Exception):
            raise
        raise raises(f"{what} ({_cause(error)}). {remedy}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """Python, torch and the system each have an error of their own for it."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError | OSError) and bool(_NO_MEMORY.search(str(error)))
    )


def raise_if_out_of_memory(error: BaseException) -> None:
    if isinstance(error, OutOfMemory):
        raise error
    if is_out_of_memory(error):
        raise OutOfMemory(
            f"Ran out of memory ({_cause(error)}). Free some, ask for fewer frames or episodes at "
            "a time, or use another --device."
        ) from error


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".rstrip(".: \n")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence with the closest known name, and a leading space; empty if none is close."""
    closest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {closest[0]!r}?" if closest else ""


def require_positive(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not number > 0:
            raise InputError(f"{name} must be above zero, but it is {number}.")


def require_choice(what: str, name: object, choices: Collection[str]) -> None:
    if name not in tuple(choices):
        raise InputError(
            f"There is no {what} {name!r}.{did_you_mean(str(name), choices)} "
            f"Choose from: {', '.join(choices)}."
        )


def require_extra(extra: str, purpose: str, module: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f'{purpose} needs {module}. Install the extra: pip install ".[{extra}]" in a clone.'
        )


class NotApplicable(InputError):
    """An `InputError` which says that an analysis does not suit this agent.

    `explain_agent` notes the reason and goes on. An `AttributionMethod` raises it to be left out.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
        >>> try:
        ...     rlxray.memory_saliency(agent, np.eye(4))
        ... except rlxray.NotApplicable as reason:
        ...     print(reason)
        This agent carries no memory from step to step.
    """


class NetworkError(InputError):
    """The user's network raised an error, which is this one's `__cause__`."""


class RecordingWarning(UserWarning):
    """A warning that recording has stopped, wholly or in part. Training goes on.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     rlxray.Recorder("run").close()  # It never watched an environment.
        >>> caught[0].category.__name__
        'RecordingWarning'
    """


class SlowPathWarning(UserWarning):
    """A warning that a fast path failed where it should have worked.

    A slower path took over, so only time is lost: the result is the same.

    Examples:
        >>> import warnings
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
        >>> with warnings.catch_warnings(action="error", category=rlxray.SlowPathWarning):
        ...     maps = rlxray.saliency_maps(agent, np.eye(4))  # A fallback would now raise.
        >>> maps.actor.shape
        (4, 4)
    """
