"""The results of saliency and attention. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rlxray.agents.results import Decisions, Labels
from rlxray.notebook import Displayable
from rlxray.saliency.grids import Axis, Grid
from rlxray.trees import Array

SCORES = ("actor", "critic", "advantage", "sarfa")
TITLES = {
    "actor": "Actor saliency",
    "critic": "Critic saliency",
    "advantage": "Action-specific",
    "sarfa": "SARFA",
    "jacobian": "Jacobian",
    "attention": "Attention",
    "weighted": "Attention × features",
    "edges": "Edge detector",
    "random": "Random map",
    "random_critic": "Random, for the critic",
}


@dataclass(frozen=True)
class SaliencyMaps(Displayable):
    """Scores for each frame: (frames, rows, columns) on images, (frames, features) on vectors.

    For a Dict observation, each kind of score is a dict of such arrays.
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
    advantage: Any = field(default=None, repr=False)
    """The drop in the greedy action's advantage. None for continuous actions, like `sarfa`."""
    sarfa: Any = field(default=None, repr=False)
    jacobian: Any = field(default=None, repr=False)
    """`jacobian_saliency`, summed over each cell. None unless asked for."""
    memory: Array | None = field(default=None, repr=False)
    """`memory_saliency`. None unless asked for."""

    def __len__(self) -> int:
        return len(self.decisions.policy)

    def of_part(self, part: str) -> dict[str, Array]:
        """Every kind of score that there is, for one part of the observation."""
        kinds = {kind: getattr(self, kind) for kind in (*SCORES, "jacobian")}
        found = {kind: s.get(part) if part and s else s for kind, s in kinds.items()}
        return {kind: scores for kind, scores in found.items() if scores is not None}


@dataclass(frozen=True)
class AttentionMaps(Displayable):
    weights: Array = field(repr=False)
    """(frames, heads, rows, columns), as the network gave them."""
    weighted: Array | None = field(repr=False)
    """α‖z‖, scaled to sum to 1: a cell with a small weight and large features is still used."""
    kinds: tuple[str, ...] | None
    """For each head of S3TA, "what" or "where"."""
    content_shares: Array | None = field(repr=False)
    """For each such head: the content term's share of the spread of its logits."""
    rows: Axis
    columns: Axis
    part: str
    """The image of the observation that it lies on."""
    observations: Any = field(repr=False)
    decisions: Decisions = field(repr=False)
    labels: Labels = field(repr=False)

    def __len__(self) -> int:
        return len(self.weights)

    def grid(
        self, head: int | None = None, *, weighted: bool = False, resized: bool = False
    ) -> Grid:
        """One head, or their mean. `resized` stretches the cells over the image, as is usual,
        though that moves those of overlapping convolutions off their true centres."""
        heads = self.weighted if weighted and self.weighted is not None else self.weights
        values = heads.mean(1) if head is None else heads[:, head]
        if resized:
            return Grid.even(values, (self.rows.pixels, self.columns.pixels))
        return Grid(values, self.rows, self.columns)
