"""`shapley_values`: each feature's signed share of an output (Shapley, 1953)."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.batches import Batches
from rlxray._internal.errors import InputError, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import (
    Array,
    Tree,
    from_leaves,
    named_leaves,
    split,
    spread_evenly,
    take,
)
from rlxray.agents.agent import Agent
from rlxray.agents.devices import float64_device, full_precision, uploaded
from rlxray.agents.features import Features, Groups
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs, Trajectory, as_batch, checked_reference, validated
from rlxray.attribution.coalitions import Coalitions, EverySubset, SampledOrders
from rlxray.attribution.shapley_result import ShapleyValues
from rlxray.attribution.shapley_targets import Choice, Targets, targets_for
from rlxray.rollouts.collect import rollout

MOST_EXACT, PERMUTATIONS = 12, 512
PLAYED_FRAMES, REFERENCE_ROWS = 500, 100
CHUNKS = {"cpu": (4096, 1 << 20), "cuda": (1 << 17, 1 << 25)}
"""The most rows, and numbers, in one call of the network."""


def shapley_values(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    reference: Any = None,
    action: Choice = None,
    versus: Choice = None,
    groups: Groups = None,
    permutations: int | None = None,
    seed: int = 0,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> ShapleyValues:
    """Say why the agent chose an action: how far each feature pushes toward it, or away from it.

    The explained output f is one action's logit or Q-value less another's, one continuous action,
    or the value. With v(C) the mean of f over the reference states, where the features in C are
    taken from the explained state, a feature's value is its mean gain in v over all orders of the
    features. Images and the memory stay as they are.

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, one observation, or observations with one row for each frame.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        reference: The usual states to compare with, as a `Rollout` or with one row for each. The
            default is 100 states of the rollout that was given, or else of the agent's own play.
        action: The action to explain, by number or name, or one for each frame; or "value". The
            default is each frame's best action or, if continuous, the most unusual one.
        versus: The discrete action to compare it with. The default is the best of the others.
        groups: Features that count as one, by name or number, such as `{"legs": [6, 7]}`.
        permutations: The budget for an estimate, as the number of orders that would cost as many
            calls of the network. By default the result is exact for up to 12 features or groups,
            and the budget is 512 beyond that.
        seed: Seeds the sampled orders, and any play.
        device: Where to run the network. By default it runs where it already is.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        `ShapleyValues`, which `write_report` can show. Its `.values` is (frames, features).

    Raises:
        NotApplicable: The agent sees only images.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Identity(), "q")  # The observation is the Q-values.
        >>> usual = np.array([[0.0, 0, 0], [2, 2, 2]])
        >>> why = rlxray.shapley_values(agent, [[4.0, 9, 3]], reference=usual, action=2, versus=0)
        >>> why.values.round(6).tolist()
        [[-3.0, 0.0, 2.0]]
    """
    require_positive(permutations=permutations)
    inputs = validated(agent, *as_batch(agent, observations, memory, reference)).on(device)
    if agent.make_env and not isinstance(observations, Trajectory | Inputs):
        with suppress(InputError):  # Only the environment knows the names.
            inputs = replace(inputs, labels=rollout(agent, frames=1, film=False).labels)
    features = Features.of(inputs.observations, inputs.labels).required("Use saliency_maps.")
    columns, own = features.grouped(groups), features.table(inputs.observations)
    reference = _reference(agent, inputs, reference, seed)
    usual, targets = features.table(reference), targets_for(inputs, reference, action, versus)
    count, donors, where = len(columns), len(usual), inputs.agent.device
    # With very few features, trying every subset costs no more than sampling.
    exact = count <= MOST_EXACT and 2**count <= (2 * count + 2 if permutations else np.inf)
    plan: Coalitions = (
        EverySubset(count, donors, where)
        if exact
        else SampledOrders(count, donors, where, permutations or PERMUTATIONS, seed)
    )
    group_of = np.empty(len(features.names), int)
    for group, members in enumerate(columns.values()):
        group_of[members] = group
    with inputs.agent.analysing(), full_precision():
        found = _values(inputs, features, usual, plan, group_of, targets, progress)
    if not np.isfinite(found).all():
        raise InputError("The network gives NaN or infinity on a mix of a state and the reference.")
    shown = [own[:, k[0]] if len(k) == 1 else np.full(len(own), np.nan) for k in columns.values()]
    return ShapleyValues(
        found[:, :-1],
        list(columns),
        found.sum(1),
        found[:, -1],
        targets.words,
        np.column_stack(shown),
        exact,
        inputs.observations,
        inputs.decisions,
        inputs.labels,
        agent.memory is not None and "memory" in agent.outputs,
    )


def _reference(agent: Agent, inputs: Inputs, given: Any, seed: int) -> Tree:
    if given is not None:
        return checked_reference(inputs, given)
    if not (inputs.played or agent.make_env):
        raise InputError("Pass reference=, some usual states to compare these with.")
    played = inputs.played or rollout(agent, seed=seed, frames=PLAYED_FRAMES, film=False)
    return spread_evenly(checked_reference(inputs, played), REFERENCE_ROWS)


def _values(
    inputs: Inputs,
    features: Features,
    usual: Array,
    plan: Coalitions,
    group_of: Array,
    targets: Targets,
    progress: Progress,
) -> Array:
    """(frames, groups + 1). It is read back from the device once."""
    agent, device = inputs.agent, inputs.agent.device
    own, donors = agent.as_input(features.table(inputs.observations)), agent.as_input(usual)
    contrasts = None if targets.contrasts is None else agent.as_input(targets.contrasts)
    numbers = sum(part[0].size for part in named_leaves(inputs.observations).values())
    rows, most_numbers = CHUNKS.get(device.type, CHUNKS["cpu"])
    batches, groups = Batches(min(rows, most_numbers // numbers)), uploaded(group_of, device)

    def outputs_of(frames: slice, span: slice) -> Tensor:
        mixes = torch.arange(span.start, span.stop, device=device)
        kept = plan.kept(mixes).index_select(1, groups)
        others = donors.index_select(0, mixes // (plan.count // len(donors)))
        mixed = torch.where(kept, own[frames, None], others)
        sources = torch.arange(len(mixed), device=device).repeat_interleave(len(mixes))
        parts = split(mixed.flatten(0, 1), features.shapes)
        for name, image in named_leaves(inputs.observations).items():
            if name not in parts:
                parts[name] = agent.as_input(image[frames])[sources]
        memory = take(agent.as_memory(take(inputs.memory, frames)), sources)
        outputs = agent(from_leaves(inputs.observations, parts), memory)
        if contrasts is None:
            assert outputs.value is not None
            return outputs.value.view(len(mixed), -1)
        scores = outputs.actor.nan_to_num(torch.nan, torch.inf, 0).unflatten(0, mixed.shape[:2])
        return (scores.to(contrasts) @ contrasts[frames, :, None])[..., 0]

    def values_of(frames: slice) -> Tensor:
        outputs = torch.hstack(
            [each for _, each in batches.map(partial(outputs_of, frames), plan.count)]
        )
        progress("Shapley values", frames.stop, len(inputs))
        return plan.values(outputs.to(float64_device(device)).double())

    found = Batches(batches.size // plan.count).map(values_of, len(inputs))
    return as_array(torch.cat([values for _, values in found]))
