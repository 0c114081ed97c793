"""`Agent`: one differentiable view of any policy."""

import copy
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
from rlxray.agents.labels import Labels, PlayStyle
from rlxray.agents.outputs import Outputs, interpret
from rlxray.agents.spec import AgentSpec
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
    """A policy, and what is needed to play it. Make one with `wrap` or `load_agent`."""

    module: nn.Module
    outputs: tuple[str, ...]
    name: str
    memory: Tree = None
    """The memory at the start of an episode, without a batch axis."""
    forward: Callable[..., Any] | None = None
    make_env: MakeEnv | None = None
    known_spaces: tuple[gym.Space[Any], gym.Space[Any]] | None = None
    """Spaces that came with the weights, so that analyses need no environment."""
    crop: Crop | None = None
    squash: tuple[Tensor, Tensor] | None = None
    play: PlayStyle | None = None
    """None leaves the choice to `agents.actions.style_for`."""
    epsilon: float = 0.01
    action_names: Sequence[str] | None = None
    feature_names: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    notes: tuple[str, ...] = ()
    """What the loader assumed or substituted, for the user to see."""
    logged: TrainingScores | None = None
    """What it scored in training, if a log lay beside it."""
    spec: AgentSpec | None = None
    """How its checkpoints describe it, if it is one of rlxray's own networks."""
    env_spec: EnvSpec | None = None
    """The environment that it was trained in, as far as its files say."""
    sources: tuple[Path, ...] = ()
    """The files that it was read from. No output may replace them."""
    identity: UUID = field(default_factory=uuid4, repr=False)
    """Its results carry this, so that a report tells them from those of a namesake."""

    def __call__(self, observations: Tree, memory: Tree = None) -> Outputs:
        """Run a batch. Takes arrays or tensors in the environment's units, batch axis first."""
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
        """Eval mode without gradients. Modes and the global generator are put back after."""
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
        """This agent on `device`. The user's module is copied, never moved."""
        if device is None:
            return self
        device = usable_device(device)
        if device == self.device:
            return self
        return replace(self, module=copy.deepcopy(self.module).to(device))

    @property
    def labels(self) -> Labels:
        """What the agent says of itself, without an environment."""
        names = self.feature_names or {}
        return Labels(
            self.name,
            actions=tuple(self.action_names or ()),
            features=names if isinstance(names, Mapping) else {"": names},
            crop=self.crop,
            notes=self.notes,
            identity=self.identity,
        )

    @property
    def device(self) -> torch.device:
        return self._typical_weight.device

    @cached_property
    def _typical_weight(self) -> Tensor:
        weights = chain(self.module.parameters(), self.module.buffers())
        return next((w for w in weights if w.is_floating_point()), _NO_WEIGHT)

    @property
    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]] | tuple[None, None]:
        """The observation space and the action space, if there is an environment to ask."""
        if self.known_spaces or self.make_env is None:
            return self.known_spaces or (None, None)
        return self.env_facts.spaces

    @cached_property
    def env_facts(self) -> EnvFacts:
        """Of one environment that is made, and closed, to find them."""
        with closing(open_env(self.make_env)) as env:
            module = type(env.unwrapped).__module__
            return EnvFacts((env.observation_space, env.action_space), module, is_atari(env))

    def as_input(self, array: Any) -> Tensor:
        """`array` as floats of the network's type, on its device."""
        weight = self._typical_weight
        if isinstance(array, Tensor):
            return array.to(weight.device, weight.dtype)
        # Always a copy: a network may scale its input in place.
        pixels = isinstance(array, np.ndarray) and array.dtype == np.uint8
        numbers = np.array(array, np.float32 if pixels else None, order="C")
        return torch.from_numpy(numbers).to(weight.device, weight.dtype)

    def as_memory(self, memory: Tree) -> Tree:
        def convert(leaf: Any) -> Tensor:
            tensor = leaf.clone() if isinstance(leaf, Tensor) else torch.from_numpy(np.array(leaf))
            return self.as_input(tensor) if tensor.is_floating_point() else tensor.to(self.device)

        return map_leaves(convert, memory)

    def fresh_memory(self, batch: int) -> Tree:
        return self.as_memory(map_leaves(lambda leaf: leaf.expand(batch, *leaf.shape), self.memory))


_NO_WEIGHT = torch.empty(0)


def usable_device(device: str | torch.device | None) -> torch.device:
    with blaming(f"Cannot use the device {str(device)!r}", "Try --device cpu."):
        return torch.empty(0, device=device).device


def shapes_of(tree: Tree) -> Tree:
    return map_leaves(lambda leaf: list(getattr(leaf, "shape", ())), tree)
