"""Gradients that stay on the device that computed them."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.agents.devices import full_precision
from rlxray.robustness.eigen import top_eigenpairs


class GradientRows:
    """Reading them back from a GPU would take longer than computing them."""

    def __init__(self, rows: Tensor | Array) -> None:
        self._rows = torch.as_tensor(rows)

    def __getitem__(self, span: slice) -> "GradientRows":
        return GradientRows(self._rows[span])

    def __reduce__(self) -> Any:
        return GradientRows, (self.array,)

    @cached_property
    def array(self) -> Array:
        return self._rows.numpy(force=True)

    def along(self, vectors: Array) -> Array:
        """(rows, vectors): each row's product with each of `vectors`."""
        with full_precision():
            return (self._rows @ torch.as_tensor(vectors).to(self._rows).T).numpy(force=True)

    def top_eigenpairs(self, count: int) -> tuple[Array, Array]:
        with full_precision():
            return top_eigenpairs(self._rows, count)
