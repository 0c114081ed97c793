"""Running the network that is being trained, without touching it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from rlxray.agents.agent import Agent
from rlxray.agents.outputs import Outputs
from rlxray.agents.twins import twin_of
from rlxray.trees import Tree

_ACTIVATIONS = {"relu", "leaky_relu", "elu", "gelu", "silu", "selu", "mish", "tanh", "sigmoid"}


class Shadow:
    """A twin in eval mode that shares the weights and nothing else.

    The user's module gets no hook and no mode change, so it saves and copies as ever.
    """

    def __init__(self, agent: Agent, prepare: Callable[[Tree], Tree] | None) -> None:
        self._twins: dict[nn.Module, nn.Module] = {}
        self.agent = replace(agent, module=twin_of(agent.module, self._twins))
        self._prepare = prepare
        self._buffered = [(m, twin) for m, twin in self._twins.items() if m._buffers]
        self._gpus = [agent.device] if agent.device.type == "cuda" else []

    def __call__(self, observations: Tree) -> Outputs:
        for module, twin in self._buffered:
            # A running normaliser may update its buffers even in eval mode.
            twin._buffers = {k: b if b is None else b.clone() for k, b in module._buffers.items()}
        states = torch.get_rng_state(), [torch.cuda.get_rng_state(gpu) for gpu in self._gpus]
        try:
            with torch.no_grad():
                return self.agent(self._prepare(observations) if self._prepare else observations)
        finally:
            torch.set_rng_state(states[0])
            for gpu, state in zip(self._gpus, states[1], strict=True):
                torch.cuda.set_rng_state(state, gpu)

    @contextmanager
    def activations(self) -> Iterator["ActivationSpy"]:
        spy = ActivationSpy()
        hooks = [
            layer.register_forward_hook(lambda _, inputs, __, name=name: spy.passed(name, inputs))
            for name, layer in self.agent.module.named_modules()
            if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd)
        ]
        try:
            with spy:
                yield spy
        finally:
            for hook in hooks:
                hook.remove()


class ActivationSpy(TorchFunctionMode):
    """Keeps the activation that follows each layer, be it a module or a plain function call."""

    def __init__(self) -> None:
        super().__init__()
        self.input: Tensor | None = None
        self.found: dict[str, tuple[str, Tensor]] = {}
        self._layer: str | None = None

    def passed(self, layer: str, inputs: tuple[Any, ...]) -> None:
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
