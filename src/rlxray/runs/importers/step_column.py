"""From a table's columns to curves over its step column."""

import re
from collections.abc import Sequence

import numpy as np

from rlxray._internal.errors import InputError, did_you_mean
from rlxray._internal.trees import Array
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.numerals import Column
from rlxray.runs.importers.restarts import Points, chained, stretches_in
from rlxray.runs.meanings import names_evaluation
from rlxray.runs.trainers.libraries import trainer_of
from rlxray.runs.trainers.trainer import matching

MODE_COLUMN = re.compile(r"(?i)mode|split|phase|stage")
EVALUATED = "\0evaluated"
"""The key of the column that `evaluation_rows` makes."""
# Best first. A name's folder, case, spaces and plural do not count.
_STEP_NAMES = {
    "steps": "totaltimestep globalstep timestepstotal numenvstepssampledlifetime numtimestep "
    "timestep totalenvinteract totalenvstep envstep "
    "environmentstep totalstep trainingstep numstep step",
    "frames": "totalframe numframe frame",
    "updates": "update nupdate numupdate",
    "iterations": "trainingiteration iteration iter itr it epoch generation",
    "episodes": "episode episodenum episodenumber numepisode ep",
}


def over_steps(
    columns: dict[str, Column],
    times: Array | None,
    restarts: Array,
    name: str,
    step: str | None,
    notes: list[str],
    carry_steps: bool = False,
) -> list[Log]:
    """With `carry_steps`, a row without a step belongs to the last one that had one."""
    columns = dict(columns)
    evaluated = columns.pop(EVALUATED, None)
    if not any(column.present.any() for column in columns.values()):
        return []
    title, unit = _step_column(columns, restarts, name, step)
    steps = columns[title]
    _refuse_transitions(columns, title, name)
    if carry_steps:
        last = np.maximum.accumulate(np.arange(len(steps.values)) * steps.present)
        steps = Column(steps.values[last], steps.present[last])
    for tag, (values, present) in list(columns.items()):
        if evaluated and tag != title:
            columns[tag] = Column(values, present & ~evaluated.present)
            columns[f"eval/{tag}"] = Column(values, present & evaluated.present)
    placed = steps.present & np.isfinite(steps.values)
    rows = np.flatnonzero(placed)
    as_written, at = len(rows) == len(placed), steps.values[placed]
    lost = (
        0 if as_written else int((~placed & np.any([c.present for c in columns.values()], 0)).sum())
    )
    if (at != np.floor(at)).any():
        raise InputError(
            f"The steps of {name}, {title!r}, are not whole numbers. If they have thousands "
            "separators, save it without them; or name another column with --step."
        )
    backs = at[1:] < at[:-1]
    from_the_start = (at[1:][backs] == at[:1]).all()
    if not (len(restarts) or from_the_start) and backs.sum() > max(1, 0.3 * len(rows)):
        # Sorted by something else, in a spreadsheet.
        order = np.argsort(at, kind="stable")
        rows, at, as_written = rows[order], at[order], False
    notes += [f"{name}: {lost} row(s) without a step were skipped."] * bool(lost)
    at, points = at.astype(np.int64), {}
    for tag, column in columns.items():
        if as_written and column.present.all():
            points[tag] = Points(at, column.values, rows)
        else:
            there = np.flatnonzero(column.present[rows])
            points[tag] = Points(at[there], column.values[rows[there]], there)
    headers = np.searchsorted(rows, restarts).tolist()
    stretches = stretches_in(points, None if times is None else times[rows], headers)
    logs = chained([log for log in stretches if log.curves])
    for log in logs:
        log.unit = None if title == "_step" else unit
    return logs


def evaluation_rows(modes: Sequence[object]) -> dict[str, Column]:
    """From the cells of a column such as `mode`, if they tell evaluations from training."""
    tested = np.array([isinstance(mode, str) and names_evaluation(mode) for mode in modes], bool)
    return (
        {EVALUATED: Column(tested.astype(float), tested)}
        if tested.any() and not tested.all()
        else {}
    )


def _refuse_transitions(columns: dict[str, Column], step: str, name: str) -> None:
    """Their steps begin again with each episode, which would read as many trainings."""
    episode = next((c for title, c in columns.items() if title.lower() in ("episode", "ep")), None)
    restarts = np.diff(columns[step].values) < 0 if episode else np.empty(0, bool)
    if episode and restarts.sum() >= 3 and (np.diff(episode.values)[restarts] > 0).all():
        raise InputError(
            f"In {name}, {step!r} begins again with each episode, so its rows are single steps. "
            "Log one row for each episode, with its return."
        )


def _counts_whole_training(title: str) -> bool:
    return bool(re.search(r"(?i)total_timesteps|timesteps_total|global_step|lifetime", title))


def _step_column(
    columns: dict[str, Column], restarts: Array, name: str, step: str | None
) -> tuple[str, str]:
    titles: dict[str, list[str]] = {}
    for each in columns:
        plain = re.sub(r"[^a-z]", "", each.rpartition("/")[2].lower()).removesuffix("s")
        titles.setdefault(plain, []).append(each)
    known = [
        (title, unit)
        for unit, names in _STEP_NAMES.items()
        for usual in names.split()
        for title in titles.get(usual, ())
    ]
    # W&B's own step counts calls of `log` unless the trainer sets it, so any other comes first.
    known = sorted(known, key=lambda pair: pair[0] == "_step")
    known[:0] = [
        (title, "steps") for title in matching(trainer_of(list(columns)).step_column, columns)
    ]
    if step is not None:
        title = next((title for title in columns if title.lower() == step.lower()), None)
        if title is None:
            hint = did_you_mean(step, columns) or f" It has: {', '.join(list(columns)[:30])}."
            raise InputError(f"{name} has no numeric column {step!r}.{hint}")
        return title, dict(known).get(title, title)
    for title, unit in known:
        values = columns[title].values[columns[title].present]
        gaps = np.diff(values)
        # A column called "steps" may hold each episode's length instead.
        orderly = min((gaps < 0).sum(), (gaps > 0).sum()) <= len(restarts) + 1 + len(gaps) // 20
        orderly |= _counts_whole_training(title)
        if len(values) and (
            title == "_step"
            or (orderly and (gaps != 0).sum() >= len(gaps) / 20)
            or (len(known) == 1 and len(set(values)) == len(values))
        ):
            return title, unit
    raise InputError(
        f"No column of {name} counts up like steps. Name one with --step; its numeric columns are: "
        f"{', '.join(list(columns)[:30])}."
    )
