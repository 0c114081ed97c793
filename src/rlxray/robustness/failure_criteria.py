"""What counts as a failed episode."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rlxray._internal.statistics import robust_deviation
from rlxray.envs.step_info import is_failure, success_in
from rlxray.robustness.failures import PlayedEpisode

FAR_BELOW, SHARE_OF_GAIN, BETWEEN_CLUSTERS = 4.0, 0.2, 0.1


class Criterion(NamedTuple):
    words: str
    failed: Callable[[PlayedEpisode], bool]


def criterion_for(
    episodes: Sequence[PlayedEpisode], random_return: Callable[[], float]
) -> Criterion:
    """The environment's own word, where it gives one. Otherwise, a return far below the rest."""
    if any(success_in(episode.info) is not None for episode in episodes):
        return Criterion("an episode without `is_success`", lambda each: not success_in(each.info))
    floor, words = _lowest_usual(np.array([each.score for each in episodes]), random_return())
    if any(is_failure(episode.ending) for episode in episodes):
        return Criterion(
            f"an ending that `info` names as one, or {words}",
            lambda each: each.score < floor or bool(is_failure(each.ending)),
        )
    return Criterion(words, lambda each: each.score < floor)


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
