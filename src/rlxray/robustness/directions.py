"""The result of `unstable_directions`. Importing it does not load torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout
from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array, lone_or_by_name, split
from rlxray.agents.labels import Labels

Shapes = Mapping[str, tuple[int, ...]]
WINDOWS, SHORTEST_WINDOW = 8, 10


@dataclass(frozen=True)
class DriftWindow:
    """The direction of one stretch of states."""

    first: int
    last: int
    direction: Any = field(repr=False)
    cosine: float
    """Its |cosine| with the direction of all states."""


@dataclass(frozen=True)
class Frequencies:
    magnitude: Array
    """(height, width), with the zero frequency at the centre, over all channels."""
    radii: Array
    """In cycles a pixel."""
    profile: Array
    """The mean magnitude at each radius."""


@dataclass(frozen=True, eq=False)
class UnstableDirections(Displayable):
    """The eigenvalues and top eigenvector of L = mean(g gᵀ), with g each state's gradient."""

    vector: Array = field(repr=False)
    """`direction`, flattened. Zero if every gradient is."""
    eigenvalues: Array
    """The largest 8."""
    trace: Array = field(repr=False)
    """‖g‖² for each state."""
    notes: tuple[str, ...]
    """Reasons not to read much into the direction."""
    shapes: Shapes
    space: Any = field(repr=False)
    observations: Any = field(repr=False)
    """The array that was given, not a copy."""
    labels: Labels = field(repr=False)
    factor: Array = field(repr=False)
    """F, with FᵀF = Σ g gᵀ."""
    rows: Array = field(repr=False)
    """The gradients themselves, thinned if there are very many."""
    row_states: Array = field(repr=False)

    @property
    def direction(self) -> Any:
        """A unit vector shaped like one observation; for a Dict, a dict. Its sign means nothing."""
        return unflattened(self.vector, self.shapes)

    @property
    def shares(self) -> Array:
        """Each eigenvalue's share of all sensitivity."""
        return self.eigenvalues / (self.trace.mean() or 1)

    @property
    def standardised_trace(self) -> Array:
        return (self.trace - self.trace.mean()) / (self.trace.std() or 1)

    @property
    def oscillation(self) -> float:
        """The trace's mean jump from one state to the next, over its mean."""
        jumps = np.abs(np.diff(self.trace))
        return float(jumps.mean() / self.trace.mean()) if jumps.any() else 0.0

    def comparable(self, other: "UnstableDirections") -> bool:
        unknown = self.space is None or other.space is None
        return dict(self.shapes) == dict(other.shapes) and (unknown or self.space == other.space)

    def quotient(self, other: "UnstableDirections") -> float:
        """Λ = G′ᵀ L G′ / Gᵀ L G, for our L and G and the other's G′. NaN if either has none."""
        if not isinstance(other, UnstableDirections):
            raise InputError("quotient takes another result of unstable_directions.")
        if dict(self.shapes) != dict(other.shapes):
            raise InputError(
                f"These directions are for other observations: {dict(self.shapes)} "
                f"against {dict(other.shapes)}."
            )
        if not (self.vector.any() and other.vector.any()):
            return float("nan")
        along = (self.factor @ np.stack([other.vector, self.vector], 1)).astype(float)
        theirs, ours = np.square(along).sum(0)
        return min(1.0, float(theirs / ours))

    @cached_property
    def drift(self) -> tuple[DriftWindow, ...]:
        from rlxray.robustness.eigen import top_eigenpairs  # It needs torch.

        count = min(WINDOWS, len(self.trace) // SHORTEST_WINDOW)
        edges = np.linspace(0, len(self.trace), count + 1).astype(int)
        places = np.searchsorted(self.row_states, edges)
        windows = []
        for k in range(count if count > 1 else 0):
            vector = top_eigenpairs(self.rows[places[k] : places[k + 1]], 1)[1][0]
            cosine = float(vector @ self.vector)
            turned = unflattened(vector * (np.sign(cosine) or 1), self.shapes)
            windows.append(DriftWindow(int(edges[k]), int(edges[k + 1]) - 1, turned, abs(cosine)))
        return tuple(windows)

    @cached_property
    def fourier(self) -> dict[str, Frequencies]:
        """For each image of the observation. A lone array is under ""."""
        found = {}
        for name, part in split(self.vector, self.shapes).items():
            if layout := image_layout(part.shape):
                waves = np.fft.fft2(part.reshape(layout.shape), axes=(1, 2), norm="ortho")
                magnitude = np.sqrt(np.square(np.abs(waves)).sum((0, 3)))
                down, across = np.fft.fftfreq(layout.height), np.fft.fftfreq(layout.width)
                side = min(magnitude.shape)
                rings = (np.hypot(down[:, None], across) * side).round().astype(int).ravel()
                profile = (np.bincount(rings, magnitude.ravel()) / np.bincount(rings).clip(1))[
                    : side // 2 + 1
                ]
                found[name] = Frequencies(
                    np.fft.fftshift(magnitude), np.arange(len(profile)) / side, profile
                )
        return found


def quotients(found: Sequence[UnstableDirections | None]) -> list[list[float | None]]:
    """Λ of each column's direction on each row's states; None where the spaces differ."""
    return [[a.quotient(b) if a and b and a.comparable(b) else None for b in found] for a in found]


def unflattened(flat: Array, shapes: Shapes) -> Any:
    return lone_or_by_name(split(flat, shapes))
