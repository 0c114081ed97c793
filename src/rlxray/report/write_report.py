"""`write_report`: results in, one file out."""

from pathlib import Path
from typing import Any

from rlxray._internal.files import (
    FIGURE_SUFFIXES,
    FILM_SUFFIXES,
    PAGE_SUFFIXES,
    TABLE_SUFFIXES,
    PathLike,
    check_target,
    replacing,
)
from rlxray._internal.progress import Progress, silent
from rlxray.report.contents import Results
from rlxray.report.page import render_page
from rlxray.report.score_table import write_score_table


def write_report(
    path: PathLike, *results: Any, title: str | None = None, progress: Progress = silent
) -> Path:
    """Write results as one HTML page that works offline, as a film, or as a figure for a paper.

    The file appears whole or not at all, and an earlier one stays until then.

    Args:
        path: The file to write. It ends in `.html` for a page, in `.mp4` or `.gif` for a film,
            in `.pdf`, `.svg` or `.png` for a figure, or in `.csv` for a table of final returns.
        *results: What to show, in any order and alone or in lists: runs, diagnoses, comparisons,
            charts, rollouts, evaluations, and what any analysis of an agent returned. A run without
            a diagnosis is given one. A film needs screens or image observations. A figure
            shows charts, runs and comparisons, or else a strip of six frames.
        title: The title. By default a page's names the runs and agents, and a figure has none.
        progress: Called as `progress(stage, done, total)` while a film is written.

    Returns:
        The path of the file.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, frames=4, film=False)
        >>> page = rlxray.write_report("agent.html", played, rlxray.saliency_maps(agent, played))
        >>> page.name, page.is_file()
        ('agent.html', True)
    """
    target = check_target(path, PAGE_SUFFIXES + FILM_SUFFIXES + FIGURE_SUFFIXES + TABLE_SUFFIXES)
    with replacing(target) as draft:
        if target.suffix.lower() in FILM_SUFFIXES:
            from rlxray.report.film import write_film

            write_film(draft, target.suffix.lower(), Results(results), progress)
        elif target.suffix.lower() in FIGURE_SUFFIXES:
            from rlxray.report.figures.write_figure import write_figure

            write_figure(draft, target.suffix.lower(), results, title)
        elif target.suffix.lower() in TABLE_SUFFIXES:
            write_score_table(draft, target, Results(results))
        else:
            draft.write_text(render_page(results, title), "utf-8", "backslashreplace")
    return target
