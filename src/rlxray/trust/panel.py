"""`trust_panel`: every measure on every map, and a verdict for each."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from rlxray.agents.agent import Agent
from rlxray.agents.results import Rollout
from rlxray.agents.steps import checked_steps, full_precision
from rlxray.envs.objects import IRRELEVANT
from rlxray.errors import InputError, NotApplicable, raise_if_out_of_memory, require_positive
from rlxray.progress import Progress, silent
from rlxray.saliency.grids import Grid
from rlxray.saliency.maps import TITLES
from rlxray.saliency.scoring import Scorer
from rlxray.stability.results import mean_with_interval
from rlxray.trees import Array, take
from rlxray.trust.faithfulness import Deletion
from rlxray.trust.methods import Methods, OwnMap, grids_by_part
from rlxray.trust.objects import object_masks, on_objects
from rlxray.trust.randomisation import randomisation_check
from rlxray.trust.results import OnObjects, Randomisation, Trust, Verdict

RANDOM_ORDERS = 2
RANDOMISED_FRAMES = {True: 8, False: 48}
"""On images, and on vectors."""
CLEAR_LEAD = 1.1
OFF_OBJECTS = 2.0
ALIKE = 0.5
"""A map that correlates above this with that of a random network says little of the agent."""


def trust_panel(
    agent: Agent,
    played: Rollout,
    *,
    frames: int = 48,
    stride: int = 5,
    sigma: float = 5.0,
    own: Mapping[str, OwnMap] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Trust:
    """Judge saliency and attention on `frames` steps, drawn at random from `played`.

    `own` adds maps of yours, each a function of (agent, observations, memory).
    """
    require_positive(frames=frames, stride=stride, sigma=sigma)
    if not isinstance(played, Rollout):
        raise InputError("trust_panel takes an agent and the result of rlxray.rollout.")
    if not isinstance(own, Mapping | None):
        raise InputError('Give each map a name, as in own={"mine": function}.')
    if taken := (own or {}).keys() & TITLES.keys():
        raise InputError(f"The name {min(taken)!r} is taken. Give your map another.")
    seen, memory, count = checked_steps(agent, played.observations, played.memory)
    if min(count, frames) < 3:
        raise NotApplicable("The trust panel needs 3 frames or more.")
    rng = np.random.default_rng(seed)
    steps = rng.permutation(count)[:frames]
    seen, memory = take(seen, steps), take(memory, steps)
    parts = Methods.for_parts(agent, seen, stride, sigma, own or {})
    progress("Testing the maps", 0, 3)
    grids = grids_by_part(parts, agent, seen, memory)

    progress("Testing the maps", 1, 3)
    few, randomised, notes = slice(RANDOMISED_FRAMES[parts[0].is_image]), {}, []
    try:
        randomised = randomisation_check(
            agent, take(seen, few), take(memory, few), partial(grids_by_part, parts), seed
        )
    except InputError as error:  # Random weights may give NaN, too.
        raise_if_out_of_memory(error)
        notes.append(f"No randomisation check. {error}")

    progress("Testing the maps", 2, 3)
    masks = None
    try:
        masks = object_masks(played, steps) if parts[0].is_image or played.objects else None
    except NotApplicable as error:
        notes.append(str(error))
    labels = replace(played.labels, agent=agent.name, identity=agent.identity)
    found = []
    for methods in parts:
        part, first = methods.part, methods is parts[0]
        with agent.analysing(), full_precision():
            delete = Deletion(Scorer(agent, seen, memory, part), methods, rng)
            changes = _changes(delete, grids[part])
        every = grids[part] | {"random": delete.random_map()}
        objects = (
            {k: on_objects(grid, masks) for k, grid in every.items()} if masks and first else None
        )
        areas = {name: change.mean(1) for name, change in changes.items()}
        randomisation = randomised.get(part)
        found.append(
            Trust(
                {name: float(area.mean()) for name, area in areas.items()},
                {name: change.mean(0) for name, change in changes.items()},
                delete.shares,
                randomisation,
                objects,
                {name: _verdict(name, areas, randomisation, objects) for name in grids[part]},
                len(steps),
                (*notes * first, *_attention_notes(randomisation)),
                labels,
                part,
            )
        )
    progress("Testing the maps", 3, 3)
    return replace(found[0], others=tuple(found[1:]))


def _changes(delete: Deletion, grids: Mapping[str, Grid]) -> dict[str, Array]:
    changes = {name: delete(grid)[int(name == "critic")] for name, grid in grids.items()}
    chance = np.mean([delete(delete.random_map()) for _ in range(RANDOM_ORDERS)], axis=0)
    return (
        changes
        | {"random": chance[0]}
        | ({"random_critic": chance[1]} if "critic" in grids else {})
    )


def _attention_notes(randomisation: Randomisation | None) -> tuple[str, ...]:
    if not (randomisation and randomisation.correlations.get("attention", [0])[0] > 0.999):
        return ()
    return (
        "Attention cannot change until its own layers are reached, so only the last stage of "
        "the randomisation check judges it.",
    )


def _verdict(
    name: str,
    areas: Mapping[str, Array],
    randomised: Randomisation | None,
    objects: Mapping[str, OnObjects] | None,
) -> Verdict:
    def beats(other: str) -> bool:
        lead = mean_with_interval(areas[name] - areas[other])
        return (lead.low or 0) > 0 and areas[name].mean() > CLEAR_LEAD * areas[other].mean()

    if not beats("random_critic" if name == "critic" else "random"):
        return Verdict("unsupported", "On these frames it does not clearly beat a random order.")
    doubts = []
    if "edges" in areas and name not in ("critic", "edges") and not beats("edges"):
        doubts.append("it does not clearly beat an edge detector")
    alike = randomised.correlations[name][-1] if randomised else np.nan
    if np.isnan(alike):
        doubts.append("it could not be compared with the map of an untrained network")
    elif alike > ALIKE:
        doubts.append("a network of random weights gives much the same map")
    if objects:
        ratios = [ratio for thing, ratio in objects[name].ratios.items() if thing != IRRELEVANT]
        if not any(ratio >= OFF_OBJECTS for ratio in ratios):
            doubts.append("it hardly favours the game's objects")
    if doubts:
        return Verdict("mixed", f"It beats a random order, but {', and '.join(doubts)}.")
    return Verdict("supported", "What it marks moves the output, and it needs the agent's weights.")
