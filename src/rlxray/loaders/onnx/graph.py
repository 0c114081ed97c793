"""`Graph`: the part of an ONNX model that some outputs need, as a torch module."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError, blaming
from rlxray.loaders.onnx.model_file import Model, Node
from rlxray.loaders.onnx.operators import MAX_NUMBERS, OPERATORS

LEARNED = {
    "Gemm": {1: "weight", 2: "bias"},
    "Conv": {1: "weight", 2: "bias"},
    "MatMul": {0: "left", 1: "weight"},
    "LSTM": {1: "weight_ih", 2: "weight_hh", 3: "bias"},
    "GRU": {1: "weight_ih", 2: "weight_hh", 3: "bias"},
}
"""The inputs that are parameters, which the trust panel draws anew. Other constants stay."""


class Operation(nn.Module):
    def __init__(self, node: Node, constants: Mapping[str, Tensor], opset: int) -> None:
        super().__init__()
        self.node, self._options = node, dict(node.attributes)
        function = OPERATORS[node.operator]
        asked = inspect.getfullargspec(function).kwonlyargs if inspect.isfunction(function) else []
        facts = {"opset": opset, "outputs": len(node.outputs)}
        self._options |= {name: value for name, value in facts.items() if name in asked}
        self._of_call = [name for name in ("device", "batch") if name in asked]
        self._held: dict[int, str] = {}
        for place, name in enumerate(node.inputs):
            if (value := constants.get(name)) is None:
                continue
            learned = value.is_floating_point() and LEARNED.get(node.operator, {}).get(place)
            own = self._held[place] = learned or f"input_{place}"
            if learned:
                self.register_parameter(own, nn.Parameter(value))
            elif value.is_floating_point():
                self.register_buffer(own, value)
            else:  # Shapes stay on the host.
                setattr(self, own, value)

    def forward(self, values: Mapping[str, Tensor], **call: Any) -> dict[str, Tensor]:
        inputs = [
            getattr(self, self._held[place])
            if place in self._held
            else values[name]
            if name
            else None
            for place, name in enumerate(self.node.inputs)
        ]
        options = self._options | {name: call[name] for name in self._of_call}
        results = OPERATORS[self.node.operator](*inputs, **options)
        results = results if isinstance(results, tuple) else (results,)
        return dict(zip(self.node.outputs, results, strict=False))


class Graph(nn.Module):
    def __init__(self, model: Model, outputs: list[str]) -> None:
        """It runs once on zeros, so that what cannot run is named now."""
        super().__init__()
        nodes, read = model.needed_for(outputs)
        _require_known(nodes)
        self.outputs, self.operations = outputs, nn.ModuleDict()
        self.inputs = {name: port for name, port in model.inputs.items() if name in read}
        constants = dict(model.constants)
        values = {
            name: torch.zeros(port.shape, dtype=port.dtype) for name, port in self.inputs.items()
        }
        numbers = 0
        for index, node in enumerate(nodes):
            with (
                blaming(
                    f"rlxray cannot run the {node.operator} that gives {node.outputs[0]!r}",
                    "Load the network that it was exported from, and use rlxray.wrap.",
                ),
                torch.no_grad(),
            ):
                operation = Operation(node, constants, model.opset)
                results = operation(values, device="cpu", batch=1)
                if (
                    numbers := numbers + sum(map(Tensor.numel, results.values()))
                ) > 4 * MAX_NUMBERS:
                    raise ValueError(f"it makes over {4 * MAX_NUMBERS:,} numbers, the limit")
            if any(name in values for name in node.inputs) or set(node.outputs) & set(outputs):
                self.operations[f"{node.operator}_{index}"] = operation
                values |= results
            else:
                constants |= {name: value.contiguous() for name, value in results.items()}
        self.examples = [values[name] for name in outputs]
        """What it gives for zeros."""

    def forward(self, given: dict[str, Tensor], batch: int = 1) -> tuple[Any, ...]:
        values = {name: given[name].to(port.dtype) for name, port in self.inputs.items()}
        device = next(iter(given.values())).device
        for operation in self.operations.values():
            values |= operation(values, device=device, batch=batch)
        return tuple(values[name] for name in self.outputs)


def _require_known(nodes: list[Node]) -> None:
    unknown = sorted({node.operator for node in nodes} - OPERATORS.keys())
    if drawn := [
        name for name in unknown if name.startswith(("Random", "Multinomial", "Bernoulli"))
    ]:
        raise InputError(
            f"The model samples its action, with {drawn[0]}. Export the deterministic action, the "
            "mean or the logits."
        )
    if unknown:
        raise InputError(
            f"The model uses {', '.join(unknown)}, which rlxray's ONNX reader lacks. Load the "
            "network that it was exported from, and use rlxray.wrap."
        )
