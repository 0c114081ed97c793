"""`AgentSpec`: everything that an agent file says but the weights. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rlxray.agents.labels import PlayStyle
from rlxray.envs.spec import EnvSpec


@dataclass(frozen=True)
class BuiltinNetwork:
    """One of `networks.catalogue`."""

    name: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class OwnNetwork:
    """The user's, which only their code can build."""

    outputs: tuple[str, ...]


@dataclass(frozen=True)
class LibraryNetwork:
    """One of rsl_rl or skrl, whose weights are named as in that library's own checkpoints."""

    settings: Mapping[str, Any]
    """That library's settings, flattened."""


@dataclass(frozen=True)
class Sb3Network:
    description: Mapping[str, Any]
    """The policy's class, arguments and spaces, as JSON."""
    version_1_wrappers: Sequence[Any] | None = None
    """Version 1 of the file kept the names of wrappers, without their options."""


@dataclass(frozen=True)
class ScreenInput:
    """How one of rlxray's image networks sees its environment."""

    kind: str
    """A key of `envs.grey_screens.PREPROCESSING`."""
    size: int
    stack: int
    repeat: int


@dataclass(frozen=True)
class AgentSpec:
    network: BuiltinNetwork | OwnNetwork | LibraryNetwork | Sb3Network
    env: EnvSpec
    screens: ScreenInput | None = None
    play: PlayStyle | None = None
    epsilon: float = 0.01
    credit: str = ""
