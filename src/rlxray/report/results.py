"""The results that a report was given, for its sections to pick from."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from uuid import UUID

from rlxray.agents.results import Labels, Rollout
from rlxray.diagnosis.diagnosing import diagnose
from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.explain.explanation import Explanation, LearningStudy
from rlxray.naming import told_apart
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
        self._name_runs_apart()
        checked = [self.run_of(diagnosis) for diagnosis in self.all(Diagnosis)]
        self.items += [diagnose(run) for run in self.all(Run) if run not in checked]
        labels = [getattr(getattr(item, "clean", item), "labels", None) for item in self.items]
        agents = {each.identity: each.agent for each in labels if isinstance(each, Labels)}
        self._agent_names = dict(zip(agents, told_apart(list(agents.values())), strict=True))

    def run_of(self, diagnosis: Diagnosis) -> Run | None:
        runs = self.all(Run)
        own = [run for run in runs if run.identity is diagnosis.identity]
        # The run may have been opened a second time, and then only a name of its own can tell.
        named = [run for run in runs if self._given_names[run] == diagnosis.subject]
        of_a_run = not isinstance(diagnosis.identity, UUID)
        found = (
            [run for run in own if run in named] or own or named * (of_a_run and len(named) == 1)
        )
        return found[0] if found else None

    def subject_of(self, diagnosis: Diagnosis) -> str:
        if run := self.run_of(diagnosis):
            return run.name
        return self._agent_names.get(diagnosis.identity or diagnosis.subject, diagnosis.subject)

    def name_of(self, labels: Labels) -> str:
        """The agent's name, with a number if another agent in the report has it too."""
        return self._agent_names.get(labels.identity, labels.agent)

    def detailed_runs(self) -> list[Run]:
        runs = self.all(Run)
        return runs if len(runs) <= MOST_DETAILED else [r for r in runs if r.name == self._focus]

    def findings_of(self, run: Run) -> list[Finding]:
        return [f for each in self.all(Diagnosis) if self.run_of(each) is run for f in each]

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

    def _name_runs_apart(self) -> None:
        places = [index for index, item in enumerate(self.items) if isinstance(item, Run)]
        given = [self.items[place].name for place in places]
        for place, name in zip(places, told_apart(given), strict=True):
            if name != self.items[place].name:
                self.items[place] = replace(self.items[place], name=name)
        self._given_names = dict(zip(self.all(Run), given, strict=True))

    def _add(self, item: Any) -> None:
        if type(item) in (list, tuple):
            for part in item:
                self._add(part)
        elif isinstance(item, Rollout) and any(item is other for other in self.items):
            return
        elif item is not None:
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
