"""The results that a report was given, for its sections to pick from."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from rlxray.agents.results import Rollout
from rlxray.diagnosis.diagnosing import diagnose
from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.explain.explanation import Explanation, LearningStudy
from rlxray.runs.run import Run

T = TypeVar("T")
MOST_DETAILED = 3


class Results:
    def __init__(self, given: Iterable[Any], focus: str = "") -> None:
        """`focus` names the one run to show in full when there are many."""
        self._focus = focus
        self.items: list[Any] = []
        self._asked: set[type] = {Explanation}
        for item in given:
            self._add(item)
        checked = {diagnosis.subject for diagnosis in self.all(Diagnosis)}
        self.items += [diagnose(run) for run in self.all(Run) if run.name not in checked]

    def detailed_runs(self) -> list[Run]:
        runs = self.all(Run)
        return runs if len(runs) <= MOST_DETAILED else [r for r in runs if r.name == self._focus]

    def findings_of(self, run: Run) -> list[Finding]:
        return [
            f
            for diagnosis in self.all(Diagnosis)
            if diagnosis.subject == run.name
            for f in diagnosis
        ]

    @staticmethod
    def prefix_of(name: str) -> str:
        """For the ids of a run's elements. It stays the same as other runs come and go."""
        return f"run{zlib.crc32(name.encode(errors='replace')):x}"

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
        elif isinstance(item, Rollout) and any(item is other for other in self.items):
            return
        elif item is not None:
            if isinstance(item, Run) and any(item.name == run.name for run in self.all(Run)):
                item = replace(item, name=f"{item.name} ({len(self.all(Run)) + 1})")
            self.items.append(item)
            if isinstance(item, Explanation):
                self._add((item.played, item.maps, item.findings, item.weak, item.stress))
                self._add((item.attention, item.trust, item.hidden, item.learning))
            if isinstance(item, LearningStudy):
                self._add(item.played)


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
    group: str | None = None
    """Sections of one group share a link in the page's bar."""
