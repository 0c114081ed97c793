"""Reading a pickle as data. Nothing is imported, called or built.

Python's own unpickler is unsafe even with imports blocked: a few hundred bytes of nested tuples
can crash it or keep it hashing for ever. This one keeps each call as an inert record.
"""

import pickletools
import re
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array

MAX_OPERATIONS = 500_000
MAX_DEPTH = 32
MAX_VALUES = 20_000

_LITERALS = re.compile(
    r"(SHORT_)?(BIN)?(INT[12]?|LONG[14]?|FLOAT|UNICODE8?|STRING|BYTES8?)|BYTEARRAY8"
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}


@dataclass(frozen=True, repr=False)
class PickledName:
    module: str
    name: str

    def __repr__(self) -> str:
        return f"{self.module}.{self.name}"


@dataclass(eq=False, repr=False)
class PickledCall:
    """`maker(*arguments)`, not carried out, and what the pickle would have put in the result."""

    maker: Any
    arguments: Any
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.maker.name if isinstance(self.maker, PickledName) else ""


def read_pickle(data: bytes | BinaryIO) -> Any:
    """A stream is left at the pickle's end."""
    stack: list[Any] = []
    below: list[list[Any]] = []
    memo: dict[int, Any] = {}
    for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
        if count > MAX_OPERATIONS:
            raise InputError(f"A pickle in the file is over the limit of {MAX_OPERATIONS:,} steps.")
        name = opcode.name
        if name == "MARK":
            below.append(stack)
            stack = []
            continue
        if pickletools.markobject in opcode.stack_before:
            taken, stack = stack, below.pop()
        else:
            changes_top = name in (
                "APPEND",
                "SETITEM",
                "BUILD",
                "MEMOIZE",
                "DUP",
                "READONLY_BUFFER",
            )
            taken = [stack.pop() for _ in opcode.stack_before[changes_top:]][::-1]

        if _LITERALS.fullmatch(name):
            stack.append(argument)
        elif name in _CONSTANTS:
            stack.append(_CONSTANTS[name])
        elif name in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif name in ("GET", "BINGET", "LONG_BINGET"):
            stack.append(memo[argument])  # type: ignore[index]
        elif name == "STOP":
            return taken[0]
        else:
            _apply(name, argument, taken, stack)


def _apply(name: str, argument: Any, taken: list[Any], stack: list[Any]) -> None:
    if name.startswith("TUPLE"):
        stack.append(tuple(taken))
    elif name in ("EMPTY_LIST", "LIST", "EMPTY_SET", "FROZENSET"):
        stack.append(taken)
    elif name in ("APPEND", "APPENDS", "ADDITEMS"):
        if isinstance(stack[-1], list):
            stack[-1].extend(taken)
    elif name in ("EMPTY_DICT", "DICT", "SETITEM", "SETITEMS"):
        if name.endswith("DICT"):
            stack.append({})
        items = stack[-1].items if isinstance(stack[-1], PickledCall) else stack[-1]
        pairs = zip(taken[::2], taken[1::2], strict=True)
        # Only text keys are needed, and only they are surely cheap to hash.
        items.update((key, value) for key, value in pairs if isinstance(key, str))
    elif name in ("GLOBAL", "STACK_GLOBAL"):
        parts = taken or argument.split(" ")
        if not all(isinstance(part, str) for part in parts):
            raise ValueError("a name in a pickle is not text")
        stack.append(PickledName(*parts))
    elif name in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        stack.append(PickledCall(taken[0], taken[1]))
    elif name == "BINPERSID":
        stack.append(PickledCall(None, taken[0]))
    elif name == "BUILD":
        if isinstance(stack[-1], PickledCall):
            stack[-1].state = taken[0]
    elif name == "DUP":
        stack.append(stack[-1])
    elif name not in ("PROTO", "FRAME", "POP", "POP_MARK", "READONLY_BUFFER"):
        raise ValueError(f"the pickle operation {name} has no place in an agent")


def as_data(value: Any) -> Any:
    """Containers, numbers and arrays as themselves. Any other call or name stays inert."""
    budget = iter(range(MAX_VALUES))

    def convert(part: Any, depth: int) -> Any:
        if depth > MAX_DEPTH or next(budget, None) is None:
            raise InputError(
                f"A setting in the file is over the limit of {MAX_DEPTH} levels of nesting "
                f"or {MAX_VALUES:,} values."
            )
        if isinstance(part, PickledCall) and part.kind in ("_reconstruct", "_frombuffer", "scalar"):
            return _array(part)
        if isinstance(part, PickledCall) and part.kind == "OrderedDict":
            part = part.items
        if isinstance(part, dict):
            return {key: convert(item, depth + 1) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(convert(item, depth + 1) for item in part)
        return part

    return convert(value, 0)


def as_dtype(call: PickledCall) -> np.dtype[Any]:
    code, order = call.arguments[0], call.state[1]
    if not re.fullmatch("[<>|=][biuf][1248]", order + code):
        raise ValueError("an array holds something other than numbers")
    return np.dtype(order + code)


def _array(call: PickledCall) -> Array | float:
    if call.kind == "scalar":
        dtype, data = call.arguments
        return np.frombuffer(data, as_dtype(dtype)).item()
    if call.kind == "_frombuffer":
        data, dtype, shape, order = call.arguments[:4]
    else:
        _, shape, dtype, fortran, data = call.state
        order = "F" if fortran else "C"
    return np.frombuffer(data, as_dtype(dtype)).reshape(shape, order=order)
