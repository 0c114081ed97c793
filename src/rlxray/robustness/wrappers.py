"""Attacks and shifts as Gymnasium wrappers."""

import copy
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Tree, parts_of, stack, take
from rlxray.agents.agent import Agent
from rlxray.agents.memory import action_mask, next_memory, takes_action_mask, with_action_masks
from rlxray.agents.output_checks import require_agent
from rlxray.envs.spaces import space_parts
from rlxray.robustness.attacks.attack import Attacker
from rlxray.robustness.ranges import range_of
from rlxray.robustness.shifts import Shifter
from rlxray.rollouts.collect import rollout

REFERENCE_FRAMES = 500


class ShiftWrapper(gym.ObservationWrapper[Any, Any, Any]):
    """A Gymnasium wrapper that applies the same `shift` to every observation.

    Args:
        env: An environment whose observations hold an image.
        method: The name of the shift, such as "blur" or "rotation".
        strength: How strong it is, in the units and with the defaults that `shift` gives.
        seed: Picks the direction of a translation, and the corners of a perspective.

    Examples:
        >>> env = rlxray.ShiftWrapper(gym.make("rlxray/Catch-v0"), "brightness", 0.2)
        >>> observation, info = env.reset(seed=0)
        >>> int(observation.min())  # The black background has turned grey.
        51
    """

    def __init__(
        self, env: gym.Env[Any, Any], method: str, strength: float | None = None, *, seed: int = 0
    ) -> None:
        super().__init__(env)
        self._arguments, self._seed = (method, strength), seed
        self._shifter: Shifter | None = None
        # It fails now if it must. The first real observation gives an unbounded image its range.
        Shifter(
            method, strength, _any_observation(env.observation_space), env.observation_space, seed
        )

    def observation(self, observation: Any) -> Any:
        """Shift one observation.

        Args:
            observation: An observation of the wrapped environment, without a batch axis.

        Returns:
            The shifted observation, of the same shape and dtype.
        """
        batch = stack([observation])
        self._shifter = self._shifter or Shifter(
            *self._arguments, batch, self.observation_space, self._seed
        )
        return take(self._shifter(batch), 0)


class AttackWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """A Gymnasium wrapper that applies an `attack` to every observation, which then is float32.

    It follows a recurrent agent's memory by itself. `info["attack_succeeded"]` says whether the
    attack changed the greedy action.

    Args:
        env: The environment whose observations are attacked.
        agent: The agent that the attack is aimed at.
        method: The name of the attack, as for `attack`.
        budget: How far any one number may move, as a share of its range, as for `attack`.
        seed: Seeds the attack's random starts, and any play that is needed for `reference`.
        reference: Observations that give unbounded features their scale. By default they come from
            the agent's own play.

    Examples:
        >>> net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(84 * 84, 3))
        >>> agent = rlxray.wrap(net, "q")
        >>> env = rlxray.AttackWrapper(gym.make("rlxray/Catch-v0"), agent, "fgsm", 8 / 255)
        >>> observation, info = env.reset(seed=0)
        >>> observation.shape, observation.dtype.name, "attack_succeeded" in info
        ((84, 84, 1), 'float32', True)
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        agent: Agent,
        method: str = "pgd",
        budget: float | None = None,
        *,
        seed: int = 0,
        reference: Any = None,
    ) -> None:
        super().__init__(env)
        require_agent(agent)
        seen = env.observation_space
        self._agent = replace(agent, known_spaces=(seen, env.action_space), make_env=None)
        if reference is None:
            reference = _any_observation(seen)
            boxes = [p for p in space_parts(seen).values() if isinstance(p, gym.spaces.Box)]
            if any(range_of("", box.low[None].clip(0, 0), box).unbounded.any() for box in boxes):
                reference = _own_play(agent, seed)
        self._attacker = Attacker(self._agent, parts_of(reference))
        self._method, self._budget = method, self._attacker.budget_for(method, budget)
        self._seed, self._generator = seed, np.random.default_rng(seed)
        self.observation_space = _in_floats(env.observation_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Start an episode, and reset the agent's memory.

        Args:
            seed: Seeds the environment and, with the wrapper's own seed, the attack.
            options: Passed on to the environment.

        Returns:
            The attacked first observation, and the info with `attack_succeeded`.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._generator = np.random.default_rng([self._seed, seed])
        self._memory = self._agent.fresh_memory(1)
        return self._attacked(observation, info)

    def step(self, action: Any) -> Any:
        """Take a step, and attack the observation that follows.

        Args:
            action: The action for the environment.

        Returns:
            Gymnasium's (observation, reward, terminated, truncated, info), with the observation
            attacked and `attack_succeeded` in the info.
        """
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._memory is not None:
            with self._agent.analysing():
                outputs = self._agent(self._shown, self._memory)
            self._memory = next_memory(self._agent, self._memory, outputs, [action], [reward])
        observation, info = self._attacked(observation, info, over=terminated or truncated)
        return observation, reward, terminated, truncated, info

    def _attacked(
        self, observation: Any, info: dict[str, Any], over: bool = False
    ) -> tuple[Tree, dict[str, Any]]:
        batch = stack([observation])
        # A finished episode may allow no action at all.
        if takes_action_mask(self._memory) and not over:
            self._memory = with_action_masks(self._memory, [action_mask(self.env, info)])
        moved, succeeded, *_ = self._attacker(
            self._method, batch, self._memory, np.array([self._budget]), [self._generator]
        )
        self._shown = self._attacker.policy.tree(moved.astype(np.float32), batch)
        return take(self._shown, 0), info | {"attack_succeeded": bool(succeeded[0])}


def _any_observation(space: gym.Space[Any]) -> Tree:
    """A batch of one. The space's own generator is left alone."""
    return stack([copy.deepcopy(space).sample()])


def _own_play(agent: Agent, seed: int) -> Any:
    if agent.make_env is None:
        raise InputError(
            "Some features are unbounded, so a budget is a share of their standard deviation. "
            "Pass reference=observations, or an agent that has an environment of its own."
        )
    return rollout(agent, seed=seed, frames=REFERENCE_FRAMES, film=False).observations


def _in_floats(space: Any) -> Any:
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict([(key, _in_floats(part)) for key, part in space.items()])
    if isinstance(space, gym.spaces.Tuple):
        return gym.spaces.Tuple(map(_in_floats, space))
    if isinstance(space, gym.spaces.MultiBinary):
        return gym.spaces.Box(0, 1, space.shape)
    if isinstance(space, gym.spaces.Box):
        return gym.spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return space
