"""How far each number of an observation can go, and what a budget is a share of."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError
from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array
from rlxray.envs.spaces import space_parts

if TYPE_CHECKING:
    from rlxray.agents.agent import Agent

UNBOUNDED = 1e9
"""Environments also write "no bound" as the largest float."""


class Range(NamedTuple):
    low: Array
    high: Array
    scale: Array
    """high − low or, for an unbounded feature, its standard deviation."""

    @property
    def unbounded(self) -> Array:
        return ~np.isfinite(self.high - self.low)


def observed_space(agent: "Agent") -> gym.Space[Any] | None:
    """The environment's own, where it can be made: an old zip may have lost its bounds."""
    with suppress(InputError):
        if agent.make_env:
            return agent.env_facts.spaces[0]
    return agent.spaces[0]


def range_of(
    name: str, seen: Array, space: gym.Space[Any] | None, by_spread: bool = False
) -> Range:
    """For one part of the observation. `seen` has a row for each state.

    With `by_spread`, every feature's scale is its standard deviation: declared bounds are often
    many times wider than play.
    """
    part = None if space is None else space_parts(space).get(name)
    bounds: Any = (0, 255) if seen.dtype == np.uint8 else (-np.inf, np.inf)
    if isinstance(part, gym.spaces.Box) and part.shape == seen.shape[1:]:
        bounds = part.low, part.high
    elif isinstance(part, gym.spaces.MultiBinary):
        bounds = 0, 1
    low, high = (np.broadcast_to(bound, seen.shape[1:]).astype(float) for bound in bounds)
    low, high = np.where(low < -UNBOUNDED, -np.inf, low), np.where(high > UNBOUNDED, np.inf, high)
    scale = high - low
    if by_spread and not image_layout(seen.shape[1:]):
        scale = np.asarray(seen.std(0, dtype=float))
    elif not np.isfinite(scale).all():
        # Pixels share one scale, or a still background could not be moved at all.
        spread = np.ptp(seen) if image_layout(seen.shape[1:]) else seen.std(0, dtype=float)
        scale = np.where(np.isfinite(scale), scale, spread)
    return Range(low, high, scale)


def flat_range(
    parts: dict[str, Array], space: gym.Space[Any] | None, by_spread: bool = False
) -> Range:
    ranges = [range_of(name, seen, space, by_spread) for name, seen in parts.items()]
    return Range(
        *(np.concatenate([r.ravel() for r in field]) for field in zip(*ranges, strict=True))
    )
