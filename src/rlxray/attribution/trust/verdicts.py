"""The result of `trust_panel`. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate
from rlxray._internal.trees import Array
from rlxray.agents.labels import Labels

YARDSTICKS = ("edges", "motion")
"""Maps that know nothing of the agent."""


@dataclass(frozen=True)
class Randomisation:
    """How each map changes as the network's weights are randomised, from the output down."""

    layers: tuple[str, ...]
    """The deepest layer that each stage has drawn anew, from the output down."""
    correlations: Mapping[str, Array]
    """For each map, (stages,): its rank correlation with the original after each stage."""


@dataclass(frozen=True)
class OnObjects:
    """How much of one map lies on the game's objects."""

    ratio: float
    """The map's share on the objects, over their share of the area. Distractors do not count."""
    distance: float
    """From the map's peak to the nearest object, in pixels: the median over frames."""
    shares: Mapping[str, float]
    """For each object, the share of the map that lies on it."""
    ratios: Mapping[str, float]
    """For each object, that share over its share of the area."""


@dataclass(frozen=True)
class Verdict:
    """The trust panel's judgement of one map."""

    level: Literal["supported", "mixed", "unsupported"]
    """A map is "unsupported" if it misses what moves the output, and "mixed" if doubts remain."""
    text: str
    """The reason, in a sentence."""


@dataclass(frozen=True)
class TrustPanel(Displayable):
    """What `trust_panel` returns: the evidence on each map, and a verdict.

    Each mapping is keyed by the map's name, such as "actor". Beside the agent's maps stand
    yardsticks that know nothing of it: "random", "random_critic", "motion" and "edges".

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> panel = rlxray.trust_panel(agent, rlxray.rollout(agent, frames=48, film=False))
        >>> panel.frames, panel.faithfulness["actor"] > panel.faithfulness["random"]
        (48, True)
    """

    faithfulness: Mapping[str, float]
    """The mean of each curve in `curves`. Higher is better; compare it with the map's baseline."""
    curves: Mapping[str, Array] = field(repr=False)
    """(points,): how far the output moves as the map's highest cells are hidden.

    It is the mean over frames, as a share of how far the output moves with everything hidden.
    """
    hidden_shares: Array = field(repr=False)
    """(points,): the share of the cells that is hidden at each point of the curves."""
    randomisation: Randomisation | None
    """How each map changes with random weights. If it is None, `notes` says why."""
    objects: Mapping[str, OnObjects] | None
    """How much of each map lies on the game's objects, or None if they are unknown."""
    verdicts: Mapping[str, Verdict]
    """Each map's `.level` ("supported", "mixed" or "unsupported"), with the reason in `.text`."""
    frames: int
    """The number of frames that were tested."""
    notes: tuple[str, ...]
    """Tests that were left out and why, and cautions about the others."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""
    titles: Mapping[str, str] = field(repr=False)
    """Each map's name in reports."""
    baselines: Mapping[str, str] = field(repr=False)
    """For each map, the name of the random order that it has to beat."""
    part: str = ""
    """The part of a Dict observation that this is about: its first image, or its widest vector."""
    ranking: tuple[str, ...] = ()
    """The names of the maps of the policy, with the best supported first."""
    advice: str = ""
    """Which map to use and which to avoid, in sentences."""
    leads: Mapping[str, Estimate] = field(default_factory=dict, repr=False)
    """Each map's faithfulness less its baseline's, with a 95% interval over the frames."""
    others: tuple["TrustPanel", ...] = field(default=(), repr=False)
    """A panel for each other part of a Dict observation."""

    @property
    def by_part(self) -> tuple["TrustPanel", ...]:
        """One panel for each part of the observation, starting with this one."""
        return (self, *self.others)
