"""`Run`: a training history, whoever wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from rlxray._internal.errors import InputError, did_you_mean
from rlxray._internal.notebook import Displayable
from rlxray._internal.privacy import without_secrets
from rlxray._internal.trees import Array
from rlxray.runs.meanings import find_tag
from rlxray.runs.records import EnvInfo
from rlxray.runs.schema import SCHEMAS

TABLES = ("episodes", "scalars", "states", "probes", "layers", "events")


class Checkpoint(NamedTuple):
    start: int
    step: int
    path: Path


class Curve(NamedTuple):
    """Values in the order of their steps."""

    steps: Array
    values: Array

    def finite(self) -> "Curve":
        keep = np.isfinite(self.values)
        return Curve(self.steps[keep], self.values[keep])

    def matches(self, other: "Curve") -> bool:
        """The same points, but for the rounding of float32 sums."""
        ours, theirs = self.finite(), other.finite()
        rounding = 1e-5 * np.abs(theirs.values).max(initial=0)
        return np.array_equal(ours.steps, theirs.steps) and np.allclose(
            ours.values, theirs.values, 0, rounding
        )


def _empty(name: str) -> Any:
    return field(default_factory=SCHEMAS[name].empty_table, repr=False)


@dataclass(frozen=True, eq=False)
class Run(Displayable):
    """The tables are Arrow tables, each with the columns `start` and `step`."""

    name: str
    episodes: pa.Table = _empty("episodes")
    scalars: pa.Table = _empty("scalars")
    states: pa.Table = _empty("states")
    probes: pa.Table = _empty("probes")
    layers: pa.Table = _empty("layers")
    events: pa.Table = _empty("events")
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    env: EnvInfo = field(default_factory=EnvInfo, repr=False)
    starts: Mapping[int, int] = field(default_factory=dict, repr=False)
    """The first step of each start of training."""
    checkpoints: tuple[Checkpoint, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    """What was skipped or assumed in reading."""
    step_unit: str = "steps"
    restarts: tuple[int, ...] = field(default=(), repr=False)
    """The steps at which an imported training was resumed. A recorded one has `starts`."""
    identity: object = field(default_factory=object, repr=False)
    """The same each time that this training is opened, so that a diagnosis finds its run."""

    def __post_init__(self) -> None:
        # Imported logs, and runs that an earlier rlxray recorded, may hold secrets.
        for name in ("name", "settings", "notes"):
            object.__setattr__(self, name, without_secrets(getattr(self, name)))

    @cached_property
    def current(self) -> "Run":
        """Without the stretches that a later start trained again. Charts and checks use this."""
        numbers = [n for n in self.starts if any(n in self._starts_in(name) for name in TABLES)]
        ends = {n: min((self.starts[m] for m in numbers if m > n), default=np.inf) for n in numbers}
        if len(ends) < 2:
            return self

        def kept(table: pa.Table) -> pa.Table:
            start, step = table["start"].to_numpy(), table["step"].to_numpy()
            replaced = np.zeros(len(table), bool)
            for number, end in ends.items():
                replaced |= (start == number) & ((step > end) | (end <= self.starts[number]))
            return table.filter(~replaced)

        return replace(
            self,
            **{name: kept(getattr(self, name)) for name in TABLES},
            checkpoints=tuple(
                c
                for c in self.checkpoints
                if self.starts.get(c.start, 0) < ends.get(c.start, np.inf) >= c.step
            ),
        )

    @cached_property
    def last_step(self) -> int:
        return max(
            (int(t["step"].to_numpy().max()) for t in (self.episodes, self.scalars) if len(t)),
            default=0,
        )

    @property
    def remarks(self) -> list[str]:
        """The notes, and what the recorder noted."""
        wording = {
            "crash": "Training ended with {text} at step {step:,}.",
            "non-finite": "The {text} was first NaN or infinite at step {step:,}.",
        }
        events = [
            wording.get(e["kind"], "{text}").format(**e) for e in self.current.events.to_pylist()
        ]
        again = [f"Training was resumed at step {step:,}." for step in self.starts.values()]
        return without_secrets(list(dict.fromkeys([*self.notes, *again[1:6], *events])))

    @property
    def tags(self) -> list[str]:
        return list(self._curves)

    def curve(self, name: str) -> Curve:
        """A scalar by its tag, or a column of `episodes`. Empty cells are left out."""
        if name in self._curves:
            return self._curves[name]
        if name not in self.episodes.column_names:
            known = [*self.tags, *self.episodes.column_names]
            hint = did_you_mean(name, known) or f" It has: {', '.join(known[:40])}."
            raise InputError(f"{self.name} has no scalar or episode column {name!r}.{hint}")
        return self.episode_curve(name)

    def episode_curve(self, column: str) -> Curve:
        rows = (
            self.episodes.select(["step"]).append_column("value", self.episodes[column]).drop_null()
        )
        return _ordered(rows["step"].to_numpy(), rows["value"].to_numpy().astype(float))

    def meaning(self, meaning: str) -> Curve | None:
        """Such as "entropy" or "kl", under whichever tag and sign the trainer used."""
        found = find_tag(meaning, self.tags)
        if found is None:
            return None
        steps, values = self._curves[found.tag]
        return Curve(steps, found.sign * values)

    @cached_property
    def returns(self) -> Curve | None:
        """Each episode's true score if there are episodes, and else the trainer's running mean."""
        each = self.episode_curve("return")
        return each if len(each.steps) else self.meaning("return")

    @cached_property
    def _curves(self) -> dict[str, Curve]:
        if not len(self.scalars):
            return {}
        tags = self.scalars["tag"].combine_chunks().dictionary_encode()
        codes = tags.indices.to_numpy()
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort(
            codes.astype(np.uint16) if len(tags.dictionary) < 1 << 16 else codes, kind="stable"
        )
        steps, values = (self.scalars[column].to_numpy()[order] for column in ("step", "value"))
        ends = np.bincount(codes).cumsum()[:-1]
        curves = map(_ordered, np.split(steps, ends), np.split(values, ends))
        return dict(zip(tags.dictionary.to_pylist(), curves, strict=True))

    def _starts_in(self, table: str) -> list[int]:
        return getattr(self, table)["start"].unique().to_pylist()


def _ordered(steps: Array, values: Array) -> Curve:
    order = np.argsort(steps, kind="stable")
    return Curve(steps[order], values[order])


def rows_of(column: pa.ChunkedArray) -> Array:
    """A column of equally long lists, as a matrix."""
    return column.combine_chunks().flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
