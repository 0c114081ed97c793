"""The result of perturbation saliency. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlxray.agents.results import Decisions, Labels
from rlxray.notebook import Displayable


@dataclass(frozen=True)
class SaliencyMaps(Displayable):
    """Scores for each frame: (frames, rows, columns) on images, (frames, features) on vectors.

    For a Dict observation, `actor` and `critic` are dicts of such arrays.
    Cell (i, j) is centred on pixel (i · stride, j · stride) of the observation.
    """

    actor: Any = field(repr=False)
    critic: Any = field(repr=False)
    """None for an agent without a critic."""
    stride: int
    sigma: float
    method: Mapping[str, str]
    """For each part of the observation: "local" (the fast path), "batched" or "features"."""
    observations: Any = field(repr=False)
    """The array that was given, not a copy."""
    decisions: Decisions = field(repr=False)
    labels: Labels = field(repr=False)

    def __len__(self) -> int:
        return len(self.decisions.policy)
