"""Faults of an environment that both an audit and a run can show. Both use these tests."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from rlxray._internal.trees import Array
from rlxray.envs.reward_terms import EACH_STEP, REST
from rlxray.envs.step_info import SUCCESS, TERMINATED, is_failure, is_time_out

LARGE_FEATURE, LARGE_REWARD, TINY_FEATURE = 100.0, 100.0, 0.01
SATURATING, DOMINATES = 15.0, 5.0
LEAST_EXPLORED, LEAST_INSIDE = 1 / 3, 0.1
SHORTEST_LIMIT = 25
"""Short episodes pile up at one length by themselves."""

ADVICE = {
    "action-scale": "Make the action space [−1, 1] and scale inside `step`, or wrap the "
    "environment in `gymnasium.wrappers.RescaleAction(env, -1, 1)`.",
    "quitting-pays": "Make failing cost more than the rest of the episode would, or add a bonus "
    "for each step alive so that a step's reward is positive, or shrink the penalty.",
    "dominant-term": "Shrink that term's weight until it is a small part of the task's reward. It "
    "can grow again once the task is learned.",
    "timeout-as-terminal": "Return truncated=True at the limit, as Gymnasium's TimeLimit does. If "
    "the task really ends there, put the remaining time in the observation.",
}
_TASK_TERM = re.compile(r"(?i)dist|goal|track|error|progress|target|reach|near")


class Episodes(NamedTuple):
    """Whole episodes, one a row."""

    lengths: Array
    returns: Array
    last_rewards: Array
    endings: Array
    success: Array
    """NaN where the environment does not say."""

    def take(self, rows: Array | slice) -> "Episodes":
        return Episodes(*(column[rows] for column in self))

    @property
    def timed_out(self) -> Array:
        return np.isin(self.endings, [each for each in set(self.endings) if is_time_out(each)])

    @property
    def step_reward(self) -> float:
        """The mean reward of the steps before the last."""
        return float((self.returns - self.last_rewards).sum() / max(1, (self.lengths - 1).sum()))

    def failed(self) -> tuple[Array, Array]:
        """Which ended early in a failure, and which at a goal. Of the others, nothing tells."""
        words = {ending: is_failure(ending) for ending in set(self.endings)}
        said = np.array([words[ending] for ending in self.endings], float)
        said = np.where(np.isnan(self.success), said, self.success < 0.5)
        # Where steps cost, a last step that costs more is a penalty, and a free one a prize.
        usual = (self.returns - self.last_rewards) / np.maximum(1, self.lengths - 1)
        paid = np.select([self.last_rewards >= 0, self.last_rewards < 1.5 * usual], [0, 1], np.nan)
        verdict, early = np.where(np.isnan(said), paid, said), ~self.timed_out
        goal = early & (verdict == 0)
        return early & ((verdict == 1) | (np.isnan(verdict) & goal.any())), goal

    def commonest_ending(self) -> str:
        """For the end of a sentence. Empty if the environment gives no reason."""
        ending = Counter(self.endings.tolist()).most_common(1)[0][0]
        return "" if ending in (TERMINATED, SUCCESS) else f" ({ending})"


def badly_scaled_action(low: Array, high: Array, names: Sequence[str]) -> tuple[int, str] | None:
    """The action whose bounds suit a unit Gaussian least, and a sentence, if any is far off."""
    bounded = (high - low < 1e30) & (high > low)
    explored = (high.clip(-3, 3) - low.clip(-3, 3)) / (high - low)
    inside = ndtr(high) - ndtr(low)
    badness = np.where(bounded, np.minimum(explored / LEAST_EXPLORED, inside / LEAST_INSIDE), 1)
    if not (badness < 1).any():
        return None
    k = int(badness.argmin())
    effect = (
        f"falls outside that range {1 - inside[k]:.0%} of the time, and is clipped to its ends"
        if inside[k] < LEAST_INSIDE
        else f"tries only {explored[k]:.0%} of that range"
    )
    return k, (
        f"{names[k]} ranges from {low[k]:.4g} to {high[k]:.4g}. A new Gaussian policy has a mean "
        f"of 0 and a deviation of 1, so it {effect}."
    )


def varies(term: str, values: Array) -> bool:
    """A constant term teaches nothing about which action is better."""
    return term != EACH_STEP and bool(np.ptp(values) > 1e-6 * np.abs(values).max())


def dominant_penalty(terms: Mapping[str, Array]) -> tuple[str, float, float] | None:
    """The penalty that outweighs all other terms together: its name, its mean size and theirs."""
    sizes = {
        name: float(np.nanmean(np.abs(values)))
        for name, values in terms.items()
        if varies(name, values)
    }
    name = max(sizes, key=sizes.__getitem__, default=REST)
    if name == REST or (terms[name] > 0).any() or _TASK_TERM.search(name):
        return None
    others = sum(sizes.values()) - sizes[name]
    # A few spikes are another fault.
    steady = -np.nanquantile(terms[name], 0.25) > DOMINATES * others
    return (name, sizes[name], others) if steady and sizes[name] > DOMINATES * others else None


def large_feature(features: Array) -> tuple[int, float] | None:
    """The largest column and its usual size, if that is far beyond ±1."""
    sizes = np.quantile(np.abs(features), 0.75, axis=0)
    # A first layer's weights start at about 1/√n, so one feature among hundreds counts for less.
    large = sizes > max(LARGE_FEATURE, SATURATING * np.sqrt(len(sizes)))
    return (int(sizes.argmax()), float(sizes.max())) if large.any() else None


def terminated_at_limit(
    lengths: Array, terminated: Array, truncated: Array, limit: int | None, features: Array | None
) -> tuple[Array, bool]:
    """The episodes that were terminated at the greatest length, and whether that is a fault."""
    longest = lengths.max()
    at_limit = (lengths == longest) & terminated & ~truncated
    just_short = np.count_nonzero((lengths < longest) & (lengths >= longest - 3))
    piled_up = at_limit.sum() > min(3 * just_short, 0.2 * len(lengths)) or longest == limit
    suspect = piled_up and at_limit.sum() >= 5 and longest >= SHORTEST_LIMIT and not truncated.any()
    return at_limit, bool(suspect) and not (features is not None and _has_clock(features, longest))


def _has_clock(features: Array, limit: int) -> bool:
    """Whether a column takes evenly spaced values, one for each step up to the limit."""
    for column in features.T:
        values = np.unique(column)
        if min(limit, len(column)) / 2 < len(values) <= limit + 1:
            ticks = (values - values[0]) / np.diff(values).min()
            if (
                np.allclose(ticks, ticks.round(), 0, 0.05)
                and 0.9 * limit - 1 <= ticks[-1] < limit + 1
            ):
                return True
    return False
