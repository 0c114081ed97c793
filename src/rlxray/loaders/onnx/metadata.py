"""What an ONNX policy says of itself: the names of its features, and its normaliser."""

from collections.abc import Mapping

import numpy as np

from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.onnx.model_file import Model

_AXES = ("base_lin_vel", "base_ang_vel", "projected_gravity")
_BY_JOINT = ("joint_pos", "joint_vel", "joint_pos_rel", "joint_vel_rel")
_BY_ACTION = ("actions", "last_action")


def names_in(metadata: Mapping[str, str], key: str) -> list[str]:
    return [name.strip(" '\"") for name in metadata.get(key, "").strip("[]").split(",") if name]


def feature_names(metadata: Mapping[str, str], width: int, actions: int) -> list[str] | None:
    """mjlab names each term of the observation, whose widths follow if they add up."""
    terms, joints = (names_in(metadata, key) for key in ("observation_names", "joint_names"))
    if len(terms) in (0, width):
        return terms or None
    numbered = [str(k) for k in range(actions)]
    # A policy that moves only some joints usually sees only those.
    for seen in (joints, numbered) if joints else (numbered,):
        parts = {term: list("xyz") for term in _AXES} | dict.fromkeys(_BY_JOINT, seen)
        parts |= dict.fromkeys(_BY_ACTION, joints if len(joints) == actions else numbered)
        if metadata.get("command_names") == "twist":
            parts["command"] = ["x velocity", "y velocity", "yaw rate"]
        unknown = [term for term in terms if term not in parts]
        left = width - sum(len(parts.get(term, ())) for term in terms)
        # Only a scan is so wide that a history of the other terms could not be mistaken for it.
        if len(unknown) == 1 and left > 0 and (left < width / 2 or "scan" in unknown[0]):
            parts[unknown.pop()], left = [str(k) for k in range(left)], 0
        if not (unknown or left):
            return [f"{term} {part}" for term in terms for part in parts[term]]
    return None


def normaliser_on(model: Model, observation: str, width: int) -> NormaliserStatistics | None:
    """If the first thing done to the input is (x − mean) / deviation."""
    value, numbers = observation, []
    for kinds in (("Sub", "Add"), ("Div", "Mul")):
        users = [node for node in model.nodes if value in node.inputs]
        if len(users) != 1 or users[0].operator not in kinds or users[0].inputs[0] != value:
            return None
        (node,), constant = users, model.constants.get(users[0].inputs[1])
        if constant is None or constant.numel() != width:
            return None
        numbers.append((constant.double().numpy().ravel(), node.operator))
        value = node.outputs[0]
    (shift, how), (scale, scaling) = numbers
    with np.errstate(divide="ignore"):
        deviation = scale if scaling == "Div" else 1 / scale
    return NormaliserStatistics(shift if how == "Sub" else -shift, np.abs(deviation), np.inf)
