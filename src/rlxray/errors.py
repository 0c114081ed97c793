"""The one error that means "the input is wrong", and helpers that raise it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""


@contextmanager
def blaming(what: str, remedy: str) -> Iterator[None]:
    """Report a failure in the user's code or file as bad input, keeping it as the cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".rstrip(".: \n")
        raise InputError(f"{what} ({cause}). {remedy}") from error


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
    """A method does not suit this agent. A report says why, and goes on."""


class RecordingWarning(UserWarning):
    """Recording stopped, wholly or in part. Training goes on."""
