"""Checks that stop a broken agent before it yields a convincing, false picture."""

import numpy as np
import torch

from rlxray.agents.agent import Agent
from rlxray.agents.choosing import as_array
from rlxray.agents.outputs import Outputs
from rlxray.errors import InputError
from rlxray.trees import Tree, map_leaves, named_leaves, take


def check_finite(outputs: Outputs, observations: Tree, where: str) -> None:
    actor = as_array(outputs.actor)
    bad_actor = not np.isfinite(actor).all()
    if bad_actor and outputs.allowed is not None:
        allowed = as_array(outputs.allowed)
        bad_actor = not (np.isfinite(actor[allowed]).all() and allowed.any(1).all())
    bad_value = outputs.value is not None and not np.isfinite(as_array(outputs.value)).all()
    if not (bad_actor or bad_value):
        return
    if not all(np.isfinite(leaf).all() for leaf in named_leaves(observations).values()):
        raise InputError(f"An observation holds NaN or infinity {where}. Check the environment.")
    raise InputError(
        f"The network's {outputs.kind if bad_actor else 'value'!r} output is NaN or infinite "
        f"{where}. Check its weights and input scaling, or try an earlier checkpoint."
    )


def require_agent(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise InputError(
            f"Expected an agent, not {type(agent).__name__}. Make one with rlxray.load_agent(...) "
            "for a path or an SB3 model, or with rlxray.wrap(...) for a network."
        )


def _check_kind(agent: Agent, outputs: Outputs) -> None:
    actor = outputs.actor.float()
    if "probabilities" in agent.outputs:
        totals = actor.exp().sum(1)
        if not torch.allclose(totals, totals.round().clamp_min(1), atol=0.02):
            raise InputError("The 'probabilities' output does not sum to 1. Is it 'logits' or 'q'?")
    elif "logits" in agent.outputs and not torch.equal(actor[0], actor[1]):
        sums_to_one = torch.allclose(actor.sum(1), torch.ones(1).to(actor), atol=1e-6)
        if sums_to_one and (actor > 0).all():
            raise InputError("The 'logits' output always sums to 1. Name it 'probabilities'.")


def check_rows_independent(agent: Agent, observations: Tree, memory: Tree) -> None:
    """Analyses batch unrelated inputs, so an answer must depend on its own row alone."""
    first = take(observations, slice(1))
    dimmed = map_leaves(lambda leaf: np.concatenate([leaf, leaf // 2]), first)
    alone = agent(first, take(memory, slice(1)))
    among = agent(dimmed, take(memory, [0, 0]))
    _check_kind(agent, among)
    for one, other in ((alone.masked_actor, among.masked_actor), (alone.value, among.value)):
        if one is None or other is None:
            continue
        size = 1 + float(one.nan_to_num(neginf=0).abs().max())
        tolerance = max(2e-3, 8 * torch.finfo(one.dtype).eps) * size
        if not torch.allclose(one[0], other[0], rtol=0, atol=tolerance, equal_nan=True):
            raise InputError(
                "The network's answer to one observation changes "
                "between calls, or with the rest of "
                "the batch. Turn off its noise, treat each row alone, "
                "and pass any state as `memory`."
            )
