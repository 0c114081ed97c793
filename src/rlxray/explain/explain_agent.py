"""`explain_agent`: what `rlxray explain` does, as a function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch

from rlxray._internal.errors import NotApplicable, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray.agents.agent import Agent
from rlxray.agents.validation import validated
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
from rlxray.explain.moments import key_moments
from rlxray.explain.shortcut import check_shortcut
from rlxray.robustness.ablation import AblationResult
from rlxray.robustness.stress_test import stress_test
from rlxray.robustness.unstable_directions import unstable_directions
from rlxray.rollouts.collect import rollout


def explain_agent(
    agent: Agent,
    frames: int = 500,
    seed: int = 0,
    *,
    skip: int = 0,
    stride: int = 5,
    sigma: float = 5.0,
    temperature: float = 1.0,
    replay_episodes: int = 5,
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
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        frames: The number of steps to film and analyse.
        seed: Seeds the episodes, and every random choice of the analyses.
        skip: The number of steps to play before filming starts.
        stride: The distance between the centres of the blurs, in pixels.
        sigma: The standard deviation of each blur's Gaussian mask, in pixels.
        temperature: The softmax temperature for `unstable_directions` and `stress_test`.
        replay_episodes: The number of whole episodes that check that the agent was loaded right. 0
            skips that check.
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

    Example:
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
    played = rollout(agent, seed=seed, frames=frames, skip=skip, objects=objects, progress=progress)
    findings = check_replay(agent, replay_episodes, seed, progress)
    inputs = validated(analysed, played)
    maps = saliency_maps(
        analysed, inputs, stride=stride, sigma=sigma, companions=True, own=own, progress=progress
    )

    attention = panel = learning = weak = stressed = not_applicable = None
    ablations: tuple[AblationResult, ...] = ()
    notes = list(played.labels.notes)
    if "attention" in agent.outputs:
        with _noting_why_not(notes):
            attention = attention_maps(analysed, inputs)
    if trust:
        with _noting_why_not(notes):
            panel = trust_panel(
                analysed, inputs, stride=stride, sigma=sigma, own=own, seed=seed, progress=progress
            )
        shortcut, ablations = check_shortcut(agent, played, maps, seed, progress)
        findings = Diagnosis(
            [*findings, *shortcut], findings.checks + shortcut.checks, agent.name, agent.identity
        )
    played = replace(played, labels=replace(played.labels, notes=tuple(notes)))
    if earlier:
        before = rollout(agent, seed=seed, frames=skip, film=False) if skip else None
        learning = learning_study(
            [*(each.on(device) for each in earlier), analysed],
            played,
            before=before,
            last_maps=maps,
            stride=stride,
            sigma=sigma,
            progress=progress,
        )
    try:
        weak = unstable_directions(analysed, inputs, temperature=temperature, progress=progress)
    except NotApplicable as error:
        not_applicable = str(error)
    if weak and (stress or stress_episodes or stress_steps):
        stressed = stress_test(
            agent,
            seed,
            episodes=stress_episodes,
            max_steps=stress_steps,
            temperature=temperature,
            progress=progress,
        )
    return Explanation(
        played,
        maps,
        key_moments(played),
        findings,
        weak,
        stressed,
        not_applicable,
        attention,
        panel,
        ablations,
        learning,
    )


@contextmanager
def _noting_why_not(notes: list[str]) -> Iterator[None]:
    try:
        yield
    except NotApplicable as error:
        notes.append(str(error))
