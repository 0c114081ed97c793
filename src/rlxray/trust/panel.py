"""`trust_panel`: every measure on every map, and a verdict for each."""

from collections.abc import Mapping

import numpy as np

from rlxray.agents.agent import Agent
from rlxray.agents.results import Rollout
from rlxray.agents.steps import checked_steps, full_precision
from rlxray.envs.objects import IRRELEVANT
from rlxray.errors import InputError, NotApplicable, require_positive
from rlxray.progress import Progress, silent
from rlxray.saliency.maps import TITLES
from rlxray.saliency.scoring import Scorer
from rlxray.stability.results import mean_with_interval
from rlxray.trees import Array, take
from rlxray.trust.faithfulness import Deletion
from rlxray.trust.methods import Methods, OwnMap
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
    methods = Methods.of(agent, seen, stride, sigma, own or {})
    progress("Testing the maps", 0, 3)
    grids = methods(agent, seen, memory)

    with agent.analysing(), full_precision():
        delete = Deletion(Scorer(agent, seen, memory, methods.part), methods, rng)
        changes = {name: delete(grid)[int(name == "critic")] for name, grid in grids.items()}
        chance = np.mean([delete(delete.random_map()) for _ in range(RANDOM_ORDERS)], axis=0)
    changes |= {"random": chance[0]} | ({"random_critic": chance[1]} if "critic" in grids else {})
    areas = {name: change.mean(1) for name, change in changes.items()}

    progress("Testing the maps", 1, 3)
    notes, randomised, objects = [], None, None
    few = slice(RANDOMISED_FRAMES[methods.is_image])
    try:
        randomised = randomisation_check(agent, take(seen, few), take(memory, few), methods, seed)
    except InputError as error:  # Random weights may give NaN, too.
        notes.append(f"No randomisation check. {error}")
    if randomised and randomised.correlations.get("attention", [0])[0] > 0.999:
        notes.append(
            "Attention cannot change until its own layers are reached, so only the last stage of "
            "the randomisation check judges it."
        )
    progress("Testing the maps", 2, 3)
    try:
        if methods.is_image or played.objects:
            masks, every = object_masks(played, steps), grids | {"random": delete.random_map()}
            objects = {name: on_objects(grid, masks) for name, grid in every.items()}
    except NotApplicable as error:
        notes.append(str(error))
    progress("Testing the maps", 3, 3)
    return Trust(
        {name: float(area.mean()) for name, area in areas.items()},
        {name: change.mean(0) for name, change in changes.items()},
        delete.shares,
        randomised,
        objects,
        {name: _verdict(name, areas, randomised, objects) for name in grids},
        len(steps),
        tuple(notes),
        played.labels,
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
    if randomised and abs(randomised.correlations[name][-1]) > ALIKE:
        doubts.append("a network of random weights gives much the same map")
    ratios = objects[name].ratios if objects else {}
    if max((r for thing, r in ratios.items() if thing != IRRELEVANT), default=np.inf) < OFF_OBJECTS:
        doubts.append("it hardly favours the game's objects")
    if doubts:
        return Verdict("mixed", f"It beats a random order, but {', and '.join(doubts)}.")
    needs = "" if randomised is None else ", and it needs the agent's weights"
    return Verdict("supported", f"What it marks moves the output{needs}.")
