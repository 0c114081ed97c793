"""From whatever a module returns to the few things that rlxray asks of a policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, distributions

from rlxray._internal.errors import InputError, did_you_mean
from rlxray._internal.trees import Array, Tree

Kind = Literal["logits", "q", "mean"]
POLICY_OUTPUTS = ("logits", "probabilities", "q", "mean", "distribution")
OUTPUT_NAMES = (*POLICY_OUTPUTS, "log_std", "value", "memory", "attention", "_")
NAME_IT_PROBABILITIES = "The 'logits' output always sums to 1. Name it 'probabilities'."
MASKED_BELOW = -1e7
"""Libraries mask an action by setting its logit to −1e8, to the lowest float, or to −∞."""


@dataclass(frozen=True)
class Outputs:
    """What calling an `Agent` on a batch returns. Gradients flow through its float tensors.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Identity(), "q")
        >>> outputs = agent(np.array([[1.0, 3.0]]))
        >>> outputs.kind, outputs.actor.tolist(), outputs.value.tolist()
        ('q', [[1.0, 3.0]], [3.0])
    """

    kind: Kind
    """What `actor` holds: "logits", "q" or "mean". Probabilities are turned into logits."""
    actor: Tensor
    """(batch, n): logits, Q-values, or the mean action in the environment's units."""
    value: Tensor | None
    """(batch,): the critic's value, or max Q. None if the network gives neither."""
    allowed: Tensor | None = None
    """(batch, n), for discrete actions: false where an action is masked."""
    gaussian: tuple[Tensor, Tensor] | None = None
    """The mean and log standard deviation before any squashing, each (batch, n), or None."""
    memory: Tree = None
    """The memory that a recurrent network returned for the next step, or None."""
    attention: Any = None
    """The network's `attention` output as it was returned, or None."""

    @property
    def masked_actor(self) -> Tensor:
        """(batch, n): `actor`, with −∞ for each masked action."""
        if self.allowed is None:
            return self.actor
        return self.actor.masked_fill(~self.allowed, -torch.inf)


def check_names(names: Sequence[str], has_memory: bool) -> None:
    for name in names:
        if name not in OUTPUT_NAMES:
            raise InputError(
                f"`outputs` has the unknown name {name!r}.{did_you_mean(str(name), OUTPUT_NAMES)} "
                f"Choose from: {', '.join(OUTPUT_NAMES)}."
            )
        if name != "_" and names.count(name) > 1:
            raise InputError(f'`outputs` has {name!r} twice. Call an output to ignore "_".')
    if sum(name in POLICY_OUTPUTS for name in names) != 1:
        raise InputError(f"`outputs` must have exactly one of: {', '.join(POLICY_OUTPUTS)}.")
    if "memory" in names and not has_memory:
        raise InputError(
            "`outputs` has 'memory', so also pass its start, as memory=torch.zeros(n)."
        )


def interpret(
    names: Sequence[str],
    returned: Any,
    batch: int,
    mask: Tensor | None,
    squash: tuple[Tensor, Tensor] | None,
) -> Outputs:
    values = returned if isinstance(returned, tuple | list) else (returned,)
    if len(values) != len(names):
        raise InputError(
            f"The module returned {len(values)} value(s), but `outputs` names {len(names)}: "
            f'{tuple(names)}. Name each one in order, with "_" for one to ignore.'
        )
    named = dict(zip(names, values, strict=True))
    if "distribution" in named:
        named |= _parameters(named["distribution"])
    rest = {"memory": named.get("memory"), "attention": named.get("attention")}
    value = _value(named["value"], batch) if "value" in named else None

    if "mean" in named:
        mean = _rows("mean", named["mean"], batch)
        gaussian = (mean, _log_std(named["log_std"], mean)) if "log_std" in named else None
        return Outputs("mean", squashed(mean, squash), value, gaussian=gaussian, **rest)

    name = next(name for name in ("logits", "probabilities", "q") if name in named)
    actor = _rows(name, named[name], batch)
    if name == "probabilities":
        if (actor < 0).any():
            raise InputError("The 'probabilities' output has negative entries. Is it 'logits'?")
        allowed, actor = actor != 0, actor.clamp_min(torch.finfo(actor.dtype).tiny).log()
    else:
        allowed = ~(actor <= (MASKED_BELOW if name == "logits" else torch.finfo(actor.dtype).min))
    if mask is not None:
        if mask.shape != actor.shape:
            raise InputError(
                f"The action mask has {mask[0].numel()} entries for {actor.shape[1]} actions. "
                "Give it one entry for each action."
            )
        allowed = allowed & mask.bool()
    if name == "q" and value is None:
        value = actor.masked_fill(~allowed, -torch.inf).amax(1)
    return Outputs("q" if name == "q" else "logits", actor, value, allowed, **rest)


