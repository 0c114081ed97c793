"""The few frames of a rollout that are worth a look."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rlxray._internal.statistics import robust_deviation
from rlxray._internal.trees import Array
from rlxray.agents.decisions import Decisions
from rlxray.robustness.directions import UnstableDirections
from rlxray.rollouts.rollout import Rollout

DROP_STEPS = 5
PER_KIND = 3
BEYOND_NOISE = 4
"""In robust standard deviations."""
LEAST_DROP, LEAST_SURER, UNSTABLE = 0.1, 0.1, 3
SETTLING_STEPS = 2


@dataclass(frozen=True)
class Moment:
    frame: int
    kind: Literal["value-drop", "reward", "confident", "unstable"]
    text: str


def key_moments(played: Rollout, weak: UnstableDirections | None = None) -> tuple[Moment, ...]:
    """Value drops, unusual rewards, sure choices and peaks of instability, in time order."""
    moments = [*_value_drops(played), *_rewards(played), *_confident_choices(played)]
    if weak and (usual := np.median(weak.trace)) > 0:
        # Its tail is long in any policy, so it is judged by its logarithm.
        times = weak.trace / usual
        moments += [
            Moment(t, "unstable", f"{times[t]:.3g}× as sensitive as usual")
            for t in _peaks(_settled(played, np.log(times.clip(1e-30))), np.log(UNSTABLE))
        ]
    return tuple(sorted(moments, key=lambda moment: moment.frame))


def _value_drops(played: Rollout) -> list[Moment]:
    value = played.decisions.value
    if value is None:
        return []
    now = np.arange(len(value))
    episode_end = np.searchsorted(played.episode, played.episode, side="right") - 1
    later = np.minimum(now + DROP_STEPS, episode_end)
    drop = value - value[later]
    usual = played.rewards == np.median(played.rewards)
    if usual.mean() > 0.5:
        # A value that falls because a rare reward has just been collected is no bad news.
        collected = np.append(0, np.cumsum(played.rewards > np.median(played.rewards)))
        drop = np.where(collected[later + 1] > collected[np.maximum(now - 1, 0)], 0, drop)
    least = max(
        BEYOND_NOISE * robust_deviation(drop) + np.median(drop),
        LEAST_DROP * np.ptp(value),
        1e-3 * np.abs(value).max(),
    )
    return [
        Moment(t, "value-drop", f"Value drops by {drop[t]:.2g}")
        for t in _peaks(_settled(played, drop), least)
    ]


def _rewards(played: Rollout) -> list[Moment]:
    surprise = played.rewards - np.median(played.rewards)
    noise = BEYOND_NOISE * robust_deviation(played.rewards)
    frames = _peaks(surprise, noise) + _peaks(-surprise, noise)[:2]
    return [Moment(t, "reward", f"Reward {played.rewards[t]:+.3g}") for t in frames]


def _confident_choices(played: Rollout) -> list[Moment]:
    decisions: Decisions = played.decisions
    if decisions.kind == "mean" or decisions.policy.shape[1] < 2:
        return []
    scores = np.nan_to_num(decisions.policy, nan=-np.inf)
    best, ranked = scores.argmax(1), np.sort(scores, axis=1)
    if decisions.kind == "q":
        sureness = np.nan_to_num(ranked[:, -1] - ranked[:, -2], posinf=0)
        wording = "{} leads by {:.3g} in Q"
    else:
        sureness, wording = ranked[:, -1], "{} at {:.0%}"
    return [
        Moment(t, "confident", wording.format(played.labels.actions[best[t]], sureness[t]))
        for t in _peaks(
            _settled(played, sureness - np.median(sureness)), LEAST_SURER * sureness.max()
        )
    ]


def _settled(played: Rollout, strength: Array) -> Array:
    """An episode's first steps stand out only because stacks and memories are still filling."""
    return np.where(played.step < min(SETTLING_STEPS, played.step.max()), 0, strength)


def _peaks(strength: Array, least: float) -> list[int]:
    """The highest entries above `least`, far enough apart to be different events."""
    gap = max(2 * DROP_STEPS, len(strength) // 25)
    left = np.nan_to_num(strength.astype(float))
    peaks: list[int] = []
    while len(peaks) < PER_KIND and left.max() > max(0, least):
        peaks.append(int(left.argmax()))
        left[max(0, peaks[-1] - gap) : peaks[-1] + gap] = 0
    return peaks
