"""`Loader`: what the reader of one kind of agent file gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Protocol

from rlxray._internal.files import PathLike
from rlxray.agents.agent import Agent
from rlxray.envs.make import MakeEnv

HEAD_BYTES = 512


@dataclass(frozen=True)
class LoadOptions:
    """The arguments of `load_agent` that a loader may use. None stands for one not given."""

    env: str | MakeEnv | None = None
    agent: Any = None
    """The user's own network, already made."""
    normalizer: PathLike | Literal[False] | None = None
    policy_class: type | None = None
    policy_kwargs: Mapping[str, Any] | None = None
    activation: str | None = None
    outputs: str | Sequence[str] | None = None

    def given(self) -> set[str]:
        """Those beside `env`, which every loader takes."""
        return {f.name for f in fields(self) if getattr(self, f.name) is not None} - {"env"}


class Loader(Protocol):
    description: str
    """For messages, such as "an SB3 zip"."""
    options: Collection[str]
    """The fields of `LoadOptions` that it uses beside `env`. Any other is refused for it."""

    def knows(self, head: bytes) -> bool:
        """Whether a file that begins with these 512 bytes is of its kind."""

    def load(self, path: Path, options: LoadOptions) -> Agent:
        """It must run no code from the file."""
