"""The results that a report was given, for its sections to pick from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from rlxray.explain.explanation import Explanation

T = TypeVar("T")


class Results:
    def __init__(self, given: Iterable[Any]) -> None:
        self.items: list[Any] = []
        self._asked: set[type] = {Explanation}
        for item in given:
            self._add(item)

    def all(self, kind: type[T]) -> list[T]:
        self._asked.add(kind)
        return [item for item in self.items if isinstance(item, kind)]

    def unused(self) -> list[Any]:
        """Items of a type that no section has asked for."""
        return [item for item in self.items if not isinstance(item, tuple(self._asked))]

    def _add(self, item: Any) -> None:
        if type(item) in (list, tuple):
            for part in item:
                self._add(part)
        elif item is not None:
            self.items.append(item)
            if isinstance(item, Explanation):
                self._add((item.played, item.maps, item.findings))


@dataclass(frozen=True)
class Section:
    """One block of the page. `data` reaches `render(root, data)` in its JavaScript file."""

    id: str
    title: str
    lead: str
    """One sentence on how to read it."""
    data: dict[str, Any]
    subject: str | None = None
    """The agent or run that it is about, for the page's title."""
