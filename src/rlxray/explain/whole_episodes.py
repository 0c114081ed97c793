"""The questions that only whole episodes answer: when it fails, what it needs, what breaks it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from rlxray._internal.process import can_fork
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import parts_of
from rlxray.agents.agent import Agent
from rlxray.agents.features import MANY_FEATURES, Features
from rlxray.agents.labels import Labels
from rlxray.robustness.ablate_features import ablate_features
from rlxray.robustness.ablation import FeatureNeeds
from rlxray.robustness.failure_films import filmed
from rlxray.robustness.failures import Failures
from rlxray.robustness.find_failures import find_failures
from rlxray.robustness.stress_report import StressTest
from rlxray.robustness.stress_test import stress_test
from rlxray.rollouts.collect import rollout
from rlxray.rollouts.evaluate import evaluate, unwatched
from rlxray.rollouts.runner import MAX_EPISODE_STEPS, open_runner
from rlxray.rollouts.workers import forked

STEP_BUDGET, LONGEST = 25_000, 2000
"""For the failures, and again for hiding features; and for one episode."""
FEWEST, MOST = 20, 300
MOST_SECONDS = 0.0003
"""Of one step, where episodes count as cheap."""
_SAFE_TO_FORK = ("gymnasium.envs.", "rlxray.envs.")


class FromEpisodes(NamedTuple):
    failures: Failures | None = None
    needs: FeatureNeeds | None = None
    deployment: StressTest | None = None


@contextmanager
def playing_whole_episodes(
    agent: Agent, episodes: int | None, seed: int, with_deployment: bool, progress: Progress
) -> Iterator[Callable[[Labels], FromEpisodes]]:
    """Gives a function that returns the results. A spare core works on them in the meantime."""
    if episodes == 0 or (episodes is None and not _is_cheap(agent, seed)):
        yield lambda _: FromEpisodes()
        return

    def finished(found: FromEpisodes, labels: Labels) -> FromEpisodes:
        """Results from another process have lost the agent's identity."""
        failures, needs, deployment = found
        return FromEpisodes(
            failures
            and filmed(agent, replace(failures, scores=replace(failures.scores, labels=labels))),
            needs and replace(needs, clean=replace(needs.clean, labels=labels)),
            deployment and replace(deployment, labels=labels),
        )

    spare_core = torch.get_num_threads() > 1 and agent.device.type == "cpu" and can_fork()
    if episodes or not (spare_core and agent.env_facts.module.startswith(_SAFE_TO_FORK)):
        yield lambda labels: finished(
            _play(agent, episodes, seed, with_deployment, progress), labels
        )
        return
    with forked(lambda *_: _play(agent, None, seed, with_deployment, silent), 1) as results:
        yield lambda labels: finished(results(lambda: None)[0], labels)


def _is_cheap(agent: Agent, seed: int) -> bool:
    if agent.env_facts.is_atari:
        return False
    with (
        open_runner(agent, enumerate(range(seed, seed + 1000)), 8) as runner,
        unwatched(runner.episodes),
    ):
        seconds: list[float] = []
        while len(seconds) < 12 and sum(seconds) < 0.1:
            start, outputs = time.perf_counter(), runner.forward()
            runner.step(outputs, runner.select_actions(outputs))
            seconds.append((time.perf_counter() - start) / len(runner.episodes))
    return min(seconds) < MOST_SECONDS


def _play(
    agent: Agent, episodes: int | None, seed: int, with_deployment: bool, progress: Progress
) -> FromEpisodes:
    first = rollout(agent, frames=1, seed=seed, film=False)
    features = Features.of(parts_of(first.observations), first.labels)
    groups = features.natural_groups()
    count, limit = len(features.grouped(groups)), MAX_EPISODE_STEPS if episodes else LONGEST
    if not episodes:
        trial = evaluate(agent, 5, seed, max_steps=LONGEST)
        if trial.cut.any():
            return FromEpisodes()
        episodes = int(np.clip(STEP_BUDGET / trial.lengths.mean(), FEWEST, MOST))
    failures = find_failures(agent, episodes, seed, film=False, max_steps=limit, progress=progress)
    # A disturbed agent may wander for much longer than a sound one.
    longest, needs, deployment = 2 * int(failures.scores.lengths.max()), None, None
    if 0 < count <= MANY_FEATURES or (count and limit > LONGEST):
        each = int(np.clip(episodes // count, 3, 50))
        needs = ablate_features(
            agent, each, seed, groups=groups, max_steps=longest, progress=progress
        )
    if with_deployment:
        each = int(np.clip(episodes // 15, 5, 20))
        deployment = stress_test(
            agent, seed, episodes=each, max_steps=longest, attacks=False, progress=progress
        )
    return FromEpisodes(failures, needs, deployment)
