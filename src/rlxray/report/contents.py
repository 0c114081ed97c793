"""The results that a report was given, for its sections to pick from."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol, TypeVar, runtime_checkable

from rlxray._internal.unique_names import told_apart
from rlxray.agents.labels import Labels
from rlxray.attribution.maps import ShownAsMaps
from rlxray.diagnosis.diagnose import diagnose
from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.explain.explanation import Explanation, LearningStudy
from rlxray.metrics.overview import Overview
from rlxray.rollouts.rollout import Rollout
from rlxray.runs.run import Run

T = TypeVar("T")
MOST_DETAILED = 3


@runtime_checkable
class OfAgent(Protocol):
    @property
    def labels(self) -> Labels: ...


class Results:
    def __init__(self, given: Iterable[Any], focus: str = "") -> None:
        """`focus` names the one run to show in full when there are many."""
        self._focus = focus
        self.items: list[Any] = []
        self._asked: set[type] = {Explanation}
        for item in given:
            self._add(item)
        self._name_runs_apart()
        checked = {diagnosis.identity for diagnosis in self.all(Diagnosis)}
        self.items += [diagnose(run) for run in self.all(Run) if run.identity not in checked]
        agents = {i.labels.identity: i.labels.agent for i in self.items if isinstance(i, OfAgent)}
        self._agent_names = dict(zip(agents, told_apart(list(agents.values())), strict=True))

    def run_of(self, diagnosis: Diagnosis) -> Run | None:
        return next((run for run in self.all(Run) if run.identity == diagnosis.identity), None)

    def subject_of(self, diagnosis: Diagnosis) -> str:
        run = self.run_of(diagnosis)
        return run.name if run else self._agent_names.get(diagnosis.identity, diagnosis.subject)

    def name_of(self, labels: Labels) -> str:
        """The agent's name, with a number if another agent in the report has it too."""
        return self._agent_names.get(labels.identity, labels.agent)

    def detailed_runs(self) -> list[Run]:
        runs = self.all(Run)
        return runs if len(runs) <= MOST_DETAILED else [r for r in runs if r.name == self._focus]

    def findings_of(self, run: Run) -> list[Finding]:
        return [f for each in self.all(Diagnosis) if each.identity == run.identity for f in each]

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

    def _add(self, item: Any) -> None:
        if type(item) in (list, tuple):
            for part in item:
                self._add(part)
        elif isinstance(item, Overview):
            self._add((item.reward, item.states, item.actions, item.network, item.trainer))
        elif isinstance(item, ShownAsMaps) and item.maps:
            self._add(item.maps)
        elif isinstance(item, Rollout) and any(item is other for other in self.items):
            return
        elif item is not None:
            self.items.append(item)
            if isinstance(item, Explanation):
                self._add((item.played, item.maps, item.findings, item.weak, item.stress))
                self._add((item.attention, item.trust, item.hidden, item.learning))
                self._add((item.failures, item.shapley, item.needs, item.deployment))
            if isinstance(item, LearningStudy):
                self._add(item.played)
