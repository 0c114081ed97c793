"""What a run says about itself, beside its tables. docs/run-folder.md is the specification."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

from rlxray.runs.schema import VERSION


@dataclass(frozen=True)
class EnvInfo:
    """The environment of a run, as far as its files say."""

    environment: str | None = None
    time_limit: int | None = None
    continuous: bool | None = None
    actions: Sequence[str] = ()
    features: Sequence[str] = ()
    """The name of each action, and of each number of a vector observation."""
    protocol: str | None = None
    clipped: bool = False
    """The environment clips its rewards, so the true score is unknown."""
    count: int | None = None
    """How many copies of the environment played at once."""
    action_bounds: Sequence[Sequence[float]] = ()
    """The lowest and highest value of each continuous action."""
    reward_terms: Sequence[str] = ()
    """The keys of `info` that the user named as terms of the reward."""


@dataclass(frozen=True)
class StartRecord:
    """One file in `starts`."""

    first_step: int = 0
    last_step: int | None = None
    offset: int = 0
    """From an SB3 model's count of steps to the run's."""
    began: float | None = None
    """In seconds since 1970."""
    continues: int | Literal["unknown"] | None = "unknown"
    """The start that its weights come from, or None if they are new."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    env: EnvInfo | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Raises TypeError if a field is of the wrong type."""
        for name, kind in _TYPES.items():
            if name in stored and not isinstance(stored[name], kind):
                raise TypeError(name)
        own, env = (
            {f.name: stored[f.name] for f in fields(record) if f.name in stored}
            for record in (cls, EnvInfo)
        )
        return replace(cls(**own), env=EnvInfo(**env) if "environment" in env else None)

    def as_json(self) -> dict[str, Any]:
        stored = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "env"}
        absent = {"last_step": None, "began": None, "continues": "unknown"}
        stored = {k: v for k, v in stored.items() if k not in absent or v != absent[k]}
        return {"version": VERSION} | stored | (asdict(self.env) if self.env else {})


_TYPES: dict[str, Any] = {
    "settings": dict,
    **dict.fromkeys(("actions", "features", "action_bounds", "reward_terms"), list),
    **dict.fromkeys(("first_step", "last_step", "offset", "began"), int | float),
    "count": int | None,
}
