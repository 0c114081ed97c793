"""Writing a file so that it is either whole or untouched."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from rlxray.errors import InputError

PathLike = str | os.PathLike[str]
PAGE_SUFFIXES = (".html", ".htm")
FILM_SUFFIXES = (".mp4", ".gif")


def check_target(path: PathLike, suffixes: Collection[str]) -> Path:
    """Fail now, before long work, if `path` has the wrong ending or cannot be written."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the file to write first, not {type(path).__name__}.")
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    if target.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {target}: its name must end in {' or '.join(suffixes)}.")
    with _draft_beside(target):
        return target


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a draft to fill, which takes the place of `target` only if the block succeeds."""
    with _draft_beside(target) as draft:
        yield draft
        draft.replace(target.resolve())


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    draft = target.resolve().with_name(f".rlxray-{secrets.token_hex(6)}.part")
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Choose a folder that exists, has room and that you may write to."
        ) from error
