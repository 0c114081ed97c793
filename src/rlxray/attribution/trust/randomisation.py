"""The randomisation check (Adebayo et al., 2018): a map of the agent must need its weights."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from rlxray._internal.errors import NotApplicable, blaming
from rlxray._internal.trees import Array, Tree
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import with_own_weights
from rlxray.agents.validation import Inputs
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import MethodMap
from rlxray.attribution.trust.candidates import grids_on
from rlxray.attribution.trust.verdicts import YARDSTICKS, Randomisation

MOST_STAGES, DRAWS = 3, 3
"""The last stage, which decides, is drawn several times."""


def randomisation_check(
    inputs: Inputs,
    maps_of: Callable[[Inputs], Mapping[str, MethodMap]],
    true: Mapping[str, MethodMap],
    seed: int,
) -> dict[str, Randomisation]:
    """In a copy, each weight is drawn from a normal of its tensor's spread, and biases are 0.

    `true` holds the agent's maps and the yardsticks, and its frames begin with those of `inputs`.
    The result is by part of the observation.
    """
    if any("ScriptModule" in type(part).__name__ for part in inputs.agent.module.modules()):
        raise NotApplicable("The layers of a TorchScript module cannot be watched or replaced.")
    with blaming("A copy of the network fails", "", raises=NotApplicable):
        randomised = replace(inputs.agent, module=with_own_weights(inputs.agent.module))
    first_frame = inputs[:1]
    layers = _layers_as_run(randomised, first_frame.observations, first_frame.memory)[::-1]
    if not layers:
        raise NotApplicable("The policy runs no torch layer with weights.")
    # The first stage is the two last layers, since an actor and a critic each have one.
    ends = np.unique(np.linspace(min(2, len(layers)), len(layers), MOST_STAGES).round()).astype(int)
    generator = torch.Generator().manual_seed(seed)
    stages = []
    for first, end in (*zip((0, *ends), ends, strict=False), *[(0, len(layers))] * (DRAWS - 1)):
        for _, layer in layers[first:end]:
            _draw_anew(layer, generator)
        stages.append(maps_of(replace(inputs, agent=randomised)))
    names = tuple(layers[end - 1][0] for end in ends)
    return {
        part: Randomisation(
            names, _correlations(grids_on(part, true), [grids_on(part, stage) for stage in stages])
        )
        for part in true["motion"].grids
    }


def _correlations(true: Mapping[str, Grid], stages: list[Mapping[str, Grid]]) -> dict[str, Array]:
    """Among the cells that could have mattered. Any two maps agree that empty ground does not."""
    motion = true["motion"]
    stride = int(motion.rows.step)
    correlations = {name: np.ones(len(stages) - DRAWS + 1) for name in YARDSTICKS if name in true}
    for name in [name for name in true if name not in YARDSTICKS]:
        ours, found = true[name].pooled(stride).values, np.full(len(stages), np.nan)
        for index, stage in enumerate(stages):
            if name in stage:
                theirs = stage[name].pooled(stride).values
                used = motion.values[: len(theirs)] > 0
                found[index] = rank_correlation(ours[: len(theirs)], theirs, used)
        correlations[name] = np.append(found[:-DRAWS], found[-DRAWS:].mean())
    return correlations


def rank_correlation(true: Array, other: Array, used: Array) -> float:
    """Spearman's over the `used` cells, averaged over frames. A map that went flat counts as 0."""
    found = []
    for ours, theirs, cells in zip(true, other, used, strict=True):
        if cells.any() and np.ptp(ours[cells]):
            ranks = _ranks(ours[cells]), _ranks(theirs[cells])
            found.append(np.corrcoef(ranks)[0, 1] if np.ptp(ranks[1]) else 0)
    return float(np.mean(found)) if found else float("nan")


def _ranks(values: Array) -> Array:
    """Ties share their mean rank. Importing SciPy's takes longer than the whole check."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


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
    for name, weight in layer.named_parameters(recurse=False):
        # A trained layer's negative means would silence every ReLU, and any map would pass.
        noise = torch.randn(weight.shape, generator=generator).to(weight) * ("bias" not in name)
        gain = weight.mean() if weight.ndim == 1 and "bias" not in name else 0
        weight.copy_(gain + weight.std(correction=0) * noise)
