"""`Agent`: one differentiable view of any policy."""

import copy
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID, uuid4

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from rlxray._internal.errors import NetworkError, blaming
from rlxray._internal.trees import Tree, batch_size, map_leaves
from rlxray.agents.devices import CPU, uploaded, usable_device
from rlxray.agents.labels import Labels, PlayStyle
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.agents.outputs import Outputs, interpret
from rlxray.agents.spec import AgentSpec
from rlxray.envs.fitting_ids import no_environment
from rlxray.envs.make import MakeEnv, open_env
from rlxray.envs.spec import EnvSpec, is_atari
from rlxray.runs.logged_scores import TrainingScores

Crop = tuple[int, int, int, int]


class EnvFacts(NamedTuple):
    spaces: tuple[gym.Space[Any], gym.Space[Any]]
    module: str
    """The Python module that the environment comes from."""
    is_atari: bool


@dataclass(frozen=True, eq=False)
class Agent:
    """A policy network, with what is needed to play it. Make one with `wrap` or `load_agent`.

    Every analysis takes an agent. Calling it runs the network on a batch of observations.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q", make_env="CartPole-v1")
        >>> agent.name, agent.outputs, agent.spaces[1]
        ('Linear', ('q',), Discrete(2))
    """

    module: nn.Module
    """The network."""
    outputs: tuple[str, ...]
    """The name of each thing that the network returns, in order, as `wrap` takes them."""
    name: str
    """The agent's name in reports."""
    memory: Tree = None
    """The memory at the start of an episode, without a batch axis."""
    forward: Callable[..., Any] | None = None
    """If given, `forward(module, observations[, memory])` is called in place of the module."""
    make_env: MakeEnv | None = None
    """A function of no arguments that makes the agent's environment, if it has one."""
    known_spaces: tuple[gym.Space[Any], gym.Space[Any]] | None = None
    """Spaces that came with the weights, so that analyses need no environment."""
    crop: Crop | None = None
    """The (top, bottom, left, right) of the rendered screen that the observation shows."""
    squash: tuple[Tensor, Tensor] | None = None
    """The lower and upper bounds to which tanh(mean) is stretched, if actions are squashed."""
    play: PlayStyle | None = None
    """How it picks actions. None means greedily, except on Atari, as `wrap` describes."""
    epsilon: float = 0.01
    """The probability of a random action in ε-greedy play."""
    action_names: Sequence[str] | None = None
    """A name for each action, if any were given."""
    feature_names: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    """A name for each number of a vector observation, or a dict of such lists for a Dict."""
    notes: tuple[str, ...] = ()
    """What the loader assumed or substituted, for the user to see."""
    logged: TrainingScores | None = None
    """What it scored in training, if a log lay beside it."""
    spec: AgentSpec | None = None
    """How its checkpoints describe it, if it is one of rlxray's own networks."""
    env_spec: EnvSpec | None = None
    """The environment that it was trained in, as far as its files say."""
    normaliser: Mapping[str, NormaliserStatistics] = field(default_factory=dict)
    """The statistics of its training's observations, for each part that it normalises."""
    sources: tuple[Path, ...] = ()
    """The files that it was read from. No output may replace them."""
    arguments: tuple[str, ...] = ()
    """What loads it on a command line, without any absolute path. Empty if nothing does."""
    identity: UUID = field(default_factory=uuid4, repr=False)
    """Its results carry this, so that a report tells them from those of a namesake."""

    def __call__(self, observations: Tree, memory: Tree = None) -> Outputs:
        """Run the network on a batch, with gradients unless the caller has turned them off.

        Args:
            observations: Arrays or tensors in the environment's units, with the batch axis first.
            memory: A recurrent agent's memory, with the batch axis first. By default each row has
                the memory from the start of an episode.

        Returns:
            The `Outputs`, whose `actor` has shape (batch, n) and whose `value` has shape (batch,).

        Examples:
            >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
            >>> agent(np.zeros((3, 4))).actor.shape
            torch.Size([3, 2])
        """
        observations = map_leaves(self.as_input, observations)
        batch = batch_size(observations)
        inputs = [observations]
        if self.memory is not None:
            memory = self.fresh_memory(batch) if memory is None else self.as_memory(memory)
            inputs.append(memory)
        try:
            returned = self.forward(self.module, *inputs) if self.forward else self.module(*inputs)
        except Exception:
            shapes = map_leaves(lambda leaf: list(leaf.shape[1:]), observations)
            with blaming(
                f"The network failed on {batch} observation(s) of shape {shapes}",
                "Check that this is the shape it was trained on, that it takes a batch"
                + (
                    f", and a memory of shape {shapes_of(memory)}, batch axis first."
                    if self.memory is not None
                    else " and needs no memory."
                ),
                raises=NetworkError,
            ):
                raise
        mask = memory.get("action_mask") if isinstance(memory, Mapping) else None
        return interpret(self.outputs, returned, batch, mask, self.squash)

    @contextmanager
    def analysing(self) -> Iterator[None]:
        """Put the network in eval mode, without gradients, for the length of a `with` block.

        Returns:
            A context manager that restores the modes and torch's random state when it ends.

        Examples:
            >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
            >>> with agent.analysing():
            ...     agent(np.zeros((1, 4))).actor.requires_grad
            False
        """
        modes = [(part, part.training) for part in self.module.modules()]
        gpus = [self.device] if self.device.type == "cuda" else []
        try:
            self.module.eval()
            with torch.no_grad(), torch.random.fork_rng(gpus):
                yield
        finally:
            for part, training in modes:
                part.training = training

    def on(self, device: str | torch.device | None) -> "Agent":
        """Get this agent on another device. Your module is copied, never moved.

        Args:
            device: A torch device or its name. None means the present one.

        Returns:
            A copy on `device`, or the agent itself if it is there already.
        """
        if device is None:
            return self
        device = usable_device(device)
        if device == self.device:
            return self
        with blaming(f"Cannot copy the network to {device}", "Try --device cpu."):
            return replace(self, module=copy.deepcopy(self.module).to(device))

    @property
    def labels(self) -> Labels:
        """The names and notes that the agent has without making an environment."""
        names = self.feature_names or {}
        return Labels(
            self.name,
            actions=tuple(self.action_names or ()),
            features=names if isinstance(names, Mapping) else {"": names},
            crop=self.crop,
            notes=self.notes,
            arguments=shlex.join([*self.arguments, *["--play", self.play or ""] * bool(self.play)])
            if self.arguments
            else None,
            identity=self.identity,
        )

    @property
    def device(self) -> torch.device:
        """The device that holds the network's weights, or the CPU if it has none."""
        return self._typical_weight.device

    @cached_property
    def _typical_weight(self) -> Tensor:
        weights = chain(self.module.parameters(), self.module.buffers())
        return next((w for w in weights if w.is_floating_point()), _NO_WEIGHT)

    @property
    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]] | tuple[None, None]:
        """The observation space and the action space, or (None, None) if they are unknown."""
        if self.known_spaces or self.make_env is None:
            return self.known_spaces or (None, None)
        return self.env_facts.spaces

    @cached_property
    def env_facts(self) -> EnvFacts:
        """The environment's spaces and origin. One environment is made and closed to find them."""
        if self.make_env is None:
            raise no_environment(self.known_spaces)
        with closing(open_env(self.make_env)) as env:
            module = type(env.unwrapped).__module__
            return EnvFacts((env.observation_space, env.action_space), module, is_atari(env))

    def as_input(self, array: Any) -> Tensor:
        """Convert numbers to the form that the network takes, without rescaling them.

        Args:
            array: An array, tensor or list of numbers.

        Returns:
            A tensor of the same shape, with the network's float type and on its device.
        """
        weight = self._typical_weight
        if isinstance(array, Tensor):
            return array.to(weight.device, weight.dtype)
        # Always a copy: a network may scale its input in place.
        if weight.is_cpu and isinstance(array, np.ndarray) and array.dtype == np.uint8:
            return torch.from_numpy(array.astype(np.float32, order="C")).to(weight.dtype)
        return _tensor_of(array, weight.device).to(weight.device, weight.dtype)

    def as_memory(self, memory: Tree) -> Tree:
        """Copy a memory to the network's device, giving its floats the network's type.

        Args:
            memory: An array or tensor, or a tuple or dict of them.

        Returns:
            Tensors in the same structure and of the same shapes.
        """

        def convert(leaf: Any) -> Tensor:
            tensor = leaf.clone() if isinstance(leaf, Tensor) else _tensor_of(leaf, self.device)
            return self.as_input(tensor) if tensor.is_floating_point() else tensor.to(self.device)

        return map_leaves(convert, memory)

    def fresh_memory(self, batch: int) -> Tree:
        """Make the memory with which a batch of episodes starts.

        Args:
            batch: The number of episodes.

        Returns:
            `memory` with a leading axis of length `batch`, or None if the agent has no memory.
        """
        return self.as_memory(map_leaves(lambda leaf: leaf.expand(batch, *leaf.shape), self.memory))


_NO_WEIGHT = torch.empty(0)


def _tensor_of(array: Any, device: torch.device) -> Tensor:
    """Only CUDA is known to take every type of number, so elsewhere it stays on the host."""
    return uploaded(array, device if device.type == "cuda" else CPU)


def shapes_of(tree: Tree) -> Tree:
    return map_leaves(lambda leaf: list(getattr(leaf, "shape", ())), tree)
