"""Running an agent on perturbed copies of some frames, and scoring how far its answer moves."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array, Tree, from_leaves, named_leaves, take
from rlxray.agents.agent import Agent
from rlxray.attribution.action_scores import action_scores

SCORES = ("actor", "critic", "advantage", "sarfa")
"""All four come from the same forward passes."""


@dataclass(frozen=True)
class PerturbationScorer:
    """Scores changes to one part of the observation. The other parts and the memory stay."""

    agent: Agent
    observations: Tree
    memory: Tree
    part: str
    sizes: tuple[int, ...] = ()
    """Of the discrete choices, whose scores are added."""

    @property
    def frames(self) -> Array:
        return named_leaves(self.observations)[self.part]

    def __call__(self, span: slice, sources: Tensor, inputs: Tensor) -> Tensor:
        """(4, perturbed rows) on the device: each of `SCORES`, or zero where it does not apply.

        `inputs` holds the clean frames of `span`, then the perturbed rows; `sources` says which
        clean row each row came from. Sharing a batch with its clean frame keeps rounding out of a
        small difference.
        """
        agent, count = self.agent, span.stop - span.start
        leaves = {
            name: inputs if name == self.part else agent.as_input(leaf[span])[sources]
            for name, leaf in named_leaves(self.observations).items()
        }
        memory = take(agent.as_memory(take(self.memory, span)), sources)
        outputs = agent(from_leaves(self.observations, leaves), memory)
        clean = sources[count:]
        before, after = outputs.actor.index_select(0, clean), outputs.actor[count:]
        change = after - before
        scores = change.new_zeros((len(SCORES), len(clean)), dtype=torch.float32)
        if outputs.allowed is not None:
            allowed, sizes = outputs.allowed.index_select(0, clean), self.sizes or change.shape[1]
            change = change.where(allowed, 0)
            for choice in zip(*(x.split(sizes, 1) for x in (before, after, allowed)), strict=True):
                scores[2:] += action_scores(*choice)
        scores[0] = change.float().square().sum(1) / 2
        if outputs.value is not None:
            scores[1] = (outputs.value[count:] - outputs.value[clean]).float().square() / 2
        return scores


def finite_scores(scores: Array) -> Array:
    """`scores`, of shape (4, frames, ...), unless the network failed on a perturbed frame."""
    finite = np.isfinite(scores[:2]).all(0).reshape(scores.shape[1], -1).all(1)
    if not finite.all():
        raise InputError(
            f"The network gives NaN or infinity when frame {finite.argmin()} is perturbed. "
            "Check that it accepts values between those that the environment produces."
        )
    return scores
