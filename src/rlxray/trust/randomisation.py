"""The randomisation check (Adebayo et al., 2018): a map of the agent must need its weights."""

import copy
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import torch
from scipy.stats import rankdata
from torch import nn

from rlxray.agents.agent import Agent
from rlxray.errors import NotApplicable
from rlxray.saliency.grids import Grid
from rlxray.trees import Array, Tree, take
from rlxray.trust.results import Randomisation

MOST_STAGES = 4


def randomisation_check(
    agent: Agent,
    frames: Tree,
    memory: Tree,
    maps_of: Callable[[Agent, Tree, Tree], Mapping[str, Grid]],
    seed: int,
) -> Randomisation:
    """Each weight of a copy is drawn from a normal with its own tensor's mean and spread."""
    try:
        broken = replace(agent, module=copy.deepcopy(agent.module))
        layers = _layers_as_run(broken, take(frames, slice(1)), take(memory, slice(1)))[::-1]
    except Exception as error:
        raise NotApplicable(f"The network cannot be copied and traced ({error}).") from error
    if not layers:
        raise NotApplicable("The network runs no layer with weights.")
    # The first stage is the two last layers, since an actor and a critic each have one.
    ends = np.unique(np.linspace(min(2, len(layers)), len(layers), MOST_STAGES).round()).astype(int)
    generator = torch.Generator().manual_seed(seed)
    true, stages = maps_of(agent, frames, memory), []
    for first, end in zip((0, *ends), ends, strict=False):
        for _, layer in layers[first:end]:
            _draw_anew(layer, generator)
        stages.append(maps_of(broken, frames, memory))
    correlations = {
        name: np.array([rank_correlation(grid.values, stage[name].values) for stage in stages])
        for name, grid in true.items()
    }
    return Randomisation(tuple(layers[end - 1][0] for end in ends), correlations)


def rank_correlation(true: Array, other: Array) -> float:
    """Spearman's, averaged over frames. A cell that is zero in both is left out: blurring flat
    ground changes nothing for any network. A map that went flat counts as 0."""
    found = []
    for ours, theirs in zip(true.reshape(len(true), -1), other.reshape(len(true), -1), strict=True):
        used = (ours != 0) | (theirs != 0)
        if used.any() and np.ptp(ours[used]):
            ranks = rankdata([ours[used], theirs[used]], axis=1)
            found.append(np.corrcoef(ranks)[0, 1] if np.ptp(ranks[1]) else 0)
    return float(np.mean(found)) if found else float("nan")


def _layers_as_run(agent: Agent, frames: Tree, memory: Tree) -> list[tuple[str, nn.Module]]:
    ran: dict[str, nn.Module] = {}
    with ExitStack() as hooks, agent.analysing():
        for name, layer in agent.module.named_modules():
            if list(layer.parameters(recurse=False)):

                def note(module: nn.Module, *_: object, name: str = name) -> None:
                    ran.setdefault(name.partition(".parametrizations")[0] or "network", module)

                hooks.callback(layer.register_forward_hook(note).remove)
        agent(frames, memory)
    return list(ran.items())


@torch.no_grad()
def _draw_anew(layer: nn.Module, generator: torch.Generator) -> None:
    for weight in layer.parameters(recurse=False):
        noise = torch.randn(weight.shape, generator=generator).to(weight)
        weight.copy_(weight.mean() + weight.std(correction=0) * noise)
