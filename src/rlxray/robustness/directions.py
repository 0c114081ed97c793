"""The result of `unstable_directions`. Importing it does not load torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout
from rlxray._internal.notebook import Displayable
from rlxray._internal.trees import Array, lone_or_by_name, split
from rlxray.agents.labels import Labels
from rlxray.robustness.direction_words import when_it_matters, where_it_lies

if TYPE_CHECKING:
    from rlxray.robustness.gradient_rows import GradientRows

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
    """The spatial frequencies of an unstable direction on one image."""

    magnitude: Array
    """(height, width), with the zero frequency at the centre, over all channels."""
    radii: Array
    """In cycles a pixel."""
    profile: Array
    """The mean magnitude at each radius."""


@dataclass(frozen=True, eq=False)
class UnstableDirections(Displayable):
    """What `unstable_directions` returns: the top eigenvector and eigenvalues of L = mean(g gᵀ).

    Here g is the gradient of the policy's loss with respect to the observation, in each state.

    Examples:
        >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
        >>> found = rlxray.unstable_directions(agent, np.eye(4)[:3])
        >>> found.direction.shape, found.trace.shape
        ((4,), (3,))
        >>> round(float(found.shares[0]), 3)  # Two linear Q-values differ along one direction.
        1.0
    """

    vector: Array = field(repr=False)
    """(width,): `direction`, flattened. It is zero if every gradient is."""
    eigenvalues: Array
    """(8,): the largest eigenvalues of L in falling order, or all if there are fewer."""
    trace: Array = field(repr=False)
    """(frames,): ‖g‖², the policy's sensitivity in each state."""
    notes: tuple[str, ...]
    """Reasons not to read much into the direction."""
    shapes: Shapes
    """The shape of each part of the observation that `vector` covers. A lone array is under ""."""
    space: Any = field(repr=False)
    """The agent's observation space, or None if it is unknown."""
    observations: Any = field(repr=False)
    """The observations that were given, not a copy, with one row for each frame."""
    labels: Labels = field(repr=False)
    """The names of the agent, its environment, its actions and its features."""
    _factor: "GradientRows" = field(repr=False)
    """`gradient_factor`, on the device that computed it."""
    _sample: "GradientRows" = field(repr=False)
    """`gradients`, likewise."""
    gradient_states: Array = field(repr=False)
    """(kept,): the frame that each of `gradients` comes from."""
    effect: str = ""
    """What a small push along the direction does, in a sentence. `explain_agent` measures it."""

    def __str__(self) -> str:
        if not self.vector.any():
            return "The policy has no unstable direction: its gradients are zero."
        where = where_it_lies(split(self.vector, self.shapes), self.labels)
        return " ".join(filter(None, [where, when_it_matters(self.trace), self.effect]))

    @property
    def gradient_factor(self) -> Array:
        """A matrix F with `width` columns, for which FᵀF stands for Σ g gᵀ."""
        return self._factor.array

    @property
    def gradients(self) -> Array:
        """(kept, width): the gradients themselves, thinned if there are very many."""
        return self._sample.array

    @property
    def direction(self) -> Any:
        """A unit vector shaped like one observation; for a Dict, a dict. Its sign means nothing."""
        return unflattened(self.vector, self.shapes)

    @property
    def shares(self) -> Array:
        """Each of `eigenvalues` as a share of all sensitivity, which is the trace of L."""
        return self.eigenvalues / (self.trace.mean() or 1)

    @property
    def standardised_trace(self) -> Array:
        """(frames,): `trace`, shifted and scaled to a mean of 0 and a standard deviation of 1."""
        return (self.trace - self.trace.mean()) / (self.trace.std() or 1)

    @property
    def oscillation(self) -> float:
        """The trace's mean jump from one state to the next, over its mean."""
        jumps = np.abs(np.diff(self.trace))
        return float(jumps.mean() / self.trace.mean()) if jumps.any() else 0.0

    def comparable(self, other: "UnstableDirections") -> bool:
        """Say whether two results are about the same kind of observation.

        Args:
            other: Another result of `unstable_directions`.

        Returns:
            True if the shapes agree, and the observation spaces too where both are known.
        """
        unknown = self.space is None or other.space is None
        return dict(self.shapes) == dict(other.shapes) and (unknown or self.space == other.space)

    def quotient(self, other: "UnstableDirections") -> float:
        """Measure how unstable this policy is along another result's direction.

        This is the feature correlation quotient Λ = G′ᵀ L G′ / Gᵀ L G, where L and the direction G
        are this result's, and G′ is the other's direction.

        Args:
            other: A result for observations of the same shape, from other states or another agent.

        Returns:
            Λ, from 0 to 1, where 1 means as unstable as along its own direction. It is NaN if
            either result has no direction.

        Examples:
            >>> agent = rlxray.wrap(torch.nn.Linear(4, 2), "q")
            >>> ours = rlxray.unstable_directions(agent, np.eye(4))
            >>> round(ours.quotient(rlxray.unstable_directions(agent, -np.eye(4))), 3)
            1.0
        """
        if not isinstance(other, UnstableDirections):
            raise InputError("quotient takes another result of unstable_directions.")
        if dict(self.shapes) != dict(other.shapes):
            raise InputError(
                f"These directions are for other observations: {dict(self.shapes)} "
                f"against {dict(other.shapes)}."
            )
        if not (self.vector.any() and other.vector.any()):
            return float("nan")
        along = self._factor.along(np.stack([other.vector, self.vector])).astype(float)
        theirs, ours = np.square(along).sum(0)
        return min(1.0, float(theirs / ours))

    @cached_property
    def drift(self) -> tuple[DriftWindow, ...]:
        """The direction within each of up to 8 stretches of frames. Empty below 20 frames."""
        count = min(WINDOWS, len(self.trace) // SHORTEST_WINDOW)
        edges = np.linspace(0, len(self.trace), count + 1).astype(int)
        places = np.searchsorted(self.gradient_states, edges)
        windows = []
        for k in range(count if count > 1 else 0):
            vector = self._sample[places[k] : places[k + 1]].top_eigenpairs(1)[1][0]
            cosine = float(vector @ self.vector)
            turned = unflattened(vector * (np.sign(cosine) or 1), self.shapes)
            windows.append(DriftWindow(int(edges[k]), int(edges[k + 1]) - 1, turned, abs(cosine)))
        return tuple(windows)

    @cached_property
    def fourier(self) -> dict[str, Frequencies]:
        """The direction's `Frequencies` on each image of the observation, or under "" for one."""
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
