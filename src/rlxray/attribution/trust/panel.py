"""`trust_panel`: every measure on every map, and a verdict for each."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlxray._internal.errors import (
    InputError,
    NotApplicable,
    raise_if_out_of_memory,
    require_positive,
)
from rlxray._internal.image_layout import image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.statistics import mean_with_interval
from rlxray._internal.trees import Array
from rlxray.agents.agent import Agent
from rlxray.agents.devices import full_precision
from rlxray.agents.validation import Inputs, validated
from rlxray.attribution.maps import MethodMap
from rlxray.attribution.method import OwnMethods, parts_by_rank
from rlxray.attribution.registry import methods_with
from rlxray.attribution.scorer import PerturbationScorer
from rlxray.attribution.trust.candidates import candidate_maps, grids_on
from rlxray.attribution.trust.faithfulness import DeletionTest
from rlxray.attribution.trust.objects import object_masks, on_objects
from rlxray.attribution.trust.randomisation import randomisation_check
from rlxray.attribution.trust.verdicts import OnObjects, Randomisation, TrustPanel, Verdict
from rlxray.envs.objects import IRRELEVANT
from rlxray.rollouts.rollout import Rollout

RANDOM_ORDERS = 2
RANDOM_ORDER_FOR = {"actor": "random", "critic": "random_critic"}
RANDOM_TITLES = {"random": "Random map", "random_critic": "Random, for the critic"}
RANDOMISED_IMAGES, RANDOMISED_VECTORS = 8, 48
CLEAR_LEAD = 1.1
OFF_OBJECTS = 2.0
ALIKE = 0.5
"""A map that correlates above this with that of a random network says little of the agent."""


def trust_panel(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    frames: int = 48,
    stride: int = 5,
    sigma: float = 5.0,
    own: OwnMethods = None,
    seed: int = 0,
    progress: Progress = silent,
) -> TrustPanel:
    """Test whether an agent's saliency and attention maps can be believed.

    Each map faces up to three tests. Hiding what it ranks highest should move the output more than
    hiding in a random order. It should change when the network's weights are randomised (Adebayo et
    al., 2018). And where a rollout knows the game's objects, it should favour them.

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, or observations with one row for each frame. It needs 3 frames
            or more.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        frames: The most frames to test on. They are drawn at random from `observations`.
        stride: The distance between the centres of the blurs, in pixels.
        sigma: The standard deviation of each blur's Gaussian mask, in pixels.
        own: Attribution methods of your own: a dict from a name to a function
            `(agent, observations, memory)` that returns a map, or a list of `AttributionMethod`.
        seed: Seeds the choice of frames, the random orders and the random weights.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `TrustPanel` with a verdict on each map, which `write_report` can show.

    Raises:
        NotApplicable: There are too few frames, or no image and no vector of two numbers or more.

    Example:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, frames=48, film=False)
        >>> cart = {"cart": lambda agent, x, memory: x * [1, 1, 0, 0]}  # A map that is wrong.
        >>> rlxray.trust_panel(agent, played, own=cart).verdicts["cart"].level
        'unsupported'
    """
    require_positive(frames=frames, stride=stride, sigma=sigma)
    maps_of = partial(
        candidate_maps, methods=methods_with(own, companions=True), stride=stride, sigma=sigma
    )
    inputs = validated(agent, observations, memory)
    if min(len(inputs), frames) < 3:
        raise NotApplicable("The trust panel needs 3 frames or more.")
    if not (parts := parts_by_rank(inputs)):
        raise NotApplicable("The trust panel needs an image, or a vector of two numbers.")
    rng = np.random.default_rng(seed)
    steps = rng.permutation(len(inputs))[:frames]
    sample, sees_image = inputs[steps], bool(image_parts(inputs.observations))
    progress("Testing the maps", 0, 3)
    maps = maps_of(sample)

    progress("Testing the maps", 1, 3)
    randomised, notes = {}, []
    try:
        few = sample[: RANDOMISED_IMAGES if sees_image else RANDOMISED_VECTORS]
        randomised = randomisation_check(few, maps_of, seed)
    except InputError as error:  # Random weights may give NaN, too.
        raise_if_out_of_memory(error)
        notes.append(f"No randomisation check. {error}".rstrip())

    progress("Testing the maps", 2, 3)
    masks, rollout = None, inputs.played
    try:
        if isinstance(rollout, Rollout) and (sees_image or rollout.objects):
            masks = object_masks(rollout, steps)
    except NotApplicable as error:
        notes.append(str(error))
    found: list[TrustPanel] = []
    for part, layout in parts.items():
        with agent.analysing(), full_precision():
            scorer = PerturbationScorer(agent, sample.observations, sample.memory, part)
            delete = DeletionTest(scorer, layout, stride, rng)
            trust = _judged(
                part, maps, delete, randomised.get(part), None if found else masks, sample
            )
        found.append(trust if found else replace(trust, notes=(*notes, *trust.notes)))
    progress("Testing the maps", 3, 3)
    return replace(found[0], others=tuple(found[1:]))


def _judged(
    part: str,
    maps: Mapping[str, MethodMap],
    delete: DeletionTest,
    randomisation: Randomisation | None,
    masks: Mapping[str, Array] | None,
    sample: Inputs,
) -> TrustPanel:
    grids = grids_on(part, maps)
    heads = {name: list(RANDOM_ORDER_FOR).index(maps[name].explains) for name in grids}
    baselines = {name: RANDOM_ORDER_FOR[maps[name].explains] for name in grids}
    changes = {name: delete(grid)[heads[name]] for name, grid in grids.items()}
    chance = np.mean([delete(delete.random_map()) for _ in range(RANDOM_ORDERS)], axis=0)
    changes |= {baselines[name]: chance[head] for name, head in heads.items()}
    every = grids | {"random": delete.random_map()}
    objects = {name: on_objects(grid, masks) for name, grid in every.items()} if masks else None
    areas = {name: change.mean(1) for name, change in changes.items()}
    return TrustPanel(
        {name: float(area.mean()) for name, area in areas.items()},
        {name: change.mean(0) for name, change in changes.items()},
        delete.shares,
        randomisation,
        objects,
        {name: _verdict(name, baselines[name], areas, randomisation, objects) for name in grids},
        len(sample),
        _attention_notes(randomisation),
        sample.labels,
        {name: maps[name].title for name in grids} | RANDOM_TITLES,
        baselines,
        part,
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
    baseline: str,
    areas: Mapping[str, Array],
    randomised: Randomisation | None,
    objects: Mapping[str, OnObjects] | None,
) -> Verdict:
    def beats(other: str) -> bool:
        lead = mean_with_interval(areas[name] - areas[other])
        return (lead.low or 0) > 0 and bool(areas[name].mean() > CLEAR_LEAD * areas[other].mean())

    if not beats(baseline):
        return Verdict("unsupported", "On these frames it does not clearly beat a random order.")
    doubts = []
    if (
        "edges" in areas
        and name != "edges"
        and baseline == RANDOM_ORDER_FOR["actor"]
        and not beats("edges")
    ):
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
