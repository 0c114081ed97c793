"""The results of `trust_panel` and `hide_region`. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rlxray.agents.results import Evaluation, Labels
from rlxray.analysis.comparison import Estimate
from rlxray.envs.objects import Box
from rlxray.notebook import Displayable
from rlxray.trees import Array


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
class Trust(Displayable):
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
    part: str = ""
    """The part of a Dict observation that this is about: its first image, or its widest vector."""
    others: tuple["Trust", ...] = field(default=(), repr=False)
    """The same for each other part."""

    @property
    def by_part(self) -> tuple["Trust", ...]:
        return (self, *self.others)


@dataclass(frozen=True)
class Hidden(Displayable):
    """The same episodes played three ways. Each change has a 95% interval, paired by seed."""

    region: Box | str
    """Pixels of the observation, or the name of a feature."""
    controls: tuple[Box | str, ...] = field(repr=False)
    """What was hidden in its place in each control episode."""
    clean: Evaluation = field(repr=False)
    returns: Array = field(repr=False)
    control_returns: Array = field(repr=False)
    change: Estimate
    control_change: Estimate
    beyond_control: Estimate
    notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if isinstance(self.region, str):
            return self.region
        return f"the box {','.join(map(str, self.region))}"

    @property
    def costs(self) -> bool:
        return self.change.high is not None and self.change.high < 0

    @property
    def matters(self) -> bool:
        """Hiding it costs return, and more than the control does."""
        return self.costs and self.beyond_control.high is not None and self.beyond_control.high < 0

    def __str__(self) -> str:
        other = "another feature" if isinstance(self.region, str) else "as much elsewhere"
        if self.change.low is None:
            verdict = "An interval needs 3 episodes or more."
        elif self.costs:
            verdict = (
                "The agent needs it."
                if self.matters
                else "It costs return, but not clearly more than the control."
            )
        else:
            verdict = "These episodes do not show that the agent needs it."
        return (
            f"Hiding {self.name} changes the return of {self.clean.mean:.4g} by "
            f"{self.change:+.3g}; hiding {other}, "
            f"by {self.control_change:+.3g}. {verdict}"
        )
