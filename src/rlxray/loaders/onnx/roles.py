"""What each input and output of an ONNX policy is, by the names that exporters give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rlxray._internal.errors import InputError
from rlxray.agents.outputs import check_names
from rlxray.loaders.onnx.model_file import Model

_ROLES = {
    "mean": "deterministic_continuous_actions|(action_)?means?|mus?|loc",
    "logits": "(action_)?logits?",
    "probabilities": "(action_)?prob(s|abilities)",
    "q": "q(_?values?)?",
}
_COMPANIONS = {"log_std": "log_?stds?", "value": "(state_)?values?|v|value_estimate"}
_ACTION = re.compile(r"(?i)deterministic_discrete_actions|(continuous_)?actions?")
_MEMORY = re.compile(r"(?i)^[hc](_?(in|0|x))?$|recurrent|hidden|cell|rnn|lstm|gru|memory|state_in")
_MASK = re.compile(r"(?i)action_masks?")
_BESIDE_ARGMAX = ("Concat", "Cast", "Unsqueeze", "Squeeze", "Reshape", "Identity", "Flatten")


@dataclass
class Roles:
    outputs: dict[str, list[str]] = field(default_factory=dict)
    """For each of `wrap`'s names, its values. A MultiDiscrete action has several."""
    memory: dict[str, str] = field(default_factory=dict)
    """The output that each recurrent input is given next."""
    masks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def roles_in(model: Model, given: str | Sequence[str] | None, discrete: bool | None) -> Roles:
    """`discrete` is what an environment says of its actions, if there is one."""
    roles = Roles(masks=list(filter(_MASK.fullmatch, model.inputs)))
    carried = list(filter(_MEMORY.search, model.inputs))
    left = list(model.outputs)
    if given is not None:
        names = [given] if isinstance(given, str) else list(given)
        if len(names) != len(left):
            raise InputError(f"Give a name for each of the model's outputs: {', '.join(left)}.")
        check_names([name for name in names if name != "memory"], has_memory=False)
        pairs = list(zip(names, left, strict=True))
        roles.outputs = {name: [value] for name, value in pairs if name not in ("_", "memory")}
        states = [value for name, value in pairs if name == "memory"]
        roles.memory = dict(zip(list(model.inputs)[::-1], states[::-1], strict=False))
        return roles

    for name in carried if len(carried) < len(model.inputs) else ():
        twins = [
            name.replace("_in", "_out"),
            f"{name}_out",
            f"out_{name}",
            f"{name[0]}n",
            f"{name[0]}_n",
        ]
        # Without a twin by name, the states come last among both the inputs and the outputs.
        place = carried.index(name) - len(carried)
        twin = next(
            (each for each in twins if each in left), model.outputs[max(place, -len(model.outputs))]
        )
        roles.memory[name] = twin
        left = [each for each in left if each != twin]

    def first(pattern: str) -> str | None:
        return next((name for name in left if re.fullmatch(pattern, name, re.I)), None)

    named = next(((role, found) for role, each in _ROLES.items() if (found := first(each))), None)
    if named:
        roles.outputs = {named[0]: [named[1]]}
    else:
        actions = sorted(filter(_ACTION.fullmatch, left), key=len, reverse=True) or left[:1]
        if not actions:
            raise InputError("Cannot tell which output is the action. Name each with --outputs.")
        roles.outputs = _action_output(model, actions[0], discrete, roles.notes)
    roles.outputs |= {role: [found] for role, each in _COMPANIONS.items() if (found := first(each))}
    if "mean" in roles.outputs and "deterministic_discrete_actions" in left:
        roles.notes.append("The model also has discrete actions, which are left out.")
    return roles


def _action_output(
    model: Model, value: str, discrete: bool | None, notes: list[str]
) -> dict[str, list[str]]:
    scores = _before_argmax(model, value) or [value]
    sources = [model.producer(each) for each in scores]
    if all(node and node.operator == "Softmax" for node in sources):
        return {"logits": [node.inputs[0] for node in sources if node]}
    if scores != [value] or discrete:
        return {"logits": scores}
    if discrete is None and not (value.startswith("continuous") or "joint_names" in model.metadata):
        notes.append(
            f"The output {value!r} is taken for a continuous action. If it scores discrete "
            "actions, name it with --outputs, as logits or q."
        )
    return {"mean": [value]}


def _before_argmax(model: Model, value: str, depth: int = 0) -> list[str]:
    """The scores that an index was picked from, for each choice. An index has no gradient."""
    node = model.producer(value)
    if node and node.operator == "ArgMax":
        return node.inputs[:1]
    if not node or node.operator not in _BESIDE_ARGMAX or depth > 8:
        return []
    sources = dict.fromkeys(node.inputs if node.operator == "Concat" else node.inputs[:1])
    return [each for source in sources for each in _before_argmax(model, source, depth + 1)]
