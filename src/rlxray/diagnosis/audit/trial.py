"""`Trial`: one episode of an audit, and the order that asks for it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.policies import Policy


class Order(NamedTuple):
    policy: Policy
    seed: int
    max_steps: int
    seconds: float
    copy: int = 0
    """Which copy of the environment plays."""
    chance: int | None = None
    """For a replay: it seeds every generator but the one that `reset` seeds."""


class Breakdown(NamedTuple):
    kind: Literal["raises", "hangs", "misfit", "breach"]
    text: str
    """What happened, as the end of a sentence."""
    when: str = ""


@dataclass(frozen=True)
class Trial:
    order: Order
    observations: Array
    """(steps + 1, columns)."""
    digests: Array
    """(steps + 1,): of each whole observation."""
    actions: Array
    """(steps, columns)."""
    rewards: Array
    entries: list[dict[str, float]]
    """The numbers in each step's `info`."""
    terminated: bool = False
    truncated: bool = False
    ending: str = ""
    """Empty if the episode was cut short."""
    success: float | None = None
    breakdown: Breakdown | None = None
    overwritten: int | None = None
    """The first step that changed the observation before it."""
    miscast: tuple[int, str] | None = None
    """The first step whose observation a cast to its space's dtype changes, and how."""
    attributes: dict[str, float | tuple[float, ...]] = field(default_factory=dict)
    """In a replay: the environment's own numbers, just after the reset."""
    form: tuple[np.dtype[Any], tuple[int, ...]] | None = None
    """The type and shape of an action, if it is one array."""

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def how(self) -> str:
        return f"With seed {self.order.seed} and {self.order.policy.name}"

    def experiment(self, steps: int | None = None) -> dict[str, object]:
        """What a program needs to repeat it: `reset(seed=seed)`, then each action in turn."""
        actions = self.actions[:steps]
        if self.form:
            actions = actions.astype(self.form[0]).reshape(-1, *self.form[1])
        return {"seed": self.order.seed, "actions": actions.tolist()}

    def first_difference(self, other: "Trial") -> int | None:
        """The first step after which the two differ, where 0 is the reset."""
        rows = min(len(self.digests), len(other.digests))
        differs = self.digests[:rows] != other.digests[:rows]
        if rows:
            ours, theirs = self.rewards[: rows - 1], other.rewards[: rows - 1]
            differs[1:] |= ~np.isclose(ours, theirs, 1e-7, 0, equal_nan=True)
        ended = [bool(each.ending) and len(each.digests) == rows for each in (self, other)]
        differs[-1:] |= ended[0] != ended[1]
        return int(differs.argmax()) if differs.any() else None


def at_step(step: int) -> str:
    return f"at step {step:,}" if step else "at the reset"
