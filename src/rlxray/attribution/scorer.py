"""Running an agent on perturbed copies of some frames, and scoring how far its answer moves."""

from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array, Tree, from_leaves, named_leaves, take
from rlxray.agents.agent import Agent
from rlxray.agents.outputs import as_array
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

    def __call__(self, start: int, count: int, sources: Array, inputs: Tensor) -> Array:
        """(4, perturbed rows): each of `SCORES`, or zero where it does not apply.

        `inputs` holds `count` clean frames from `start` on, then the perturbed rows; `sources`
        says which clean row each of those came from. Sharing a batch with its clean frame keeps
        rounding out of a small difference.
        """
        steps = start + np.concatenate([np.arange(count), sources])
        leaves = {
            name: inputs if name == self.part else leaf[steps]
            for name, leaf in named_leaves(self.observations).items()
        }
        outputs = self.agent(from_leaves(self.observations, leaves), take(self.memory, steps))
        clean = torch.from_numpy(sources).to(outputs.actor.device)
        change = outputs.actor[count:] - outputs.actor[clean]
        if outputs.allowed is not None:
            change = change.where(outputs.allowed[clean], 0)
        scores = np.zeros((len(SCORES), len(sources)), np.float32)
        scores[0] = as_array(change.float().square().sum(1) / 2)
        if outputs.value is not None:
            scores[1] = as_array(
                (outputs.value[count:] - outputs.value[clean]).float().square() / 2
            )
        if not np.isfinite(scores).all():
            frame = start + sources[np.isfinite(scores).all(0).argmin()]
            raise InputError(
                f"The network gives NaN or infinity when frame {frame} is perturbed. "
                "Check that it accepts values between those that the environment produces."
            )
        if outputs.allowed is not None:
            actor, allowed = as_array(outputs.actor), as_array(outputs.allowed)[sources]
            edges = np.cumsum([0, *self.sizes]) if self.sizes else [0, actor.shape[1]]
            for choice in starmap(slice, pairwise(edges)):
                before, after = actor[sources, choice], actor[count:, choice]
                scores[2:] += action_scores(before, after, allowed[:, choice])
        return scores
