"""`explain_agent`: what `rlxray explain` does, as a function."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rlxray.agents.agent import Agent
from rlxray.agents.rollouts import rollout
from rlxray.diagnosis.finding import Diagnosis
from rlxray.envs.objects import FindObjects
from rlxray.errors import NotApplicable, require_positive
from rlxray.explain.explanation import Explanation
from rlxray.explain.learning import check_same_view, learning_study
from rlxray.explain.moments import key_moments
from rlxray.explain.replay import check_replay
from rlxray.explain.shortcut import check_shortcut
from rlxray.progress import Progress, silent
from rlxray.saliency.attention import attention_maps
from rlxray.saliency.perturbation import saliency_maps
from rlxray.stability.stress import stress_test
from rlxray.stability.unstable import unstable_directions
from rlxray.trust.panel import trust_panel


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
    progress: Progress = silent,
) -> Explanation:
    """Film `frames` steps, after `skip` unfilmed ones, and run every analysis on them.

    Args:
        replay_episodes: Whole episodes that check that the agent was loaded right; 0 skips that.
        stress: Adds a `stress_test`, as does either of its options.
        trust: False leaves out the `trust_panel` and the `shortcut` check.
        earlier: Agents to replay the same frames through, for a `learning_study`.
    """
    require_positive(frames=frames, stride=stride, sigma=sigma, temperature=temperature)
    if earlier:
        check_same_view([*earlier, agent])
    played = rollout(agent, seed=seed, frames=frames, skip=skip, objects=objects, progress=progress)
    findings = check_replay(agent, replay_episodes, seed, progress)
    steps = agent, played.observations, played.memory
    masks: dict[str, Any] = {"stride": stride, "sigma": sigma, "progress": progress}
    maps = saliency_maps(*steps, companions=True, **masks)
    found: dict[str, Any] = dict.fromkeys(("weak", "stress", "not_applicable"))
    notes = played.labels.notes

    try:
        found["attention"] = attention_maps(*steps) if "attention" in agent.outputs else None
    except NotApplicable as error:
        notes += (str(error),)
    if trust:
        try:
            found["trust"] = trust_panel(agent, played, seed=seed, **masks)
        except NotApplicable as error:
            notes += (str(error),)
        shortcut, found["hidden"] = check_shortcut(agent, played, maps, seed, progress)
        findings = Diagnosis(
            [*findings, *shortcut], findings.checks + shortcut.checks, agent.name, agent.identity
        )
    played = replace(played, labels=replace(played.labels, notes=notes))
    if earlier:
        before = rollout(agent, seed=seed, frames=skip, film=False) if skip else None
        agents = [*earlier, agent]
        found["learning"] = learning_study(agents, played, before=before, known=maps, **masks)

    softmax: dict[str, Any] = {"temperature": temperature, "progress": progress}
    try:
        found["weak"] = unstable_directions(*steps, **softmax)
    except NotApplicable as error:
        found["not_applicable"] = str(error)
    if found["weak"] and (stress or stress_episodes or stress_steps):
        found["stress"] = stress_test(
            agent, seed, episodes=stress_episodes, max_steps=stress_steps, **softmax
        )
    return Explanation(played, maps, key_moments(played), findings, **found)
