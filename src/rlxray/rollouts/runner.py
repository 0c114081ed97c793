"""The one play loop: several episodes at a time, with one batched call of the agent a step."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import Array, Tree, map_leaves, named_leaves, stack, take
from rlxray.agents.actions import ActionSelector, style_for
from rlxray.agents.agent import Agent
from rlxray.agents.memory import action_mask, next_memory, with_action_masks
from rlxray.agents.output_checks import check_finite, require_agent
from rlxray.agents.outputs import Outputs
from rlxray.envs.description import describe
from rlxray.envs.fitting_ids import no_environment
from rlxray.envs.make import Env, open_env
from rlxray.envs.spec import is_atari

MAX_EPISODE_STEPS = 108_000
"""Where an episode is cut if its environment never ends it: Atari's own limit, in frames."""
_ENV_REMEDY = "Check that the environment follows Gymnasium's interface."


@dataclass
class Episode:
    """One episode, in progress or over."""

    env: Env
    number: int
    """Its place among all episodes that were asked for."""
    seed: int
    generator: np.random.Generator
    observation: Any
    info: dict[str, Any]
    reward: float = 0.0
    """For the last action."""
    score: float = 0.0
    length: int = 0
    terminated: bool = False
    cut: bool = False
    """Stopped by us, not by the environment."""
    earlier_info: dict[str, Any] = field(default_factory=dict)
    """That of the step before."""
    start: Any = None
    """A copy of the first observation."""
    scratch: Any = None
    """Whatever a disturbance keeps for this episode."""


Disturb = Callable[[Tree, Tree, Sequence[Episode]], Tree]
"""From a batch of observations, their memory and their episodes, to what the agent is shown."""
Actuate = Callable[[Array, Sequence[Episode]], Array]
"""From the actions that the agent chose, and their episodes, to what the environments get."""


class Runner:
    """Plays one episode for each numbered seed, in order, on whichever environment is free."""

    def __init__(
        self, agent: Agent, envs: list[Env], seeds: Iterable[tuple[int, int]], max_steps: int
    ) -> None:
        self.agent = agent
        self.selector = ActionSelector(
            agent, envs[0].action_space, style_for(agent, is_atari(envs[0]))
        )
        with blaming("The environment failed", _ENV_REMEDY):
            self.env_description = describe(envs[0])
        self._seeds = iter(seeds)
        self._max_steps = max_steps
        self.episodes = [episode for env in envs if (episode := self._start(env))]
        self.memory = agent.fresh_memory(len(self.episodes))
        """The memory before the current observations, one row an episode."""

    def forward(self, disturb: Disturb | None = None) -> Outputs:
        masks = (action_mask(episode.env, episode.info) for episode in self.episodes)
        self.memory = with_action_masks(self.memory, masks)
        observations = stack([episode.observation for episode in self.episodes])
        if disturb:
            observations = disturb(observations, self.memory, self.episodes)
        outputs = self.agent(observations, self.memory)
        check_finite(outputs, observations, f"at step {self.episodes[0].length}")
        return outputs

    def select_actions(self, outputs: Outputs) -> Array:
        return self.selector(outputs, [episode.generator for episode in self.episodes])

    def step(
        self, outputs: Outputs, actions: Array, actuate: Actuate | None = None
    ) -> list[Episode]:
        """Step every episode, and return those that ended. New ones take their rows."""
        ended, applied = [], actuate(actions, self.episodes) if actuate else actions
        with blaming("The environment failed in a step", _ENV_REMEDY):
            # Discrete actions go in as plain integers, which Gymnasium checks fastest.
            moves = applied.tolist() if applied.ndim == 1 else applied
            for row, (episode, action) in enumerate(zip(self.episodes, moves, strict=True)):
                episode.earlier_info = episode.info
                episode.observation, reward, terminated, truncated, episode.info = episode.env.step(
                    action
                )
                episode.reward = float(reward)
                episode.score += episode.reward
                episode.length += 1
                if terminated or truncated or episode.length >= self._max_steps:
                    episode.terminated = bool(terminated)
                    episode.cut = not (terminated or truncated)
                    ended.append(row)
        rewards = [episode.reward for episode in self.episodes]
        restarted = (
            np.isin(np.arange(len(rewards)), ended) if ended and self.memory is not None else None
        )
        self.memory = next_memory(self.agent, self.memory, outputs, actions, rewards, restarted)
        finished = [self.episodes[row] for row in ended]
        if ended:
            self._replace(ended)
        return finished

    def _start(self, env: Env) -> Episode | None:
        number, seed = next(self._seeds, (0, None))
        if seed is None:
            return None
        with blaming("The environment failed to reset", _ENV_REMEDY):
            observation, info = env.reset(seed=seed)
        # A second word keeps the agent's draws apart from the environment's.
        generator, start = np.random.default_rng([seed, 1]), map_leaves(np.array, observation)
        return Episode(env, number, seed, generator, observation, info, start=start)

    def _replace(self, rows: list[int]) -> None:
        episodes: list[Episode | None] = list(self.episodes)
        for row in rows:
            episodes[row] = self._start(self.episodes[row].env)
        self.memory = take(self.memory, [row for row, episode in enumerate(episodes) if episode])
        self.episodes = [episode for episode in episodes if episode]


@contextmanager
def open_runner(
    agent: Agent,
    seeds: Iterable[tuple[int, int]],
    width: int = 1,
    max_steps: int = MAX_EPISODE_STEPS,
    only_plays: bool = True,
) -> Iterator[Runner]:
    """A runner on `width` environments, which are closed afterwards."""
    require_agent(agent)
    if agent.make_env is None:
        raise no_environment(agent.known_spaces)
    with ExitStack() as cleanup:
        envs: list[Env] = []
        for _ in range(width):
            env = open_env(agent.make_env)
            # `lambda: env` hands out the same one each time, which can hold one episode only.
            if envs and env.unwrapped is envs[0].unwrapped:
                break
            envs.append(env)
            cleanup.callback(env.close)
        cleanup.enter_context(agent.analysing())
        runner = Runner(agent, envs, seeds, max_steps)
        if only_plays and runner.episodes and _is_small(agent, runner.episodes[0].start):
            cleanup.enter_context(torch_threads(1))
        yield runner


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _is_small(agent: Agent, observation: Tree) -> bool:
    """Threads gain nothing on such a network, and on a busy machine they slow it a hundredfold."""
    numbers = sum(np.size(part) for part in named_leaves(observation).values())
    return numbers < 1000 and sum(each.numel() for each in agent.module.parameters()) < 1_000_000


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"The seed must be zero or more, but it is {seed}.")
