"""Which output of the network `shapley_values` explains in each frame."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from rlxray._internal.errors import InputError, NotApplicable, require_choice
from rlxray._internal.trees import Array, Tree, spread_evenly
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs

Choice = int | str | Sequence[int] | Array | None


class Targets(NamedTuple):
    contrasts: Array | None
    """(frames, outputs): the weight of each of the actor's outputs. None stands for the value."""
    words: list[str]


def targets_for(inputs: Inputs, reference: Tree, action: Choice, versus: Choice) -> Targets:
    decisions, frames = inputs.decisions, len(inputs)
    policy, unit = decisions.policy, np.eye(decisions.policy.shape[1])
    names = list(inputs.labels.actions or (f"action {k}" for k in range(len(unit))))
    of_value = isinstance(action, str) and action == "value"
    if versus is not None and (of_value or decisions.kind == "mean"):
        raise InputError("`versus` compares two discrete actions, so leave it out here.")
    if of_value:
        if decisions.value is None:
            raise NotApplicable("This agent has no critic, so there is no value to explain.")
        return Targets(None, ["a higher value"] * frames)
    if decisions.kind == "mean":
        if action is None:
            with inputs.agent.analysing():
                apart = policy - as_array(inputs.agent(spread_evenly(reference, 100)).actor).mean(0)
            chosen = np.abs(apart).argmax(1)
            lower = apart[np.arange(frames), chosen] < 0
        else:
            chosen, lower = _indices(action, names, frames), np.zeros(frames, bool)
        words = [
            f"a {'lower' if down else 'higher'} {names[k]}"
            for k, down in zip(chosen, lower, strict=True)
        ]
        return Targets(unit[chosen] * (1 - 2 * lower[:, None]), words)
    sizes = decisions.sizes or (len(unit),)
    choice_of, scores = np.arange(len(sizes)).repeat(sizes), np.nan_to_num(policy, nan=-np.inf)
    chosen = scores[:, : sizes[0]].argmax(1) if action is None else _indices(action, names, frames)
    allowed = _allowed(inputs)
    if versus is None:
        others = allowed & (choice_of == choice_of[chosen, None]) & (unit[chosen] == 0)
        # With one action left there is nothing to explain, and the contrast is zero.
        rival = np.where(others.any(1), np.where(others, scores, -np.inf).argmax(1), chosen)
    else:
        rival = _indices(versus, names, frames)
        if action is not None and (rival == chosen).all():
            raise InputError("`action` and `versus` are the same. Give two different actions.")
    for frame in np.flatnonzero((~allowed * (unit[chosen] + unit[rival])).any(1))[:1]:
        raise InputError(f"An action to compare is masked in frame {frame}. Leave that frame out.")
    words = [f"{names[a]} over {names[b]}" for a, b in zip(chosen, rival, strict=True)]
    return Targets(unit[chosen] - unit[rival], words)


def _allowed(inputs: Inputs) -> Array:
    with inputs.agent.analysing():
        return np.concatenate([each.masked_actor.isfinite().cpu() for each in inputs.outputs()])


def _indices(given: Choice, names: Sequence[str], frames: int) -> Array:
    if isinstance(given, str):
        require_choice("action", given, names)
        given = names.index(given)
    found = np.full(frames, given) if isinstance(given, Integral) else np.ravel(given)  # type: ignore[arg-type]
    if found.shape != (frames,) or found.dtype.kind not in "iu":
        raise InputError(
            f"Give an action's name or number, or a number for each of {frames} frames."
        )
    if found.min() < 0 or found.max() >= len(names):
        raise InputError(f"The actions are numbered from 0 to {len(names) - 1}.")
    return found
