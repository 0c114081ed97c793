"""`write_report`: results in, one file out."""

from pathlib import Path
from typing import Any

from rlxray._internal.files import FILM_SUFFIXES, PAGE_SUFFIXES, PathLike, check_target, replacing
from rlxray._internal.progress import Progress, silent
from rlxray.report.contents import Results
from rlxray.report.page import render_page


def write_report(
    path: PathLike, *results: Any, title: str | None = None, progress: Progress = silent
) -> Path:
    """Write `results`, in any order, as one offline page; or as a film, for `.mp4` and `.gif`.

    The file appears whole or not at all, and an earlier one stays until then.
    """
    target = check_target(path, PAGE_SUFFIXES + FILM_SUFFIXES)
    with replacing(target) as draft:
        if target.suffix.lower() in FILM_SUFFIXES:
            from rlxray.report.film import write_film

            write_film(draft, target.suffix.lower(), Results(results), progress)
        else:
            draft.write_text(render_page(results, title), "utf-8", "backslashreplace")
    return target
