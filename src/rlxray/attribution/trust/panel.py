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
from rlxray._internal.trees import Array, spread_evenly
from rlxray.agents.agent import Agent
from rlxray.agents.devices import full_precision
from rlxray.agents.validation import Inputs, validated
from rlxray.attribution.maps import MethodMap
from rlxray.attribution.method import OwnMethods, parts_by_rank
from rlxray.attribution.registry import methods_with
from rlxray.attribution.scorer import PerturbationScorer
from rlxray.attribution.trust.candidates import candidate_maps, grids_on, yardstick_maps
from rlxray.attribution.trust.faithfulness import DeletionTest
from rlxray.attribution.trust.judge import Judge
from rlxray.attribution.trust.objects import object_masks, on_objects
from rlxray.attribution.trust.randomisation import randomisation_check
from rlxray.attribution.trust.verdicts import Randomisation, TrustPanel
from rlxray.rollouts.rollout import Rollout

RANDOM_ORDERS = 2
RANDOM_ORDER_FOR = {"actor": "random", "critic": "random_critic"}
RANDOM_TITLES = {"random": "Random map", "random_critic": "Random, for the critic"}
RANDOMISED_VECTORS, RANDOMISED_IMAGES, RANDOMISED_CELLS = 48, (4, 8), 4000
"""The check takes as many images, within that range, as have that many cells in all."""
USUAL_IMAGES = 31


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

    What a map ranks highest is replaced with the same part of another frame. That should move the
    output more than a random order does, and nearly as far as the best map does. The map should
    also change when the network's weights are randomised (Adebayo et al., 2018). Where a rollout
    knows the game's objects, the map's share on them is given too.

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

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, frames=48, film=False)
        >>> cart = {"cart": lambda agent, x, memory: x * [1, 1, 0, 0]}  # A map that is wrong.
        >>> rlxray.trust_panel(agent, played, own=cart).verdicts["cart"].level
        'unsupported'
    """
    require_positive(frames=frames, stride=stride, sigma=sigma)
    methods = methods_with(own, companions=True)
    inputs = validated(agent, observations, memory)
    if min(len(inputs), frames) < 3:
        raise NotApplicable("The trust panel needs 3 frames or more.")
    if not (parts := parts_by_rank(inputs)):
        raise NotApplicable("The trust panel needs an image, or a vector of two numbers.")
    rng = np.random.default_rng(seed)
    steps = rng.permutation(len(inputs))[:frames]
    sample, sees_image = inputs[steps], bool(image_parts(inputs.observations))
    progress("Testing the maps", 0, 3)
    usual = spread_evenly(inputs.observations, USUAL_IMAGES if sees_image else len(inputs))
    maps_of = partial(candidate_maps, methods=methods, stride=stride, sigma=sigma, reference=usual)
    maps = maps_of(sample) | yardstick_maps(sample, stride, usual)

    progress("Testing the maps", 1, 3)
    randomised, notes = {}, []
    try:
        cells = sum(grid.values[0].size for grid in maps["motion"].grids.values())
        images = int(np.clip(RANDOMISED_CELLS // cells, *RANDOMISED_IMAGES))
        few = sample[: images if sees_image else RANDOMISED_VECTORS]
        randomised = randomisation_check(few, maps_of, maps, seed)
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
    titles = {name: maps[name].title for name in grids} | RANDOM_TITLES
    judge = Judge(grids, areas, baselines, titles, randomisation)
    return TrustPanel(
        {name: float(area.mean()) for name, area in areas.items()},
        {name: change.mean(0) for name, change in changes.items()},
        delete.shares,
        randomisation,
        objects,
        judge.verdicts,
        len(sample),
        _attention_notes(randomisation),
        sample.labels,
        titles,
        baselines,
        part,
        judge.ranking,
        judge.advice,
        judge.leads,
    )


def _attention_notes(randomisation: Randomisation | None) -> tuple[str, ...]:
    if not (randomisation and randomisation.correlations.get("attention", [0])[0] > 0.999):
        return ()
    return (
        "Attention cannot change until its own layers are reached, so only the last stage of "
        "the randomisation check judges it.",
    )
