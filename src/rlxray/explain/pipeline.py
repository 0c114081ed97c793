"""`explain_agent`: what `rlxray explain` does, as a function."""

from rlxray.agents.agent import Agent
from rlxray.agents.rollouts import rollout
from rlxray.errors import require_positive
from rlxray.explain.explanation import Explanation
from rlxray.explain.moments import key_moments
from rlxray.explain.replay import check_replay
from rlxray.progress import Progress, silent
from rlxray.saliency.perturbation import saliency_maps


def explain_agent(
    agent: Agent,
    frames: int = 500,
    seed: int = 0,
    *,
    skip: int = 0,
    stride: int = 5,
    sigma: float = 5.0,
    replay_episodes: int = 5,
    progress: Progress = silent,
) -> Explanation:
    """Film `frames` steps, after `skip` unfilmed ones, and run every analysis on them.

    `replay_episodes` whole episodes check that the agent was loaded right; 0 skips that.
    """
    require_positive(frames=frames, stride=stride, sigma=sigma)
    played = rollout(agent, seed=seed, frames=frames, skip=skip, progress=progress)
    findings = check_replay(agent, replay_episodes, seed, progress)
    maps = saliency_maps(
        agent, played.observations, played.memory, stride=stride, sigma=sigma, progress=progress
    )
    return Explanation(played, maps, key_moments(played), findings)
