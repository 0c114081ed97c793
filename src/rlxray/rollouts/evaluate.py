"""`evaluate`: seeded scores of whole episodes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from rlxray._internal.errors import require_positive
from rlxray._internal.process import can_fork
from rlxray._internal.progress import Progress, silent
from rlxray.agents.agent import Agent
from rlxray.agents.labels import Labels
from rlxray.agents.output_checks import require_agent
from rlxray.envs.step_info import success_in
from rlxray.rollouts.evaluation import Evaluation
from rlxray.rollouts.play_labels import labels_in
from rlxray.rollouts.runner import (
    MAX_EPISODE_STEPS,
    Actuate,
    Disturb,
    Episode,
    check_seed,
    open_runner,
)
from rlxray.rollouts.workers import run_shares

_SIMULATORS = ("gymnasium.envs.mujoco.", "gymnasium.envs.box2d.")
"""As on Atari, their steps cost more than the network's, and a fork breaks nothing in them."""


class EpisodeResult(NamedTuple):
    number: int
    score: float
    length: int
    cut: bool
    success: float | None
    scratch: Any
    """What a disturbance kept, or what `summarise` made of the episode."""


def evaluate(
    agent: Agent,
    episodes: int = 10,
    seed: int = 0,
    *,
    parallel: int = 32,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> Evaluation:
    """Score an agent over whole, seeded episodes.

    Every episode is played to its end, so the choice of episodes depends neither on `parallel` nor
    on which of them end first.

    Args:
        agent: The agent, from `wrap` or `load_agent`. It needs an environment.
        episodes: The number of episodes to play.
        seed: Episode k is reset with `seed + k`.
        parallel: The most episodes to play at a time.
        max_steps: The number of steps after which an episode is cut short.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        An `Evaluation`, which `write_report` can show. Its `.returns` has shape (episodes,).

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> rlxray.evaluate(agent, episodes=3, max_steps=50).returns.tolist()
        [50.0, 50.0, 50.0]
    """
    require_positive(episodes=episodes, parallel=parallel, max_steps=max_steps)
    check_seed(seed)
    require_agent(agent)
    progress("Scoring", 0, episodes)
    seeds = range(seed, seed + episodes)
    labels, results = play_episodes(
        agent, seeds, parallel, max_steps, lambda done: progress("Scoring", done, episodes)
    )
    return evaluation_of(results, labels)


def evaluation_of(results: Sequence[EpisodeResult], labels: Labels) -> Evaluation:
    _, returns, lengths, cut, flags, _ = zip(*results, strict=True)
    # Some environments set the flag only when they succeed.
    successes = np.array([bool(flag) for flag in flags]) if set(flags) != {None} else None
    return Evaluation(np.array(returns), np.array(lengths), np.array(cut), labels, successes)


def play_episodes(
    agent: Agent,
    seeds: Sequence[int],
    parallel: int,
    max_steps: int,
    advance: Callable[[int], None],
    disturb: Disturb | None = None,
    actuate: Actuate | None = None,
    summarise: Callable[[Episode], Any] = lambda episode: episode.scratch,
) -> tuple[Labels, list[EpisodeResult]]:
    """One result for each seed, in their order."""
    processes = _processes(agent, min(len(seeds), parallel))
    # Once torch has differentiated beside a GPU, it refuses to do so in a fork.
    if disturb and torch.accelerator.is_available():
        processes = 1

    def play(share: int, count_one: Callable[[], None]) -> tuple[Labels, list[EpisodeResult]]:
        mine, rows = list(enumerate(seeds))[share::processes], []
        width = min(parallel // processes, len(mine))
        with open_runner(agent, mine, width, max_steps) as runner, unwatched(runner.episodes):
            labels = labels_in(runner)
            while runner.episodes:
                outputs = runner.forward(disturb)
                for episode in runner.step(outputs, runner.select_actions(outputs), actuate):
                    rows.append(
                        EpisodeResult(
                            episode.number,
                            episode.score,
                            episode.length,
                            episode.cut,
                            success_in(episode.info),
                            summarise(episode),
                        )
                    )
                    count_one()
        return labels, rows

    shares = run_shares(play, processes, advance)
    return shares[0][0], sorted(row for _, rows in shares for row in rows)


@contextmanager
def unwatched(episodes: list[Episode]) -> Iterator[None]:
    """LunarLander, if set to draw, simulates exhaust that only drawing clears away."""
    landers = [
        (episode.env.unwrapped, episode.env.render_mode)
        for episode in episodes
        if type(episode.env.unwrapped).__name__ == "LunarLander"
        and episode.env.observation_space is episode.env.unwrapped.observation_space
    ]
    try:
        for lander, _ in landers:
            lander.render_mode = None
        yield
    finally:
        for lander, mode in landers:
            lander.render_mode = mode


def _processes(agent: Agent, most: int) -> int:
    most = min(most, torch.get_num_threads())
    if most < 2 or agent.device.type != "cpu" or not can_fork():
        return 1
    return most if agent.env_facts.is_atari or agent.env_facts.module.startswith(_SIMULATORS) else 1
