"""From an agent and its tensors to the labels and arrays of results."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from rlxray.agents.agent import Agent
from rlxray.agents.arena import Arena
from rlxray.agents.choosing import as_array, choice_sizes
from rlxray.agents.outputs import Kind, Outputs, check_logits
from rlxray.agents.results import Decisions, Labels
from rlxray.errors import InputError
from rlxray.trees import Array, named_leaves


def own_labels(agent: Agent) -> Labels:
    """What the agent says of itself, without an environment."""
    names = agent.feature_names or {}
    return Labels(
        agent.name,
        actions=tuple(agent.action_names or ()),
        features=names if isinstance(names, Mapping) else {"": names},
        crop=agent.crop,
        notes=agent.notes,
        identity=agent.identity,
    )


def labels_in(arena: Arena) -> Labels:
    labels, setting = own_labels(arena.agent), arena.setting
    if labels.actions and len(labels.actions) != len(setting.action_names):
        raise InputError(
            f"There are {len(labels.actions)} action names for {len(setting.action_names)} "
            "actions. Give one name for each."
        )
    parts = named_leaves(arena.games[0].observation)
    for part, names in labels.features.items():
        # Names may be those of one frame of a stack.
        single = np.prod(arena.games[0].env.unwrapped.observation_space.shape or 0)
        if names and (part not in parts or len(names) not in (np.size(parts[part]), single)):
            sizes = {name or "observation": np.size(leaf) for name, leaf in parts.items()}
            raise InputError(
                f"There are {len(names)} feature names for "
                f"{part or 'the observation'}, whose sizes "
                f"are {sizes}. Give one name for each number."
            )
    scaled = arena.games[0].env.has_wrapper_attr("return_rms")
    return replace(
        labels,
        notes=labels.notes
        + scaled * ("The environment has NormalizeReward, so these are not its true scores.",),
        environment=setting.name,
        play=str(arena.choose),
        protocol=setting.protocol,
        actions=labels.actions or setting.action_names,
        features=labels.features or {"": setting.feature_names},
        steps_per_second=setting.steps_per_second,
    )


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
        choices = np.split(actor, np.cumsum(sizes)[:-1], axis=1)
        policy = np.hstack([softmax(choice, axis=1) for choice in choices])
        return Decisions("probabilities", policy, value, sizes)
