"""Checks that stop a broken agent before it yields a convincing, false picture."""

import numpy as np
import torch

from rlxray._internal.errors import InputError, NetworkError
from rlxray._internal.trees import Tree, named_leaves, take
from rlxray.agents.agent import Agent
from rlxray.agents.outputs import Outputs, as_array, check_logits

PROBED_NUMBERS, MOST_PROBED_ROWS = 1 << 15, 64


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


def is_layout_error(error: NetworkError) -> bool:
    """The network flattens with `view`, or runs under `vmap`. Neither allows channels-last."""
    signs = ("view size is not compatible", "Cannot view a tensor", "channels_last")
    return any(sign in str(error) for sign in signs)


def require_agent(agent: object) -> None:
    if not isinstance(agent, Agent):
        raise InputError(
            f"Expected an agent, not {type(agent).__name__}. Make one with rlxray.load_agent(...) "
            "for a path or an SB3 model, or with rlxray.wrap(...) for a network."
        )


def check_kind(agent: Agent, outputs: Outputs) -> None:
    if "probabilities" in agent.outputs:
        totals = outputs.actor.float().exp().sum(1)
        if not torch.allclose(totals, totals.round().clamp_min(1), atol=0.02):
            raise InputError("The 'probabilities' output does not sum to 1. Is it 'logits' or 'q'?")
    elif "logits" in agent.outputs:
        check_logits(as_array(outputs.actor))


def check_rows_independent(agent: Agent, observations: Tree, memory: Tree) -> None:
    """Analyses batch unrelated inputs, so an answer must depend on its own row alone."""
    leaves = list(named_leaves(observations).values())
    count = np.clip(PROBED_NUMBERS // sum(leaf[0].size for leaf in leaves), 2, MOST_PROBED_ROWS)
    rows = np.append(np.linspace(0, len(leaves[0]) - 1, count - 1).astype(int), 0)
    batch, memory = take(observations, rows), take(memory, rows)
    for leaf in named_leaves(batch).values():
        # A dimmer last row shows a network that scales by the whole batch.
        leaf[-1] = leaf[-1] // 2 if leaf.dtype.kind in "iu" else leaf[-1] / 2
    first, again = agent(batch, memory), agent(batch, memory)
    check_kind(agent, first)
    # The same call gives the same bits, so even faint noise shows.
    if _differ(first, again, slice(None), 0 if agent.device.type == "cpu" else 1e-5):
        raise InputError(
            "The network's answer to the same observations changes between calls. Turn off its "
            "noise in eval mode (F.dropout needs training=self.training), and pass any state as "
            "`memory`."
        )
    last = slice(-1, None)
    if _differ(first, agent(take(batch, last), take(memory, last)), last, 2e-3):
        raise InputError(
            "The network's answer to one observation changes with the rest of the batch. Treat "
            "each row alone, and pass any state as `memory`."
        )


def _differ(whole: Outputs, part: Outputs, rows: slice, tolerance: float) -> bool:
    """By more than rounding, relative to the outputs' own size."""
    for one, other in ((whole.masked_actor, part.masked_actor), (whole.value, part.value)):
        if one is None or other is None:
            continue
        size = float(one.nan_to_num(posinf=0, neginf=0).abs().max()) + 0.01 * bool(tolerance)
        allowed = max(tolerance, 8 * torch.finfo(one.dtype).eps) * size
        if not torch.allclose(one[rows], other, rtol=0, atol=allowed, equal_nan=True):
            return True
    return False
