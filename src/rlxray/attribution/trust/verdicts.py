"""The result of `trust_panel`. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels


@dataclass(frozen=True)
class Randomisation:
    layers: tuple[str, ...]
    """The deepest layer that each stage has drawn anew, from the output down."""
    correlations: Mapping[str, Array]
    """For each map: its rank correlation with the true one after each stage."""


@dataclass(frozen=True)
class OnObjects:
    ratio: float
    """The map's share on the objects, over their share of the area. Distractors do not count."""
    distance: float
    """From the map's peak to the nearest object, in pixels: the median over frames."""
    shares: Mapping[str, float]
    ratios: Mapping[str, float]
    """The share and the ratio for each object."""


@dataclass(frozen=True)
class Verdict:
    level: Literal["supported", "mixed", "unsupported"]
    text: str


@dataclass(frozen=True)
class TrustPanel(Displayable):
    """Each mapping is by the name of the map. `edges` and `random` are the yardsticks."""

    faithfulness: Mapping[str, float]
    """The area under the change in output. `critic` is read against `random_critic`."""
    curves: Mapping[str, Array] = field(repr=False)
    hidden_shares: Array = field(repr=False)
    """The share of the cells that is hidden at each point of the curves."""
    randomisation: Randomisation | None
    objects: Mapping[str, OnObjects] | None
    verdicts: Mapping[str, Verdict]
    frames: int
    notes: tuple[str, ...]
    labels: Labels = field(repr=False)
    titles: Mapping[str, str] = field(repr=False)
    baselines: Mapping[str, str] = field(repr=False)
    """For each map: the random order that it has to beat."""
    part: str = ""
    """The part of a Dict observation that this is about: its first image, or its widest vector."""
    others: tuple["TrustPanel", ...] = field(default=(), repr=False)
    """The same for each other part."""

    @property
    def by_part(self) -> tuple["TrustPanel", ...]:
        return (self, *self.others)
