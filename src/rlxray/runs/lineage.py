"""Which starts in a run folder belong to one training."""

from dataclasses import dataclass, field

from rlxray.runs.records import StartRecord


@dataclass(frozen=True, eq=False)
class Start:
    """What is known of one start of recording."""

    number: int
    first_step: int
    last_step: int
    record: StartRecord = field(repr=False)
    seconds: float
    """From its beginning to the end of its last episode."""
    finished: bool
    """It neither crashed, nor was killed, nor is still going."""
    layers: frozenset[tuple[str, int]]

    def ran_beside(self, later: "Start") -> bool:
        ours, theirs = self.record.began, later.record.began
        return ours is not None and theirs is not None and theirs < ours + self.seconds


def trainings_of(starts: list[Start]) -> list[list[Start]]:
    """The starts of each training. Trainings that branch from one checkpoint share those before it.

    A start from step 0 is a new training. One that resumes also takes the place of earlier tries
    from the same parent, if those broke off.
    """
    trainings: list[list[Start]] = []
    for start in starts:
        parent = _parent(start, [earlier for each in trainings for earlier in each])
        lines = [each for each in reversed(trainings) if parent in each]
        if parent is None:
            trainings.append([start])
        elif line := next((each for each in lines if _is_free(each, parent, start)), None):
            line.append(start)
        else:
            trainings.append([*lines[0][: lines[0].index(parent) + 1], start])
    return trainings


def _is_free(training: list[Start], parent: Start, start: Start) -> bool:
    tries = training[training.index(parent) + 1 :]
    return not any(each.ran_beside(start) for each in (parent, *tries)) and not any(
        each.finished or _changed_settings(each, start) for each in tries
    )


def _parent(start: Start, earlier: list[Start]) -> Start | None:
    """The recorder names it if it could tell from the weights. Otherwise it is the likeliest."""
    if start.record.continues != "unknown":
        return next((each for each in earlier if each.number == start.record.continues), None)
    fitting = [
        each
        for each in earlier
        if each.first_step < start.first_step
        and _alike(each.layers, start.layers)
        and _alike(*(s.record.env and s.record.env.environment for s in (each, start)))
    ]
    return min(
        fitting,
        key=lambda each: (
            _changed_settings(each, start),
            each.ran_beside(start),
            max(0, start.first_step - each.last_step),
            each.last_step != start.first_step,
            -each.number,
        ),
        default=None,
    )


def _alike(ours: object, theirs: object) -> bool:
    return not ours or not theirs or ours == theirs


def _changed_settings(one: Start, other: Start) -> int:
    ours, theirs = one.record.settings, other.record.settings
    return sum(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())
