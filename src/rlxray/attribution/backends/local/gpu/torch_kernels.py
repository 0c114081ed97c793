"""Layers on pairs, in plain torch. They run on any device, and define what the Triton ones do.

Values are (pairs down, pairs across, frames, channels). Each kernel fills `out`.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from rlxray.attribution.backends.local.activations import Rectifier
from rlxray.attribution.backends.local.gpu.pairs import Links

Axes = tuple[Links, Links]


def spread(
    out: Tensor,
    out_clean: Tensor,
    windows: Tensor,
    profiles: tuple[Tensor, Tensor],
    weights: Tensor,
    links: Axes,
) -> None:
    """The first convolution: out_clean + (mask ⊙ change) · weights.

    `windows` is the change under each output cell, as (height, width, frames, inputs), where the
    inputs run over taps and channels. `profiles` are (pairs, inputs): the mask along each axis.
    """
    down, across = links
    masked = windows[down.cells[:, None], across.cells]
    masked *= (profiles[0][:, None] * profiles[1])[:, :, None]
    torch.add(_at(out_clean, down.cells, across.cells), F.linear(masked, weights), out=out)


def convolve(
    out: Tensor,
    out_clean: Tensor,
    values: Tensor,
    clean: Tensor,
    rectifier: Rectifier,
    weights: Tensor,
    links: Axes,
) -> None:
    """out_clean + Σ (rectifier(values) − clean) · weights, over the taps."""
    down, across = links
    out.copy_(_at(out_clean, down.cells, across.cells))
    for ky, kx in product(*map(range, weights.shape[:2])):
        now, before = _under_tap(values, clean, rectifier, links, ky, kx)
        out.flatten(0, 2).addmm_(now.sub_(before).flatten(0, 2), weights[ky, kx].T)


def maximum(out: Tensor, values: Tensor, clean: Tensor, rectifier: Rectifier, links: Axes) -> None:
    """Max pooling. With one tap, it copies the values to other pairs."""
    down, across = links
    out.fill_(-torch.inf)
    for ky, kx in product(*(range(axis.source_cells.shape[1]) for axis in links)):
        now = _under_tap(values, clean, rectifier, links, ky, kx)[0]
        inside = _both(down.source_cells[:, ky], across.source_cells[:, kx])
        torch.maximum(out, now.masked_fill_(~inside, -torch.inf), out=out)


def _under_tap(
    values: Tensor, clean: Tensor, rectifier: Rectifier, links: Axes, ky: int, kx: int
) -> tuple[Tensor, Tensor]:
    """What one tap of each output pair reads, with its mask and without."""
    down, across = links
    before = _at(clean, down.source_cells[:, ky], across.source_cells[:, kx])
    rows, columns = down.source_pairs[:, ky], across.source_pairs[:, kx]
    now = rectifier(values[rows[:, None], columns], in_place=True) if values.numel() else before
    return now.where(_both(rows, columns), before), before


def _at(clean: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return clean.movedim(0, 2)[rows[:, None], columns]


def _both(rows: Tensor, columns: Tensor) -> Tensor:
    return ((rows >= 0)[:, None] & (columns >= 0))[..., None, None]
