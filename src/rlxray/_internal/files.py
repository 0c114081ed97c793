"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rlxray._internal.errors import InputError

PathLike = str | os.PathLike[str]
PAGE_SUFFIXES = (".html", ".htm")
FILM_SUFFIXES = (".mp4", ".gif")
FIGURE_SUFFIXES = (".pdf", ".svg", ".png")
TABLE_SUFFIXES = (".csv",)
BUSY_PAUSES = (0.01, 0.05, 0.2)


def check_target(
    path: PathLike, suffixes: Collection[str], inputs: Iterable[PathLike] = ()
) -> Path:
    """Fail now, before long work, if `path` cannot be written, or would replace one of `inputs`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the file to write first, not {type(path).__name__}.")
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file to write.")
    if target.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {target}: its name must end in {' or '.join(suffixes)}.")
    # Through a link, a page could otherwise take the place of a log or of weights.
    if target.resolve().suffix.lower() not in suffixes:
        raise InputError(f"{target} is a link to {target.resolve().name}. Give another name.")
    for source in (Path(each).expanduser() for each in inputs) if target.exists() else ():
        if source.exists() and source.samefile(target):
            raise InputError(
                f"{target} is one of the inputs, and would be lost. Give another name."
            )
    with _draft_beside(target):
        return target


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a draft to fill, which takes the place of `target` only if the block succeeds."""
    with _draft_beside(target) as draft:
        yield draft
        # Windows refuses while someone, such as `rlxray view`, is reading the file.
        for pause in BUSY_PAUSES:
            with suppress(PermissionError):
                draft.replace(target.resolve())
                return
            time.sleep(pause)
        draft.replace(target.resolve())


def remove_unless_open(path: Path) -> bool:
    """False if it is still there, as on Windows while someone reads it."""
    with suppress(PermissionError):
        path.unlink(missing_ok=True)
    return not path.exists()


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
