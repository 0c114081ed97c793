"""What an attentive network says about where it looked."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Attention:
    """A network's `attention` output. A plain tensor of weights will do as well."""

    weights: Tensor
    """(batch, heads, rows, columns). Each head sums to 1."""
    stride: int | None = None
    """Pixels between the centres of cells. None spreads the cells evenly over the image."""
    field: int | None = None
    """The side of a cell's receptive field, in pixels."""
    features: Tensor | None = None
    """(batch, channels, rows, columns): what the weights multiply."""
    terms: tuple[Tensor, Tensor] | None = None
    """The content term and the spatial term, whose sum went into each head's softmax."""
