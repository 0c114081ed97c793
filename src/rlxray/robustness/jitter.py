"""The spectrum of an agent's continuous actions. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rlxray._internal.trees import Array

WINDOW, FAST, MUCH = 64, 0.25, 0.2


@dataclass(frozen=True)
class Jitter:
    """How much of each action's variance lies at each frequency. Fast changes wear out motors."""

    frequencies: Array = field(repr=False)
    """(bins,): in cycles a step, up to 0.5."""
    shares: Array = field(repr=False)
    """(bins, actions): each column adds up to 1, or to 0 if that action never varies."""
    names: Sequence[str]
    """The name of each action."""

    @property
    def fast(self) -> Array:
        """(actions,): the share of the variance in cycles of under four steps."""
        return self.shares[self.frequencies > FAST].sum(0)

    def __str__(self) -> str:
        worst = int(self.fast.argmax())
        share = f"{self.fast[worst]:.0%} of the variance of `{self.names[worst]}`"
        verdict = "Its actions jitter" if self.fast[worst] > MUCH else "Its actions are smooth"
        return f"{verdict}: {share}, the most of any, is in cycles of under four steps."


def jitter_of(episodes: Sequence[Array], names: Sequence[str]) -> Jitter | None:
    """Welch's method, on whole windows within each episode. None if the episodes are too short."""
    width = min(WINDOW, max(map(len, episodes)))
    if width < 8:
        return None
    flat = [each.reshape(len(each), -1).astype(float) for each in episodes]
    windows = np.concatenate([each[: len(each) // width * width] for each in flat])
    windows = (windows - windows.mean(0)).reshape(-1, width, windows.shape[1])
    power = np.square(np.abs(np.fft.rfft(windows * np.hanning(width)[:, None], axis=1))).sum(0)
    power[1 : (width + 1) // 2] *= 2  # Each stands for its negative frequency too.
    return Jitter(np.fft.rfftfreq(width), power / power.sum(0).clip(1e-20), names)
