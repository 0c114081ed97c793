"""`Log`: what one file, or the files of one set of workers, says about one training."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rlxray._internal.trees import Array
from rlxray.runs.meanings import find_tag
from rlxray.runs.run import Curve

Curves = dict[str, Curve]


class Span(NamedTuple):
    """In seconds since 1970."""

    began: float
    ended: float


class Restart(NamedTuple):
    step: int
    time: float | None


@dataclass(eq=False)
class Log:
    """An importer need fill only `curves`, and then passes it through its file's `claim`."""

    curves: Curves = field(default_factory=dict)
    """`Curve(steps, values)` for each tag. The return is found among the tags by its name."""
    span: Span | None = None
    """None if the file has no clock."""
    clock: Curve | None = None
    """The time at which each of some steps was logged."""
    episodes: dict[str, Array] = field(default_factory=dict)
    """From monitors: `return`, `length`, `time` and whatever else they logged."""
    unit: str | None = None
    """What its steps count, if the file says."""
    settings: dict[str, Any] = field(default_factory=dict)
    restarts: list[Restart] = field(default_factory=list)
    replaced: int = 0
    """Points that a restart logged again."""
    writers: set[str] = field(default_factory=set)
    """What wrote it, such as "progress.csv". One writer never logs a training twice."""
    saved: float = 0.0
    """When its file last changed."""
    owner: str = ""
    """The run that it is of, in a table of several."""
    label: str = ""
    """Its run's name, if it turns out not to belong to the folder's own log."""
    crash: str | None = None
    """The error that ended it."""
    is_evaluation: bool = False
    """Its episodes are those of evaluations, and join the training that was going on then."""
    overwritten: bool = False
    """SB3 writes its file anew for each training, so it may be left over from an earlier one."""

    @property
    def returns(self) -> Curve | None:
        found = find_tag("return", list(self.curves))
        return found and self.curves[found.tag]

    @property
    def has_returns(self) -> bool:
        return bool(self.episodes or self.returns)

    @property
    def written(self) -> float:
        return self.span.ended if self.span else self.saved

    @property
    def extent(self) -> float:
        """How many steps it covers."""
        logged = [float(steps.max() - steps.min()) for steps, _ in self.curves.values()]
        return max([0.0, *logged, *([self.episodes["length"].sum()] if self.episodes else [])])


def joint_span(one: Span | None, other: Span | None) -> Span | None:
    if one is None or other is None:
        return one or other
    return Span(min(one.began, other.began), max(one.ended, other.ended))