def sum_to_one(actor: Array) -> bool:
    """Whether these rows look like probabilities. Even ones would act the same as logits."""
    rounding = 1e-5 if actor.dtype.itemsize > 2 else 4e-3
    return bool((actor >= 0).all() and (abs(actor.sum(1) - 1) < rounding).all() and np.ptp(actor))


def check_logits(actor: Array) -> None:
    """A rule may well mark its choice with ones and zeros, or always give the same numbers."""
    if sum_to_one(actor) and np.ptp(actor, axis=0).any() and (actor % 1).any():
        raise InputError(NAME_IT_PROBABILITIES)


def squashed(action: Tensor, bounds: tuple[Tensor, Tensor] | None) -> Tensor:
    if bounds is None:
        return action
    low, high = (bound.to(action) for bound in bounds)
    return low + (action.tanh() + 1) * (high - low) / 2


def _parameters(distribution: Any) -> dict[str, Tensor]:
    while isinstance(distribution, distributions.Independent):
        distribution = distribution.base_dist
    if isinstance(distribution, distributions.Categorical | distributions.OneHotCategorical):
        return {"logits": distribution.logits}
    if isinstance(distribution, distributions.Normal | distributions.MultivariateNormal):
        return {"mean": distribution.mean, "log_std": distribution.stddev.log()}
    if isinstance(distribution, distributions.TransformedDistribution):
        centre = distribution.base_dist.mean
        for transform in distribution.transforms:
            centre = transform(centre)
        return {"mean": centre}
    if isinstance(distribution, distributions.Beta):
        return {"mean": distribution.mean}
    raise InputError(
        f"The 'distribution' output is a {type(distribution).__name__}, which rlxray cannot read. "
        "Return its logits or its mean instead, and name that in `outputs`."
    )


def _rows(name: str, output: Any, batch: int) -> Tensor:
    if not isinstance(output, Tensor) or not output.is_floating_point():
        found = output.dtype if isinstance(output, Tensor) else type(output).__name__
        raise InputError(
            f"The {name!r} output is {found}, not a float tensor. Check the order of `outputs`, "
            "or pick the tensors with forward=lambda module, observations: ..."
        )
    if output.shape[:1] != (batch,):
        raise InputError(
            f"The {name!r} output has shape {tuple(output.shape)} for a batch of {batch}. "
            "It needs one row for each observation: check the order of `outputs`."
        )
    return output.reshape(batch, -1)


def _value(output: Any, batch: int) -> Tensor:
    # `.squeeze()` on a batch of one leaves no batch axis.
    squeezed = isinstance(output, Tensor) and output.ndim == 0 and batch == 1
    value = _rows("value", output[None] if squeezed else output, batch)
    if value.shape[1] != 1:
        raise InputError(
            f"The 'value' output has {value.shape[1]} numbers for each observation, not one. "
            "Check the order of `outputs`."
        )
    return value[:, 0]


def _log_std(output: Any, mean: Tensor) -> Tensor:
    if isinstance(output, Tensor) and output.numel() in (1, mean.shape[1]):
        return output.reshape(1, -1).expand_as(mean)
    log_std = _rows("log_std", output, len(mean))
    if log_std.shape != mean.shape:
        raise InputError("'log_std' and 'mean' differ in shape. Check the order of `outputs`.")
    return log_std


def as_array(tensor: torch.Tensor) -> Array:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)
