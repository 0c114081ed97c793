"""What counts as a failed episode."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rlxray._internal.statistics import robust_deviation
from rlxray.envs.step_info import TIME_LIMIT, is_failure, success_in
from rlxray.robustness.failures import PlayedEpisode

FAR_BELOW, SHARE_OF_GAIN, BETWEEN_CLUSTERS = 4.0, 0.2, 0.1
PENALTY = 10
"""Times the size of the mean reward of the other steps."""
FEWEST_OTHERS, SHARE_OF_OTHERS, NEARLY_ALWAYS = 3, 0.1, 0.95


class Criterion(NamedTuple):
    words: str
    failed: Callable[[PlayedEpisode], bool]


def criterion_for(
    episodes: Sequence[PlayedEpisode], random_return: Callable[[], float]
) -> Criterion:
    """The environment's own word, where it gives one. Otherwise, a bad ending or return."""
    if any(success_in(episode.info) is not None for episode in episodes):
        return Criterion("an episode without `is_success`", lambda each: not success_in(each.info))
    returns = np.array([each.score for each in episodes])
    criteria = _losing_endings(episodes, returns)[:1]
    if any(is_failure(episode.ending) for episode in episodes):
        named = "an ending that `info` names as one"
        criteria = [Criterion(named, lambda each: bool(is_failure(each.ending)))]
    floor, words = _lowest_usual(returns, random_return())
    if not criteria or any(e.score < floor and not criteria[0].failed(e) for e in episodes):
        criteria.append(Criterion(words, lambda each: each.score < floor))
    return Criterion(
        ", or ".join(each.words for each in criteria),
        lambda episode: any(each.failed(episode) for each in criteria),
    )


def _ends_in_a_penalty(episode: PlayedEpisode) -> bool:
    usual = abs(episode.score - episode.last_reward) / max(1, episode.length - 1)
    return episode.ending != TIME_LIMIT and episode.last_reward < -PENALTY * usual


_ENDINGS = (
    Criterion("an episode that ends with a large penalty", _ends_in_a_penalty),
    Criterion("an episode that ends before the time limit", lambda e: e.ending != TIME_LIMIT),
    Criterion("an episode that runs out of time", lambda e: e.ending == TIME_LIMIT),
)


def _losing_endings(episodes: Sequence[PlayedEpisode], returns: np.ndarray) -> list[Criterion]:
    """An ending can be a crash or a goal. It is a failure if it nearly always scores less."""
    found = []
    for ending in _ENDINGS:
        rows = np.array(list(map(ending.failed, episodes)))
        if rows.any() and (~rows).sum() >= max(FEWEST_OTHERS, SHARE_OF_OTHERS * len(rows)):
            beaten_by = (~rows).sum() - np.sort(returns[~rows]).searchsorted(returns[rows], "right")
            found += [ending] * bool(beaten_by.mean() >= NEARLY_ALWAYS * (~rows).sum())
    return found


def _lowest_usual(returns: np.ndarray, chance: float) -> tuple[float, str]:
    low, usual, high = np.quantile(returns, [0.05, 0.5, 0.95])
    third = (high - low) / 3
    between = ((low + third < returns) & (returns < high - third)).mean()
    # Where failures are common, they form a cluster of their own, and the median may lie in it.
    if between < BETWEEN_CLUSTERS and high - low > SHARE_OF_GAIN * abs(high - chance):
        floor = (low + high) / 2
        usual = np.median(returns[returns >= floor])
    else:
        floor = usual - max(
            FAR_BELOW * robust_deviation(returns), SHARE_OF_GAIN * abs(usual - chance)
        )
    if min(usual, floor) <= chance:
        return np.nextafter(chance, np.inf), f"a return no better than random play's {chance:.4g}"
    return floor, f"a return below {floor:.4g}, far under the usual {usual:.4g}"
