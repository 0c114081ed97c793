"""Running a function of tensors as a CUDA graph. A small network's time is mostly launches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Tree, map_leaves, named_leaves
from rlxray.agents.devices import uploaded

WARM_UP_CALLS = 3


def as_tensor(array: Any, device: torch.device) -> Tensor:
    """Without a copy, where none is needed."""
    if isinstance(array, Tensor) or device.type == "cpu":
        return torch.as_tensor(array, device=device)
    return uploaded(array, device)


class Graphed:
    """Calls `function` with its arrays on `device`. On CUDA, it records one call and replays it.

    So the function must not read from the device, or depend on Python state that changes. It is
    recorded anew if a shape or a Python number among its arguments changes.
    """

    def __init__(self, function: Callable[..., Tree], device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._signature: Any = None
        self._calls = 0
        self._recorded: tuple[torch.cuda.CUDAGraph, Tree, Tree] | None = None

    def __call__(self, *arguments: Tree, replay: bool = True) -> Tree:
        """Without `replay` it runs as Python, which lets hooks fire."""
        arguments = _on_arrays(lambda array: as_tensor(array, self._device), arguments)
        if self._stream is None:
            return self._function(*arguments)
        signature = [getattr(leaf, "shape", leaf) for leaf in named_leaves(arguments).values()]
        if signature != self._signature:
            self._signature, self._calls, self._recorded = signature, 0, None
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= WARM_UP_CALLS or not replay:
                return self._eagerly(self._stream, arguments)
            graph, inputs, outputs = self._recorded = self._recorded or self._record(arguments)
            _on_arrays(Tensor.copy_, inputs, arguments)
            graph.replay()
            return _on_arrays(Tensor.clone, outputs)

    def _eagerly(self, stream: torch.cuda.Stream, arguments: Tree) -> Tree:
        """On the recording's stream, since libraries set each stream up at its first use."""
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            outputs = self._function(*arguments)
        torch.cuda.current_stream().wait_stream(stream)
        return outputs

    def _record(self, arguments: Tree) -> tuple[torch.cuda.CUDAGraph, Tree, Tree]:
        graph, inputs = torch.cuda.CUDAGraph(), _on_arrays(Tensor.clone, arguments)
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            return graph, inputs, self._function(*inputs)


def _on_arrays(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    def on_leaf(leaf: Any, *rest: Any) -> Any:
        return function(leaf, *rest) if isinstance(leaf, Tensor | np.ndarray) else leaf

    return map_leaves(on_leaf, tree, *others)
