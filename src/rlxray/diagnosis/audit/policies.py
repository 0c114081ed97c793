"""The trivial policies that an audit plays. Each gives the same actions for the same seed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.columns import Columns

BLOCK, HOLD = 64, 8
MOST_CONSTANTS = 6


@dataclass(frozen=True)
class Policy:
    name: str
    """It follows the word "with" in a sentence."""
    constant: tuple[float, ...] | None = None
    hold: int = 1
    forced: tuple[int, float] | None = None
    """A column, and the value that it takes on a random half of the steps."""
    mirrored: tuple[int, float, float] | None = None
    """A column, and a span of it. A value in that span is reflected about the span's middle."""

    def actions(self, columns: Columns, seed: int) -> Iterator[Array]:
        """Endless rows of `columns`."""
        rng, (low, high) = np.random.default_rng([seed, 1]), reach(columns)
        while True:
            drawn = rng.uniform(low, high + columns.discrete, (BLOCK // self.hold, len(low)))
            rows = np.where(columns.discrete, np.floor(drawn), drawn).repeat(self.hold, 0)
            half = rng.random(BLOCK) < 0.5
            if self.constant is not None:
                rows[:] = self.constant
            if self.forced is not None:
                rows[half, self.forced[0]] = self.forced[1]
            if self.mirrored is not None:
                k, first, last = self.mirrored
                inside = (first <= rows[:, k]) & (rows[:, k] <= last)
                rows[inside, k] = first + last - rows[inside, k]
            yield from rows


RANDOM = Policy("random actions")
HELD = Policy(f"random actions held for {HOLD} steps", hold=HOLD)


def reach(columns: Columns) -> tuple[Array, Array]:
    """The bounds, with a range of 2 where one is missing."""
    low, high = (np.where(np.abs(b) < 1e30, b, np.nan) for b in (columns.low, columns.high))
    low = np.where(np.isnan(low), np.fmin(high - 2, -1), low)
    return low, np.where(np.isnan(high), np.fmax(low + 2, 1), high)


def constant_policies(columns: Columns) -> list[Policy]:
    low, high = reach(columns)
    if len(low) == 1 and columns.discrete[0]:
        values = np.unique(np.linspace(low[0], high[0], MOST_CONSTANTS).round())
        return [Policy(f"action {value:.0f} at every step", (value,)) for value in values]
    rows = {"highest": high, "lowest": low, "zero": np.clip(0, low, high)}
    if np.array_equal(rows["zero"], low) or rows["zero"].any():
        del rows["zero"]
    return [
        Policy(f"the {name} action at every step", tuple(rows[name])) for name in reversed(rows)
    ]
