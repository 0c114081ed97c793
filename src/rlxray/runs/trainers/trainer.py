"""`Trainer`: the facts about one RL library that its logs leave out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

NEVER = ""
"""In `Trainer.tags`: it does not log this, though one of its tags may look like it."""


@dataclass(frozen=True)
class Trainer:
    """Patterns are regular expressions for a whole tag, in any case and below any folder."""

    name: str
    known_by: tuple[str, ...]
    """Patterns of which each matches a tag of its logs. Together they fit no other library."""
    tags: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    """For each meaning: its patterns, the best first. A leading "-" flips the sign.

    A meaning that is left out, or that matches nothing, is looked for under its usual names.
    """
    unit: str = "steps"
    """What x counts."""
    other_units: str = NEVER
    """The tags whose x counts something else."""
    step_column: str = NEVER
    """In its tables, if that has an unusual name."""
    steps_per_unit: tuple[str, ...] = ()
    """The settings whose product is the number of environment steps in one `unit`."""
    old: float | None = None
    """In `unit`: when a healthy run has surely moved, if that is not the usual age."""
    reward_terms: str = NEVER
    """Its one group is the term's name."""
    on_policy: bool | None = None
    """None if it has algorithms of both kinds."""
    batched_simulator: bool = False
    """Whether its environments are usually thousands in one simulator, as in Isaac Lab."""
    recorded_by: str = "rlxray.Recorder"
    """How rlxray records its trainings."""
    option_names: Mapping[str, str] = field(default_factory=dict)
    """What it calls the settings that advice mentions."""


UNKNOWN = Trainer("an unknown trainer", ())


def matching(pattern: str, tags: Iterable[str]) -> list[str]:
    """The shortest come first, since a folder before a tag makes it more special."""
    if pattern == NEVER:
        return []
    return sorted(filter(compiled(pattern).fullmatch, tags), key=lambda tag: tag.count("/"))


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> re.Pattern[str]:
    # W&B's exports put the run's name and a dash before each tag.
    return re.compile(rf"(?:.* - |.*/)?(?:{pattern})", re.IGNORECASE)
