"""Making logged observations ready for the analyses, which otherwise get a rollout."""

from dataclasses import replace

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array, Tree, batch_size, map_leaves, stack, take
from rlxray.agents.agent import Agent
from rlxray.agents.memory import STEP_INPUTS, next_memory
from rlxray.agents.outputs import as_array
from rlxray.agents.validation import Inputs, validated
from rlxray.loaders.observations import Logged

MEMORY_REBUILT = (
    "Its memory starts empty at each episode's first row, and follows the rows in order."
)
MEMORY_EMPTY = "Its memory is empty at every state, since the states are not consecutive."


def inputs_from(agent: Agent, logged: Logged, rows: Array) -> Inputs:
    """`rows` are those to analyse, in rising order."""
    notes, memory = [*agent.notes, *logged.notes], None
    if agent.memory is not None:
        scattered = len(logged.firsts) == batch_size(logged.observations)
        notes.append(MEMORY_EMPTY if scattered else MEMORY_REBUILT)
        memory = _memories(agent, logged, rows)
    inputs = validated(agent, take(logged.observations, rows), memory)
    features = {"": tuple(logged.names)} if logged.names else inputs.labels.features
    return replace(inputs, labels=replace(inputs.labels, notes=tuple(notes), features=features))


def _memories(agent: Agent, logged: Logged, rows: Array) -> Tree:
    if isinstance(agent.memory, dict) and (needed := agent.memory.keys() & set(STEP_INPUTS)):
        raise InputError(f"This agent needs {' and '.join(sorted(needed))}, so it needs --env.")
    kept, wanted, firsts = [], set(rows.tolist()), set(logged.firsts.tolist())
    with agent.analysing():
        memory = agent.fresh_memory(1)
        for row in range(int(rows[-1]) + 1):
            memory = agent.fresh_memory(1) if row in firsts else memory
            if row in wanted:
                kept.append(map_leaves(lambda leaf: as_array(leaf[0]).copy(), memory))
            outputs = agent(take(logged.observations, np.array([row])), memory)
            memory = next_memory(agent, memory, outputs, None, None)
    return stack(kept)
