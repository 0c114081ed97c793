"""Estimates with 95% intervals. `scipy.stats` is slow to import, so it loads on first use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from rlxray._internal.trees import Array

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% confidence interval."""

    value: float
    """The estimate itself."""
    low: float | None
    """The lower end of the interval, or None with too few seeds or episodes."""
    high: float | None
    """The upper end of the interval, or None with too few seeds or episodes."""

    def __format__(self, style: str) -> str:
        if self.low is None or self.high is None:
            return format(self.value, style)
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})"


def t_interval(
    value: float, error: float, count: int, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Estimate:
    """95%, from a standard error over `count` episodes."""
    if count < 3 or not np.isfinite(error):
        return Estimate(value, None, None)
    reach = float(stdtrit(count - 1, 0.975)) * error
    return Estimate(value, max(value - reach, limits[0]), min(value + reach, limits[1]))


def mean_with_interval(values: Array) -> Estimate:
    error = values.std() / np.sqrt(max(1, len(values) - 1))
    return t_interval(float(values.mean()), float(error), len(values))


def robust_deviation(values: Array) -> float:
    """From the median absolute deviation, so that a few outliers do not widen it."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def interquartile_mean(scores: Array, axis: int = -1) -> Array:
    """The mean without the lowest and the highest quarter."""
    from scipy.stats import trim_mean

    return trim_mean(scores, 0.25, axis=axis)


def bootstrap_interval(
    statistic: Callable[..., Array],
    strata: Sequence[Array],
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> tuple[Array, Array]:
    """Percentiles. Each stratum is redrawn along its last axis, which `statistic` reduces."""
    from scipy.stats import bootstrap

    found = bootstrap(
        strata,
        lambda *drawn, axis: statistic(*drawn),
        n_resamples=resamples,
        vectorized=True,
        axis=-1,
        method="percentile",
        rng=rng,
    )
    return found.confidence_interval


def share_with_interval(hits: int, count: int) -> Estimate:
    """Clopper and Pearson's exact interval."""
    low = float(betaincinv(hits, count - hits + 1, 0.025)) if hits else 0.0
    high = float(betaincinv(hits + 1, count - hits, 0.975)) if hits < count else 1.0
    return Estimate(hits / count, low, high)
