"""A tensor in a few numbers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray.runs.schema import QUANTILES

SAMPLED_NUMBERS, COPIED_NUMBERS = 4096, 1 << 18
DORMANT_BELOW = 0.025
SATURATED_ABOVE = 0.95
RANK_SHARE = 0.99
_PLACES = np.array(QUANTILES)


def sampled(tensor: Tensor) -> Tensor:
    """A flat copy. Of a huge layer, it is an even sample, which is the same for the same shape."""
    flat = tensor.detach().to_dense().flatten()
    return flat[:: len(flat) // COPIED_NUMBERS | 1].clone()


def summary(tensor: Tensor) -> dict[str, Any]:
    """The root mean square and the extremes are exact; other quantiles come from a sample."""
    flat = tensor.detach().flatten()
    size = len(flat)
    sample = np.sort(flat[:: size // SAMPLED_NUMBERS | 1].float().numpy(force=True))
    quantiles = sample[(_PLACES * (len(sample) - 1)).round().astype(int)]
    if len(sample) < size:
        quantiles[0], quantiles[-1] = (float(end) for end in flat.aminmax())
    norm = torch.linalg.vector_norm(flat, dtype=torch.float64 if flat.is_cpu else torch.float32)
    return {"size": size, "rms": float(norm) / size**0.5, "quantiles": quantiles}


def activation_summary(outputs: Tensor, function: str) -> dict[str, Any]:
    """For (states, units, ...). A convolution's units are its channels."""
    outputs = outputs.float()
    by_unit = (outputs.movedim(1, -1) if outputs.ndim == 4 else outputs).flatten(0, -2)
    if function in ("tanh", "sigmoid"):
        swing = by_unit if function == "tanh" else 2 * by_unit - 1
        inactive = (swing.abs().mean(0) > SATURATED_ABOVE) | (by_unit == 0).all(0)
    else:
        # Sokar et al. (2023): a unit's mean activity, over that of its layer.
        activity = by_unit.abs().mean(0)
        inactive = activity <= DORMANT_BELOW * activity.mean()
    return summary(outputs) | {
        "size": by_unit.shape[1],
        "inactive": float(inactive.float().mean()),
        "rank": effective_rank(outputs) if outputs.ndim == 2 else None,
    }


def effective_rank(features: Tensor) -> float | None:
    """srank (Kumar et al., 2021): how many singular values make up 99% of their sum."""
    if not features.isfinite().all():
        return None
    totals = torch.linalg.svdvals(features[-64:]).cumsum(0)
    return float((totals < RANK_SHARE * totals[-1]).sum() + 1) if totals[-1] > 0 else 0.0
