"""Several trainings in one folder: their names, how to name one, and which is taken by default."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rlxray._internal.errors import InputError
from rlxray._internal.files import PathLike
from rlxray.runs.run import Run

TRIAL_SHARE = 0.1
"""The newest training is passed over as a trial if it is under this share of the longest."""
MOST_LISTED = 8


class Training(NamedTuple):
    run: Run
    written: float
    """Larger for one that was written later."""
    beside: bool = False
    """It only lies beside the folder's own log, as a baseline does, so it is never the default."""


def split_address(address: PathLike) -> tuple[Path, int | None]:
    """`runs/ppo@2` is the second training in `runs/ppo`, unless something has that very name."""
    path = Path(address).expanduser()
    named = re.fullmatch(r"(.*?)[\\/]?@(\d{1,6})", str(path))
    return (Path(named[1]), int(named[2])) if named and not path.exists() else (path, None)


def numbered(trainings: Sequence[Training]) -> list[Training]:
    """In the order that they began. Those that share a name get their number: `ppo@1`, `ppo@2`."""
    counts = Counter(each.run.name for each in trainings)
    return [
        each._replace(run=replace(each.run, name=f"{each.run.name}@{number}"))
        if counts[each.run.name] > 1
        else each
        for number, each in enumerate(trainings, 1)
    ]


def choose(trainings: Sequence[Training], number: int | None, path: Path) -> Run:
    """The one with this number. Without one it is the newest, and its first note says so."""
    if number is not None:
        if 1 <= number <= len(trainings):
            return trainings[number - 1].run
        raise InputError(f"{path} has no training {number}. It holds: {_listed(trainings)}.")
    if len(trainings) == 1:
        return trainings[0].run
    own = [each for each in trainings if not each.beside]
    if not own:
        raise InputError(
            f"{path} holds {len(trainings)} runs: {_listed(trainings)}. "
            f"Name one, as in {path}@1, or use open_runs."
        )
    newest = max(reversed(own), key=lambda each: each.written)
    longest = max(reversed(own), key=_length)
    chosen, why = newest, "the newest" if len(own) > 1 else "the folder's own log"
    if _length(newest) < TRIAL_SHARE * _length(longest):
        chosen, why = longest, "the longest, since the newest is under a tenth of its length"
    place, name = next(k for k, each in enumerate(trainings) if each is chosen), path.resolve().name
    note = (
        f"{name} holds {len(trainings)} separate trainings: {_listed(trainings)}. This is "
        f"@{place + 1}, {why}. For another, add its number to the path, as in "
        f"{name}@{1 if place else 2}."
    )
    return replace(chosen.run, notes=(note, *chosen.run.notes))


def _length(training: Training) -> int:
    return training.run.current.last_step


def _listed(trainings: Sequence[Training]) -> str:
    def one(number: int, training: Training) -> str:
        run = training.run
        called = None if run.name.endswith(f"@{number}") else run.name
        facts = (called, run.env.environment, f"{_length(training):,} {run.step_unit}")
        return f"@{number} ({', '.join(filter(None, facts))})"

    shown = [one(number, each) for number, each in enumerate(trainings[:MOST_LISTED], 1)]
    return ", ".join(shown) + ", …" * (len(trainings) > MOST_LISTED)
