"""Running the network that is being trained, without touching it."""

import inspect
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlxray._internal.trees import Tree
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import GENERATORS, module_copy, own_buffers, wrapped_name
from rlxray.agents.outputs import Outputs

_ACTIVATIONS = {"relu", "leaky_relu", "elu", "gelu", "silu", "selu", "mish", "tanh", "sigmoid"}


class EvalCopy:
    """Runs a copy in eval mode that shares the weights and nothing else.

    The user's module gets no hook, so it saves and copies as ever.
    """

    def __init__(self, agent: Agent, prepare: Callable[[Tree], Tree] | None) -> None:
        self.agent, self._prepare = agent, prepare
        parts = list(agent.module.modules())
        bound = [v for part in parts for v in vars(part).values() if inspect.isroutine(v)]
        # Such a function may close over the user's own module, and so pass the copy by.
        self._reachable = parts if agent.forward or bound else []
        methods = [v for kind in set(map(type, parts)) for v in vars(kind).values()]
        self._generators = [
            torch.default_generator,
            np.random,
            random,
            *_generators_of([agent.forward, *bound, *methods]),
        ]

    def __call__(self, observations: Tree, spy: "ActivationSpy | None" = None) -> Outputs:
        copied = replace(self.agent, module=module_copy(self.agent.module, {}))
        observations = self._prepare(observations) if self._prepare else observations
        with ExitStack() as undo, torch.no_grad():
            gpus = [copied.device] if copied.device.type == "cuda" else []
            undo.enter_context(_draws_undone(self._generators, gpus))
            for part in self._reachable:
                undo.enter_context(_frozen(part))
            if "torch._dynamo" in sys.modules:  # Compiling for us would use up the user's cache.
                undo.enter_context(torch.compiler.set_stance("force_eager"))
            if spy:
                spy.watch(copied.module)
                undo.enter_context(spy)
            return copied(observations)


def _generators_of(functions: Iterable[Any]) -> list[Any]:
    """Those that the functions close over, or that are globals of their files."""
    values: list[Any] = []
    for function in (getattr(each, "__func__", each) for each in functions):
        if inspect.isfunction(function) and not function.__module__.startswith("torch."):
            values += function.__globals__.values()
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # The variable has no value yet.
                    values.append(cell.cell_contents)
    found = {id(value): value for value in values if issubclass(type(value), GENERATORS)}
    return [each for each in found.values() if not isinstance(each, random.SystemRandom)]


@contextmanager
def _draws_undone(generators: list[Any], gpus: list[torch.device]) -> Iterator[None]:
    with ExitStack() as undo:
        for each in generators:
            if isinstance(each, np.random.Generator):
                undo.callback(setattr, each.bit_generator, "state", each.bit_generator.state)
            elif hasattr(each, "getstate"):
                undo.callback(each.setstate, each.getstate())
            else:
                undo.callback(each.set_state, each.get_state())
        for gpu in gpus:
            undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(gpu), gpu)
        yield


@contextmanager
def _frozen(module: nn.Module) -> Iterator[None]:
    """In eval mode with spare buffers, and silent toward other ranks, for as long as we run it."""
    state = vars(module)
    changes: dict[str, Any] = {"training": False, "_buffers": own_buffers(module)}
    if inner := wrapped_name(module):
        changes["forward"] = getattr(module, inner)
    before = {name: state[name] for name in changes if name in state}
    state.update(changes)
    try:
        yield
    finally:
        for name in changes.keys() - before.keys():
            del state[name]
        state.update(before)


class ActivationSpy(TorchFunctionMode):
    """Keeps the activation that follows each layer, be it a module or a plain function call."""

    def __init__(self) -> None:
        super().__init__()
        self.input: Tensor | None = None
        self.found: dict[str, tuple[str, Tensor]] = {}
        self._layer: str | None = None

    def watch(self, copied: nn.Module) -> None:
        for name, layer in copied.named_modules():
            if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd):
                layer.register_forward_hook(lambda _, seen, __, name=name: self._passed(name, seen))

    def _passed(self, layer: str, inputs: tuple[Any, ...]) -> None:
        self._layer = layer
        if self.input is None and inputs:
            self.input = inputs[0]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").rstrip("_")
        if self._layer is not None and name in _ACTIVATIONS and result.ndim > 1:
            self.found.setdefault(self._layer, (name, result.clone()))
            self._layer = None
        return result
