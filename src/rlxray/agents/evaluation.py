"""`evaluate`: seeded scores of whole episodes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from rlxray.agents.agent import Agent
from rlxray.agents.arena import MAX_EPISODE_STEPS, Disturb, Game, check_seed, open_arena
from rlxray.agents.checking import require_agent
from rlxray.agents.forking import can_fork, run_shares
from rlxray.agents.results import Evaluation, Labels
from rlxray.agents.summarising import labels_in
from rlxray.errors import require_positive
from rlxray.progress import Progress, silent

_SIMULATORS = ("ale_py.", "gymnasium.envs.mujoco.", "gymnasium.envs.box2d.")
"""Their steps cost more than the network's, and they hold nothing that a fork would break."""


class Result(NamedTuple):
    number: int
    score: float
    length: int
    cut: bool
    kept: Any


def evaluate(
    agent: Agent,
    episodes: int = 10,
    seed: int = 0,
    *,
    parallel: int = 32,
    max_steps: int = MAX_EPISODE_STEPS,
    progress: Progress = silent,
) -> Evaluation:
    """Score `episodes` episodes, up to `parallel` at a time.

    Episode k is reset with `seed + k` and played to its end, so the choice of episodes depends
    neither on `parallel` nor on which of them end first.
    """
    require_positive(episodes=episodes, parallel=parallel, max_steps=max_steps)
    check_seed(seed)
    require_agent(agent)
    progress("Scoring", 0, episodes)
    seeds = range(seed, seed + episodes)
    labels, games = play_episodes(
        agent, seeds, parallel, max_steps, lambda done: progress("Scoring", done, episodes)
    )
    _, returns, lengths, cut, _ = zip(*games, strict=True)
    return Evaluation(np.array(returns), np.array(lengths), np.array(cut), labels)


def play_episodes(
    agent: Agent,
    seeds: Sequence[int],
    parallel: int,
    max_steps: int,
    advance: Callable[[int], None],
    disturb: Disturb | None = None,
) -> tuple[Labels, list[Result]]:
    """One result for each seed, in their order."""
    processes = _processes(agent, min(len(seeds), parallel))
    # Once torch has differentiated beside a GPU, it refuses to do so in a fork.
    if disturb and torch.accelerator.is_available():
        processes = 1

    def play(share: int, count_one: Callable[[], None]) -> tuple[Labels, list[Result]]:
        mine, rows = list(enumerate(seeds))[share::processes], []
        width = min(parallel // processes, len(mine))
        with open_arena(agent, mine, width, max_steps) as arena, _unwatched(arena.games):
            labels = labels_in(arena)
            while arena.games:
                outputs = arena.think(disturb)
                for game in arena.act(outputs, arena.pick(outputs)):
                    rows.append(Result(game.number, game.score, game.length, game.cut, game.kept))
                    count_one()
        return labels, rows

    shares = run_shares(play, processes, advance)
    return shares[0][0], sorted(row for _, rows in shares for row in rows)


@contextmanager
def _unwatched(games: list[Game]) -> Iterator[None]:
    """LunarLander, if set to draw, simulates exhaust that only drawing clears away."""
    landers = [
        (game.env.unwrapped, game.env.render_mode)
        for game in games
        if type(game.env.unwrapped).__name__ == "LunarLander"
        and game.env.observation_space is game.env.unwrapped.observation_space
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
    return most if agent.env_module.startswith(_SIMULATORS) else 1
