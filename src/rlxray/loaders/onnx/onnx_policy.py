"""From an ONNX file to an `Agent`."""

from contextlib import closing, suppress
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError, blaming
from rlxray.agents.agent import Agent
from rlxray.agents.wrap import wrap
from rlxray.envs.make import env_maker, open_env
from rlxray.envs.spaces import spaces_of_policy
from rlxray.loaders.loader import LoadOptions
from rlxray.loaders.onnx.graph import Graph
from rlxray.loaders.onnx.metadata import feature_names, names_in, normaliser_on
from rlxray.loaders.onnx.model_file import Model, read_model
from rlxray.loaders.onnx.roles import Roles, roles_in


class OnnxPolicy(nn.Module):
    def __init__(self, model: Model, roles: Roles) -> None:
        super().__init__()
        self.counts = [len(values) for values in roles.outputs.values()]
        wanted = [value for values in roles.outputs.values() for value in values]
        self.graph = Graph(model, [*wanted, *roles.memory.values()])
        inputs = self.graph.inputs
        self.states = {name: model.inputs[name].shape for name in roles.memory}
        self.masks = [name for name in roles.masks if name in inputs]
        self.shapes = {
            name: port.shape[1:] or port.shape
            for name, port in inputs.items()
            if name not in (*self.states, *self.masks)
        }
        """Of each observation, without its batch axis."""
        if not self.shapes:
            raise InputError("The model's action depends on no observation.")
        self.row_by_row = True
        self.row_by_row = bool(self.states) or not self._takes_batches()

    def forward(
        self, observations: Any, memory: tuple[Tensor, ...] | None = None
    ) -> tuple[Any, ...]:
        if len(self.shapes) == 1 and isinstance(observations, Tensor):
            observations = dict.fromkeys(self.shapes, observations)
        batch = len(first := next(iter(observations.values())))
        given = {
            name: observations[name].reshape(batch, *shape) for name, shape in self.shapes.items()
        }
        given |= {
            name: first.new_ones(batch, *self.graph.inputs[name].shape[1:]) for name in self.masks
        }
        given |= dict(zip(self.states, memory or (), strict=True))
        values = torch.vmap(self._one_row)(given) if self.row_by_row else self.graph(given, batch)
        left = list(values)
        outputs = [
            torch.cat([left.pop(0).reshape(batch, -1).to(first.dtype) for _ in range(count)], 1)
            for count in self.counts
        ]
        states = tuple(
            s.reshape(batch, *shape) for s, shape in zip(left, self.states.values(), strict=True)
        )
        return (*outputs, states) if states else tuple(outputs)

    def _one_row(self, row: dict[str, Tensor]) -> tuple[Tensor, ...]:
        """An export may have its batch size built in, so a row fills a whole batch of that size."""
        ports = self.graph.inputs
        values = self.graph({name: row[name].expand(port.shape) for name, port in ports.items()})
        port = ports[next(iter(self.shapes))]
        copies = port.shape[0] if len(port.shape) > 1 else 1
        return tuple(value.reshape(copies, -1)[0] if copies > 1 else value for value in values)

    @torch.no_grad()
    def _takes_batches(self) -> bool:
        generator = torch.Generator().manual_seed(0)
        # No layer is likely to have the size 7, so a batch cannot pass for another axis.
        rows = {
            name: torch.rand(7, *shape, generator=generator) for name, shape in self.shapes.items()
        }
        expected, self.row_by_row = self(rows), False
        with suppress(RuntimeError, ValueError, IndexError):
            pairs = zip(self(rows), expected, strict=True)
            return all(a.shape == b.shape and torch.allclose(a, b, 1e-4, 1e-5) for a, b in pairs)
        return False


def open_onnx(path: Path, options: LoadOptions) -> Agent:
    model, discrete = read_model(path), None
    if options.env is not None:
        with closing(open_env(env_maker(options.env))) as env:
            discrete = not isinstance(env.action_space, gym.spaces.Box)
    if loose := [name for name, port in model.inputs.items() if 0 in port.shape or not port.shape]:
        raise InputError(
            f"Only the batch of the input {loose[0]} may vary. Export it with a shape."
        )
    with blaming(f"{path} is damaged, or is no policy", "Copy or export it again."):
        roles = roles_in(model, options.outputs, discrete)
        policy = OnnxPolicy(model, roles).eval()
    agent = wrap(
        policy,
        (*roles.outputs, *["memory"] * bool(roles.memory)),
        make_env=options.env,
        memory=tuple(map(torch.zeros, policy.states.values())) or None,
        name=path.stem,
    )
    sizes = dict(zip(policy.graph.outputs, policy.graph.examples, strict=True))
    kind, values = next(
        pair for pair in roles.outputs.items() if pair[0] not in ("value", "log_std")
    )
    choices = [prod(sizes[value].shape[1:] or sizes[value].shape) for value in values]
    (name, shape), *others = policy.shapes.items()
    spaces = spaces_of_policy(policy.shapes if others else {"": shape}, kind == "mean", choices)
    vector, joints = not others and len(shape) == 1, names_in(model.metadata, "joint_names")
    statistics = normaliser_on(model, name, shape[0]) if vector else None
    return replace(
        agent,
        known_spaces=spaces if options.env is None else None,
        feature_names=feature_names(model.metadata, shape[0], sum(choices)) if vector else None,
        action_names=joints if len(joints) == sum(choices) else None,
        normaliser={"": statistics} if statistics else {},
        notes=(*roles.notes, *["No action is masked."] * bool(policy.masks)),
    )
