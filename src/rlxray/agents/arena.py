"""The one play loop: several episodes at a time, with one batched call of the agent a step."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from rlxray.agents.agent import Agent
from rlxray.agents.checking import check_finite, require_agent
from rlxray.agents.choosing import Chooser, style_for
from rlxray.agents.outputs import Outputs
from rlxray.envs.describing import describe, is_atari
from rlxray.envs.making import Env, open_env
from rlxray.errors import InputError, blaming
from rlxray.trees import Array, Tree, map_leaves, stack, take

MAX_EPISODE_STEPS = 108_000
"""Where an episode is cut if its environment never ends it: Atari's own limit, in frames."""
STEP_INPUTS = ("action_mask", "last_action", "last_reward")
"""The keys of a memory that play fills."""
_ENV_REMEDY = "Check that the environment follows Gymnasium's interface."


@dataclass
class Game:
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
    cut: bool = False
    """Stopped by us, not by the environment."""
    kept: Any = None
    """Whatever a disturbance keeps for this episode."""


Disturb = Callable[[Tree, Tree, Sequence[Game]], Tree]
"""From a batch of observations, their memory and their games, to what the agent is shown."""


class Arena:
    """Plays one episode for each numbered seed, in order, on whichever environment is free."""

    def __init__(
        self, agent: Agent, envs: list[Env], seeds: Iterable[tuple[int, int]], max_steps: int
    ) -> None:
        self.agent = agent
        self.choose = Chooser(agent, envs[0].action_space, style_for(agent, is_atari(envs[0])))
        with blaming("The environment failed", _ENV_REMEDY):
            self.setting = describe(envs[0])
        self._seeds = iter(seeds)
        self._max_steps = max_steps
        self.games = [game for env in envs if (game := self._start(env))]
        self.memory = agent.fresh_memory(len(self.games))
        """The memory before the current observations, one row a game."""

    def think(self, disturb: Disturb | None = None) -> Outputs:
        if isinstance(self.memory, Mapping) and "action_mask" in self.memory:
            masks = [action_mask(game.env, game.info) for game in self.games]
            self.memory = remembering(self.memory, action_mask=masks)
        observations = stack([game.observation for game in self.games])
        if disturb:
            observations = disturb(observations, self.memory, self.games)
        outputs = self.agent(observations, self.memory)
        check_finite(outputs, observations, f"at step {self.games[0].length}")
        return outputs

    def pick(self, outputs: Outputs) -> Array:
        return self.choose(outputs, [game.generator for game in self.games])

    def act(self, outputs: Outputs, actions: Array) -> list[Game]:
        """Step every game, and return those that ended. New ones take their rows."""
        ended = []
        with blaming("The environment failed in a step", _ENV_REMEDY):
            # Discrete actions go in as plain integers, which Gymnasium checks fastest.
            moves = actions.tolist() if actions.ndim == 1 else actions
            for row, (game, action) in enumerate(zip(self.games, moves, strict=True)):
                game.observation, reward, terminated, truncated, game.info = game.env.step(action)
                game.reward = float(reward)
                game.score += game.reward
                game.length += 1
                if terminated or truncated or game.length >= self._max_steps:
                    game.cut = not (terminated or truncated)
                    ended.append(row)
        rewards = [game.reward for game in self.games]
        self.memory = memory_after(self.agent, self.memory, outputs, actions, rewards)
        finished = [self.games[row] for row in ended]
        if ended:
            self._replace(ended)
        return finished

    def _start(self, env: Env) -> Game | None:
        number, seed = next(self._seeds, (0, None))
        if seed is None:
            return None
        with blaming("The environment failed to reset", _ENV_REMEDY):
            observation, info = env.reset(seed=seed)
        # A second word keeps the agent's draws apart from the environment's.
        return Game(env, number, seed, np.random.default_rng([seed, 1]), observation, info)

    def _replace(self, rows: list[int]) -> None:
        games: list[Game | None] = list(self.games)
        self.memory = map_leaves(torch.clone, self.memory)
        for row in rows:
            games[row] = self._start(self.games[row].env)
            map_leaves(
                lambda m, start, row=row: m[row].copy_(start), self.memory, self.agent.memory
            )
        self.memory = take(self.memory, [row for row, game in enumerate(games) if game])
        self.games = [game for game in games if game]


def memory_after(agent: Agent, memory: Tree, outputs: Outputs, actions: Any, rewards: Any) -> Tree:
    return remembering(agent.next_memory(memory, outputs), last_action=actions, last_reward=rewards)


def remembering(memory: Tree, **inputs: Any) -> Tree:
    """`memory` with each of `inputs` that it has a key for."""
    for key in inputs.keys() & memory.keys() if isinstance(memory, Mapping) else ():
        slot = memory[key]
        with blaming(
            f"The memory's {key!r} does not fit", "Give it the shape of one step's value."
        ):
            memory = {
                **memory,
                key: torch.as_tensor(np.array(inputs[key])).to(slot).reshape(slot.shape),
            }
    return memory


@contextmanager
def open_arena(
    agent: Agent,
    seeds: Iterable[tuple[int, int]],
    width: int = 1,
    max_steps: int = MAX_EPISODE_STEPS,
) -> Iterator[Arena]:
    """An arena of `width` environments, which are closed afterwards."""
    require_agent(agent)
    with ExitStack() as cleanup:
        envs: list[Env] = []
        for _ in range(width):
            env = open_env(agent.make_env)
            # `lambda: env` hands out the same one each time, which can hold one game only.
            if envs and env.unwrapped is envs[0].unwrapped:
                break
            envs.append(env)
            cleanup.callback(env.close)
        cleanup.enter_context(agent.analysing())
        yield Arena(agent, envs, seeds, max_steps)


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"The seed must be zero or more, but it is {seed}.")


def action_mask(env: Env, info: Mapping[str, Any]) -> Any:
    if env.has_wrapper_attr("action_masks"):
        return np.hstack(env.get_wrapper_attr("action_masks")())
    if "action_mask" in info:
        return info["action_mask"]
    raise InputError(
        "The agent needs action masks, but the environment gives none. Give it an action_masks() "
        "method or an 'action_mask' in its info, and pass it as --env file.py:function."
    )
