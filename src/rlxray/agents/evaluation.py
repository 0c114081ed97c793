"""`evaluate`: seeded scores of whole episodes."""

import numpy as np

from rlxray.agents.agent import Agent
from rlxray.agents.arena import MAX_EPISODE_STEPS, Game, check_seed, open_arena
from rlxray.agents.results import Evaluation
from rlxray.agents.summarising import labels_in
from rlxray.errors import require_positive
from rlxray.progress import Progress, silent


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

    Episode k is reset with `seed + k` and played to its end, so the result depends neither on
    `parallel` nor on which episodes end first.
    """
    require_positive(episodes=episodes, parallel=parallel, max_steps=max_steps)
    check_seed(seed)
    games: list[Game] = []
    seeds = range(seed, seed + episodes)
    with open_arena(agent, seeds, min(parallel, episodes), max_steps) as arena:
        labels = labels_in(arena)
        progress("Scoring", 0, episodes)
        while arena.games:
            outputs = arena.think()
            if finished := arena.act(outputs, arena.pick(outputs)):
                games += finished
                progress("Scoring", len(games), episodes)
    games.sort(key=lambda game: game.seed)
    return Evaluation(
        returns=np.array([game.score for game in games]),
        lengths=np.array([game.length for game in games]),
        cut=np.array([game.cut for game in games]),
        labels=labels,
    )
