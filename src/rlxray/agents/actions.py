"""From a policy's outputs to the actions that an environment takes."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.agents.agent import Agent
from rlxray.agents.decisions import greedy_actions
from rlxray.agents.labels import PlayStyle
from rlxray.agents.outputs import NAME_IT_PROBABILITIES, Outputs, as_array, squashed, sum_to_one


def style_for(agent: Agent, atari: bool) -> PlayStyle:
    """Greedy, except on Atari, where a greedy agent can loop for ever and scores are not greedy."""
    if agent.play == "sample" and "q" in agent.outputs:
        raise InputError("Q-values are not a policy to sample. Play greedy or epsilon-greedy.")
    if agent.play is not None:
        return agent.play
    if not atari or "mean" in agent.outputs:
        return "greedy"
    return "epsilon-greedy" if "q" in agent.outputs else "sample"


def choice_sizes(space: gym.Space[Any]) -> tuple[int, ...]:
    """How many options each discrete choice has. Empty for continuous actions."""
    if isinstance(space, gym.spaces.Discrete):
        return (int(space.n),)
    if isinstance(space, gym.spaces.MultiDiscrete):
        return tuple(int(size) for size in space.nvec.ravel())
    if isinstance(space, gym.spaces.Box):
        return ()
    raise InputError(f"rlxray plays Discrete, MultiDiscrete and Box actions, not {space}.")


class ActionSelector:
    """Picks actions. Each episode draws from its own generator, so batching changes nothing."""

    def __init__(self, agent: Agent, space: gym.Space[Any], style: PlayStyle) -> None:
        self.style = style
        self.sizes = choice_sizes(space)
        self._agent = agent
        self._space: Any = space
        self._width = gym.spaces.flatdim(space)
        self._rows_to_check = 3 if "logits" in agent.outputs else 0

    def __str__(self) -> str:
        if self.style == "epsilon-greedy":
            return f"ε-greedy (ε = {self._agent.epsilon:g})"
        return "sampled" if self.style == "sample" else "greedy"

    def __call__(self, outputs: Outputs, generators: Sequence[np.random.Generator]) -> Array:
        if outputs.actor.shape[1] != self._width or (outputs.kind == "mean") == bool(self.sizes):
            raise InputError(
                f"The network gives {outputs.actor.shape[1]} "
                f"{outputs.kind!r} numbers a step, which "
                f"does not fit the actions {self._space}. Check the environment, and "
                "`outputs`: 'mean' is for Box actions, and 'logits' or 'q' for discrete ones."
            )
        shape = (len(generators), *self._space.shape)
        if not self.sizes:
            action = self._continuous(outputs, generators).reshape(shape)
            return action.clip(self._space.low, self._space.high).astype(self._space.dtype)
        scores = as_array(outputs.masked_actor)
        if self.style == "sample":
            self._check_logits(outputs)
            scores = scores + np.array([rng.gumbel(size=self._width) for rng in generators])
        elif self.style == "epsilon-greedy":
            scores = scores.copy()
            for row, rng in zip(scores, generators, strict=True):
                if rng.random() < self._agent.epsilon:
                    row[:] = np.where(np.isfinite(row), rng.random(self._width), -np.inf)
        return greedy_actions(scores, self.sizes).reshape(shape) + self._space.start

    def _check_logits(self, outputs: Outputs) -> None:
        """Sampled as logits, probabilities play nearly at random. One row could be chance."""
        if self._rows_to_check > 0:
            suspect = sum_to_one(as_array(outputs.actor))
            self._rows_to_check -= len(outputs.actor) if suspect else self._rows_to_check
            if suspect and self._rows_to_check <= 0:
                raise InputError(NAME_IT_PROBABILITIES)

    def _continuous(self, outputs: Outputs, generators: Sequence[np.random.Generator]) -> Array:
        if self.style == "greedy":
            return as_array(outputs.actor)
        if self.style == "epsilon-greedy":
            low, high = (
                np.nan_to_num(b, posinf=1, neginf=-1) for b in (self._space.low, self._space.high)
            )
            return np.array(
                [
                    rng.uniform(low, high).ravel() if rng.random() < self._agent.epsilon else mean
                    for mean, rng in zip(as_array(outputs.actor), generators, strict=True)
                ]
            )
        if outputs.gaussian is None:
            raise InputError("This policy has no 'log_std' output to sample with. Play it greedy.")
        mean, log_std = outputs.gaussian
        noise = torch.from_numpy(np.array([rng.normal(size=self._width) for rng in generators]))
        return as_array(squashed(mean + log_std.exp() * noise.to(mean), self._agent.squash))
