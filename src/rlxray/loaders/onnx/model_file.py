"""Reading an ONNX file into plain nodes and tensors."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
from onnx import external_data_helper, helper, numpy_helper
from torch import Tensor

from rlxray._internal.errors import InputError, blaming

MAX_BYTES = 2 << 30
MAX_NODES = 20_000
MAX_INPUT_NUMBERS = 1 << 24


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    """An input that is left out is ""."""
    outputs: list[str]
    attributes: dict[str, Any]


class Port(NamedTuple):
    shape: tuple[int, ...]
    """With 1 for the batch, and 0 for any other size that is not fixed."""
    dtype: torch.dtype


@dataclass(frozen=True)
class Model:
    nodes: list[Node]
    constants: dict[str, Tensor]
    inputs: dict[str, Port]
    outputs: list[str]
    opset: int
    metadata: dict[str, str]

    def producer(self, value: str) -> Node | None:
        return next((node for node in self.nodes if value in node.outputs), None)

    def needed_for(self, values: list[str]) -> tuple[list[Node], set[str]]:
        """The nodes that these values come from, in order, and all values that those read."""
        wanted, nodes = set(values), []
        for node in reversed(self.nodes):
            if wanted.intersection(node.outputs):
                nodes.append(node)
                wanted.update(filter(None, node.inputs))
        return nodes[::-1], wanted


def read_model(path: Path) -> Model:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB.")
    with blaming(f"{path} is cut off or damaged", "Copy or export it again."):
        model = onnx.load_model_from_string(path.read_bytes())
        graph, reader = model.graph, _TensorReader(path)
        if len(graph.node) > MAX_NODES:
            raise InputError(f"{path} is over the limit of {MAX_NODES:,} operations.")
        constants = {tensor.name: reader.read(tensor) for tensor in graph.initializer}
        nodes = [
            Node(
                ".".join(filter(None, [node.domain.removeprefix("ai.onnx"), node.op_type])),
                list(node.input),
                list(node.output),
                {each.name: reader.attribute(each) for each in node.attribute},
            )
            for node in graph.node
        ]
        return Model(
            nodes,
            constants,
            {each.name: _port(each) for each in graph.input if each.name not in constants},
            [each.name for each in graph.output],
            max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx")),
            {each.key: each.value for each in model.metadata_props},
        )


def torch_dtype(code: int) -> torch.dtype:
    return torch.from_numpy(np.empty(0, helper.tensor_dtype_to_np_dtype(code))).dtype


def _port(value: onnx.ValueInfoProto) -> Port:
    described = value.type.tensor_type
    sizes = [max(0, each.dim_value) for each in described.shape.dim]
    if prod(max(1, size) for size in sizes) > MAX_INPUT_NUMBERS:
        raise InputError(
            f"Its input {value.name} is over {MAX_INPUT_NUMBERS:,} numbers, the limit."
        )
    if 0 in sizes:
        sizes[sizes.index(0)] = 1
    return Port(tuple(sizes), torch_dtype(described.elem_type))


class _TensorReader:
    def __init__(self, path: Path) -> None:
        self._folder, self._left = path.absolute().parent, MAX_BYTES

    def attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self.read(value)
        if attribute.type == onnx.AttributeProto.STRINGS:
            return [each.decode() for each in value]
        return value.decode() if isinstance(value, bytes) else value

    def read(self, tensor: onnx.TensorProto) -> Tensor:
        size = prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        self._left -= abs(size)
        if self._left < 0:
            raise InputError(f"Its weights are over the limit of {MAX_BYTES >> 30} GB.")
        if external_data_helper.uses_external_data(tensor):
            place = {entry.key: entry.value for entry in tensor.external_data}
            tensor.raw_data = self._external(
                place["location"], int(place.get("offset", 0)), abs(size)
            )
            tensor.data_location = onnx.TensorProto.DEFAULT
        return torch.from_numpy(numpy_helper.to_array(tensor).copy())

    def _external(self, location: str, offset: int, size: int) -> bytes:
        path = (self._folder / location).resolve()
        if not path.is_relative_to(self._folder.resolve()):
            raise InputError(f"The model keeps weights in {location!r}, outside its own folder.")
        if not path.is_file():
            raise InputError(f"The model keeps its weights in {location}. Put that file beside it.")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(size)
