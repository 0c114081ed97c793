"""`explain_agent`: what `rlxray explain` does, as a function."""

from typing import Any

from rlxray.agents.agent import Agent
from rlxray.agents.rollouts import rollout
from rlxray.errors import NotApplicable, require_positive
from rlxray.explain.explanation import Explanation
from rlxray.explain.moments import key_moments
from rlxray.explain.replay import check_replay
from rlxray.progress import Progress, silent
from rlxray.saliency.perturbation import saliency_maps
from rlxray.stability.stress import stress_test
from rlxray.stability.unstable import unstable_directions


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
    progress: Progress = silent,
) -> Explanation:
    """Film `frames` steps, after `skip` unfilmed ones, and run every analysis on them.

    `replay_episodes` whole episodes check that the agent was loaded right; 0 skips that.
    `stress`, or either of its options, adds a `stress_test`.
    """
    require_positive(frames=frames, stride=stride, sigma=sigma, temperature=temperature)
    played = rollout(agent, seed=seed, frames=frames, skip=skip, progress=progress)
    findings = check_replay(agent, replay_episodes, seed, progress)
    maps = saliency_maps(
        agent, played.observations, played.memory, stride=stride, sigma=sigma, progress=progress
    )
    weak = tested = reason = None
    common: dict[str, Any] = {"temperature": temperature, "progress": progress}
    try:
        weak = unstable_directions(agent, played.observations, played.memory, **common)
    except NotApplicable as error:
        reason = str(error)
    if weak and (stress or stress_episodes or stress_steps):
        tested = stress_test(
            agent, seed, episodes=stress_episodes, max_steps=stress_steps, **common
        )
    return Explanation(played, maps, key_moments(played), findings, weak, tested, reason)
