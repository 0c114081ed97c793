"""The questions that only whole episodes answer: when it fails, what it needs, what breaks it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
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
from rlxray.rollouts.runner import MAX_EPISODE_STEPS, open_runner, torch_threads
from rlxray.rollouts.workers import forked

STEP_BUDGET, LONGEST = 20_000, 2000
"""For the failures, and again for hiding features; and for one episode."""
FEWEST, MOST = 20, 300
MOST_SECONDS = 0.0003
"""Of one step, where episodes count as cheap."""
_SAFE_TO_FORK = ("gymnasium.envs.", "rlxray.envs.")


class _Plan(NamedTuple):
    episodes: int
    steps: int
    disturbed_steps: int
    thorough: bool


class FromEpisodes(NamedTuple):
    failures: Failures | None = None
    needs: FeatureNeeds | None = None
    deployment: StressTest | None = None


@contextmanager
def playing_whole_episodes(
    agent: Agent, episodes: int | None, seed: int, with_deployment: bool, progress: Progress
) -> Iterator[Callable[[Labels], FromEpisodes]]:
    """Gives a function that returns the results. A spare core works on them in the meantime."""
    plan = None if episodes == 0 else _plan(agent, episodes, seed)
    if plan is None:
        yield lambda _: FromEpisodes()
        return

    def finished(
        labels: Labels, wait: Callable[[], tuple[Failures, FeatureNeeds | None]]
    ) -> FromEpisodes:
        each, deployment = int(np.clip(plan.episodes // 15, 4, 20)), None
        if with_deployment:
            deployment = stress_test(
                agent,
                seed,
                episodes=each,
                max_steps=plan.disturbed_steps,
                attacks=False,
                progress=progress,
            )
        failures, needs = wait()
        # Results from another process have lost the agent's identity.
        failures = filmed(agent, replace(failures, scores=replace(failures.scores, labels=labels)))
        needs = needs and replace(needs, clean=replace(needs.clean, labels=labels))
        return FromEpisodes(failures, needs, deployment)

    spare_core = torch.get_num_threads() > 1 and agent.device.type == "cpu" and can_fork()
    if episodes or not (spare_core and agent.env_facts.module.startswith(_SAFE_TO_FORK)):
        yield partial(finished, wait=lambda: _play(agent, plan, seed, progress))
        return
    with (
        forked(lambda *_: _play(agent, plan, seed, silent), 1) as results,
        torch_threads(torch.get_num_threads() - 1),
    ):
        yield partial(finished, wait=lambda: results(lambda: None)[0])


def _plan(agent: Agent, episodes: int | None, seed: int) -> _Plan | None:
    """None if nobody asked for episodes, and they are not cheap."""
    if not (episodes or _is_cheap(agent, seed)):
        return None
    limit = MAX_EPISODE_STEPS if episodes else LONGEST
    trial = evaluate(agent, 3, seed, parallel=3, max_steps=limit)
    if trial.cut.any() and not episodes:
        return None
    affordable = int(STEP_BUDGET / trial.lengths.mean())
    # A disturbed agent may wander for much longer than a sound one.
    disturbed_steps = max(100, 2 * int(trial.lengths.max()))
    thorough = bool(episodes) or affordable >= MOST
    return _Plan(
        episodes or int(np.clip(affordable, FEWEST, MOST)), limit, disturbed_steps, thorough
    )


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
    agent: Agent, plan: _Plan, seed: int, progress: Progress
) -> tuple[Failures, FeatureNeeds | None]:
    failures = find_failures(
        agent, plan.episodes, seed, film=False, max_steps=plan.steps, progress=progress
    )
    first = rollout(agent, frames=1, seed=seed, film=False)
    features = Features.of(parts_of(first.observations), first.labels)
    groups = features.natural_groups()
    count = len(features.grouped(groups))
    if not count or (count > MANY_FEATURES and plan.steps == LONGEST):
        return failures, None
    return failures, ablate_features(
        agent,
        int(np.clip(plan.episodes // count, 3, 50)),
        seed,
        groups=groups,
        find_droppable=plan.thorough,
        max_steps=plan.disturbed_steps,
        progress=progress,
    )
