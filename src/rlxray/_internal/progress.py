"""How long work tells its caller where it is. Only the caller prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the units done, and the units in all."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
