"""From a network's output tensors to `Decisions`."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from rlxray._internal.trees import Array
from rlxray.agents.actions import choice_sizes
from rlxray.agents.agent import Agent
from rlxray.agents.decisions import Decisions, split_choices
from rlxray.agents.outputs import Kind, Outputs, as_array, check_logits


class DecisionLog:
    """Collects the network's outputs, batch by batch."""

    def __init__(self) -> None:
        self._kind: Kind = "logits"
        self._actor: list[Array] = []
        self._value: list[Array] = []

    def add(self, outputs: Outputs) -> None:
        self._kind = outputs.kind
        self._actor.append(as_array(outputs.masked_actor).copy())
        if outputs.value is not None:
            self._value.append(as_array(outputs.value).copy())

    def decisions_of(self, agent: Agent) -> Decisions:
        space = agent.spaces[1]
        return self.decisions(None if space is None else choice_sizes(space))

    def decisions(self, sizes: Sequence[int] | None) -> Decisions:
        actor = np.concatenate(self._actor)
        value = np.concatenate(self._value) if self._value else None
        if self._kind == "mean":
            return Decisions("mean", actor, value)
        sizes = tuple(sizes or actor.shape[1:])
        if self._kind == "q":
            return Decisions("q", np.where(np.isfinite(actor), actor, np.nan), value, sizes)
        check_logits(actor)
        choices = split_choices(actor, sizes)
        policy = np.hstack([softmax(choice, axis=1) for choice in choices])
        return Decisions("probabilities", policy, value, sizes)
