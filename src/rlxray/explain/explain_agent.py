"""`explain_agent`: what `rlxray explain` does, as a function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import ceil, prod, sqrt
from typing import Any

import numpy as np
import torch

from rlxray._internal.errors import InputError, NotApplicable, require_positive
from rlxray._internal.image_layout import image_parts
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import batch_size
from rlxray.agents.agent import Agent
from rlxray.agents.gradients import NO_GRADIENT
from rlxray.agents.numpy_function import NumpyFunction
from rlxray.agents.validation import Inputs, validated
from rlxray.attribution.attention import attention_maps
from rlxray.attribution.method import OwnMethods
from rlxray.attribution.registry import methods_with
from rlxray.attribution.saliency import saliency_maps
from rlxray.attribution.trust.panel import trust_panel
from rlxray.diagnosis.finding import Diagnosis
from rlxray.envs.objects import FindObjects
from rlxray.explain.explanation import Explanation
from rlxray.explain.learning_study import check_same_view, learning_study
from rlxray.explain.load_check import check_replay
from rlxray.explain.logged_inputs import inputs_from
from rlxray.explain.moments import key_moments
from rlxray.explain.observation_drift import observation_drift
from rlxray.explain.reasons import reasons_for
from rlxray.explain.shortcut import check_shortcut
from rlxray.explain.whole_episodes import playing_whole_episodes
from rlxray.loaders.observations import logged_observations
from rlxray.robustness.direction_effect import effect_of
from rlxray.robustness.stress_test import stress_test
from rlxray.robustness.unstable_directions import unstable_directions
from rlxray.rollouts.collect import rollout
from rlxray.rollouts.rollout import Rollout

FRAMES, LOGGED_VECTORS = 500, 2000
PAPER_STRIDE, MOST_BLURS = 5, 1400


def explain_agent(
    agent: Agent,
    frames: int | None = None,
    seed: int = 0,
    *,
    observations: Any = None,
    skip: int = 0,
    stride: int | None = None,
    sigma: float | None = None,
    temperature: float = 1.0,
    replay_episodes: int = 5,
    episodes: int | None = None,
    stress: bool = False,
    stress_episodes: int | None = None,
    stress_steps: int | None = None,
    trust: bool = True,
    objects: FindObjects | None = None,
    earlier: Sequence[Agent] = (),
    own: OwnMethods = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> Explanation:
    """Play an agent and run every analysis that suits it, as `rlxray explain` does.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment or `observations`.
        frames: The number of steps to film and analyse. The default is 500, or up to 2,000 logged
            vectors.
        seed: Seeds the episodes, and every random choice of the analyses.
        observations: Logged observations to analyse, in place of play: an array with one row for
            each step, a data frame, a .npy, .npz, CSV or Parquet file, or a recorded run's folder.
        skip: The number of steps to play before filming starts.
        stride: The distance between the centres of the blurs, in pixels. The default is 5, or as
            much more as keeps a large image to about 1,400 blurs.
        sigma: The standard deviation of each blur's Gaussian mask, in pixels. The default is 5, and
            grows with the stride if that is chosen for a large image.
        temperature: The softmax temperature for `unstable_directions` and `stress_test`.
        replay_episodes: The number of whole episodes that check that the agent was loaded right. 0
            skips that check, and makes 0 the default of `episodes`.
        episodes: The number of episodes for `find_failures`. About as many go to `ablate_features`,
            and to delays and noise. By default they are played only if they are cheap.
        stress: Whether to add a `stress_test`. Giving either of the next two also adds it.
        stress_episodes: The stress test's `episodes`.
        stress_steps: The stress test's `max_steps`.
        trust: False leaves out the `trust_panel` and the `shortcut` check, which hides any small,
            fixed region that holds much of the saliency to see if the agent needs it.
        objects: A function that says where the game's objects are, as for `rollout`.
        earlier: Agents, such as earlier checkpoints, to show the same frames in a `learning_study`.
        own: Attribution methods of your own: a dict from a name to a function
            `(agent, observations, memory)` that returns a map, or a list of `AttributionMethod`.
        device: Where to compute the maps, their tests and the directions. The agent plays where it
            already is, so a seed gives the same episodes.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `Explanation`, which `write_report` can show.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> found = rlxray.explain_agent(agent, frames=8, replay_episodes=0)
        >>> found.maps.actor.shape, found.trust.frames
        ((8, 4), 8)
    """
    require_positive(frames=frames, stride=stride, sigma=sigma, temperature=temperature)
    methods_with(own, companions=True)  # A wrong name fails before the long work.
    analysed = agent.on(device)
    if earlier:
        check_same_view([*earlier, agent])
    stress = bool(stress or stress_episodes or stress_steps)
    if observations is not None and (
        earlier or objects or ((stress or episodes) and not agent.make_env)
    ):
        raise InputError(
            "Stress, episodes, objects and earlier agents need play, so they need --env."
        )
    if episodes is None and not (replay_episodes and observations is None and agent.make_env):
        episodes = 0
    if (episodes or 0) < 0:
        raise InputError(f"episodes must be zero or more, but it is {episodes}.")
    with playing_whole_episodes(agent, episodes, seed, not stress, progress) as from_episodes:
        if observations is None:
            played = rollout(
                agent,
                seed=seed,
                frames=frames or FRAMES,
                skip=skip,
                objects=objects,
                progress=progress,
            )
            findings = check_replay(agent, replay_episodes, seed, progress)
            inputs = validated(analysed, played)
        else:
            played, (inputs, findings) = None, _without_play(analysed, observations, frames, skip)
        usual = PAPER_STRIDE if stride else _stride_for(inputs)
        grid: dict[str, Any] = {"stride": stride or usual, "sigma": sigma or float(usual)}
        grid["progress"] = progress
        found = _of_frames(inputs, findings, trust, own, temperature, seed, grid)
        failures, needs, deployment = from_episodes(found.labels)
    found = replace(found, failures=failures, needs=needs, deployment=deployment)
    if trust and played:
        shortcut, hidden = check_shortcut(agent, played, found.maps, seed, progress)
        checks = findings.checks + shortcut.checks
        findings = Diagnosis([*findings, *shortcut], checks, agent.name, agent.identity)
        found = replace(found, findings=findings, hidden=hidden)
    if earlier and found.played:
        before = rollout(agent, seed=seed, frames=skip, film=False) if skip else None
        agents = [*(each.on(device) for each in earlier), analysed]
        learning = learning_study(agents, found.played, before=before, last_maps=found.maps, **grid)
        found = replace(found, learning=learning)
    if stress:
        test = stress_test(
            agent,
            seed,
            episodes=stress_episodes,
            max_steps=stress_steps,
            temperature=temperature,
            progress=progress,
        )
        found = replace(found, stress=test)
    return found


def _stride_for(inputs: Inputs) -> int:
    areas = [prod(layout.size) for _, layout in image_parts(inputs.observations).values()]
    return max(PAPER_STRIDE, ceil(sqrt(max(areas, default=0) / MOST_BLURS)))


def _of_frames(
    inputs: Inputs,
    findings: Diagnosis,
    trust: bool,
    own: OwnMethods,
    temperature: float,
    seed: int,
    grid: dict[str, Any],
) -> Explanation:
    """Every analysis that needs only the frames. `grid` has the stride, sigma and progress."""
    agent, progress = inputs.agent, grid["progress"]
    maps = saliency_maps(agent, inputs, companions=True, own=own, **grid)
    attention = panel = shapley = weak = not_applicable = None
    notes = list(inputs.labels.notes)
    if isinstance(agent.module, NumpyFunction):
        notes.append("Jacobian saliency and unstable directions are left out. " + NO_GRADIENT)
    if "attention" in agent.outputs:
        with _noting_why_not(notes):
            attention = attention_maps(agent, inputs)
    if trust:
        with _noting_why_not(notes):
            panel = trust_panel(agent, inputs, own=own, seed=seed, **grid)
    with _noting_why_not(notes):
        shapley = reasons_for(inputs, seed, progress)
    try:
        weak = unstable_directions(agent, inputs, temperature=temperature, progress=progress)
        with suppress(InputError):  # Frames that are all alike give a push no size.
            weak = replace(weak, effect=effect_of(weak.vector, inputs, seed))
    except NotApplicable as error:
        not_applicable = str(error)
    labels = replace(inputs.labels, notes=tuple(notes))
    played = replace(inputs.played, labels=labels) if isinstance(inputs.played, Rollout) else None
    moments, maps = key_moments(played, weak) if played else (), replace(maps, labels=labels)
    return Explanation(
        played,
        maps,
        moments,
        findings,
        weak,
        None,
        not_applicable,
        attention,
        panel,
        shapley=shapley,
    )


def _without_play(
    agent: Agent, observations: Any, frames: int | None, skip: int
) -> tuple[Inputs, Diagnosis]:
    logged = logged_observations(agent, observations)
    count = batch_size(logged.observations)
    if skip >= count:
        raise InputError(f"There are only {count:,} observations, so skip fewer.")
    frames = frames or (FRAMES if image_parts(logged.observations) else LOGGED_VECTORS)
    rows = np.linspace(skip, count - 1, min(frames, count - skip)).round().astype(int)
    if len(rows) < count - skip:
        thinned = f"{len(rows):,} of the {count:,} observations are shown, evenly spread."
        logged = replace(logged, notes=(*logged.notes, thinned))
    inputs = inputs_from(agent, logged, rows)
    finding, outcome = observation_drift((agent, logged.observations, inputs.labels))
    return inputs, Diagnosis(filter(None, [finding]), [outcome], agent.name, agent.identity)


@contextmanager
def _noting_why_not(notes: list[str]) -> Iterator[None]:
    try:
        yield
    except NotApplicable as error:
        notes.append(str(error))
