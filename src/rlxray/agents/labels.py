"""The words that go with an agent's numbers. Nothing here needs torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal, get_args

PlayStyle = Literal["greedy", "sample", "epsilon-greedy"]
PLAY_STYLES = get_args(PlayStyle)


@dataclass(frozen=True)
class Labels:
    """The words that go with an agent's numbers."""

    agent: str
    environment: str | None = None
    play: str | None = None
    protocol: str | None = None
    actions: Sequence[str] = ()
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each part of the observation; a lone array is under ""."""
    steps_per_second: float = 15.0
    crop: tuple[int, int, int, int] | None = None
    notes: tuple[str, ...] = ()
    arguments: str | None = None
    """What loads the agent on a command line, quoted for a shell. None if it was made in Python."""
    identity: object = field(default=None, compare=False, repr=False)
    """The agent's. Two agents may share a name."""

    def names_of(self, part: str, shape: tuple[int, ...]) -> list[str]:
        """A name for each number of a vector. Known names repeat over stacked frames."""
        count, known = prod(shape), self.features.get(part, ())
        if not known or count % len(known):
            return (
                [part]
                if part and count == 1
                else [f"{part or 'feature'} {k}" for k in range(count)]
            )
        ages = reversed(range(count // len(known)))
        return [f"{name} (t−{age})" if age else name for age in ages for name in known]
