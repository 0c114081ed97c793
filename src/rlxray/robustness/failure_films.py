"""Films of the worst episodes beside a typical one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlxray._internal.errors import blaming
from rlxray._internal.trees import Array
from rlxray.agents.agent import Agent
from rlxray.envs.camera import Camera
from rlxray.robustness.failures import EpisodeFilm, Failures, PlayedEpisode
from rlxray.rollouts.evaluate import unwatched
from rlxray.rollouts.runner import open_runner

SCREENS = 30
NOT_REPEATABLE = "There is no film: the same seed and actions gave another episode."


def chosen_films(played: Sequence[PlayedEpisode], failed: Array) -> tuple[EpisodeFilm, ...]:
    """Still without their screens. None unless an episode failed."""
    order = np.argsort([each.score for each in played], kind="stable")
    worst, others = order[failed[order]], order[~failed[order]]
    titles = dict(zip(worst, ("The worst", "The next worst"), strict=False))
    titles |= dict.fromkeys(others[len(others) // 2 :][: len(worst) > 0], "A typical one")
    return tuple(
        EpisodeFilm(
            title, played[k], np.unique(np.linspace(0, played[k].length, SCREENS).astype(int))
        )
        for k, title in titles.items()
    )


def filmed(agent: Agent, found: Failures) -> Failures:
    """The actions are replayed, since a batch of another size could round to other ones."""
    films = []
    for film in found.films:
        with open_runner(agent, [(0, film.episode.seed)]) as runner:
            env, score = runner.episodes[0].env, 0.0
            camera = Camera(env, None)
            camera.shoot()
            for actions in np.split(film.episode.actions, film.steps[1:-1]):
                with unwatched(runner.episodes), blaming("The environment failed in a replay", ""):
                    for action in actions.tolist() if actions.ndim == 1 else actions:
                        score += float(env.step(action)[1])
                camera.shoot()
        if camera.trouble or not np.isclose(score, film.episode.score, 1e-3):
            return replace(found, notes=(*found.notes, camera.trouble or NOT_REPEATABLE))
        films.append(replace(film, screens=camera.finish()))
    return replace(found, films=tuple(films))
