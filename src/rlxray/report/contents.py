"""The results that a report was given, for its sections to pick from."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar, runtime_checkable

from rlxray._internal.unique_names import told_apart
from rlxray.agents.labels import Labels
from rlxray.attribution.maps import ShownAsMaps
from rlxray.diagnosis.audit.audit import Audit
from rlxray.diagnosis.diagnose import diagnose
from rlxray.diagnosis.finding import Diagnosis, Finding
from rlxray.explain.explanation import Explanation, LearningStudy
from rlxray.metrics.overview import Overview
from rlxray.report.line_styles import LineStyles
from rlxray.report.run_status import RunStatus
from rlxray.report.section import Subject, numbered_id
from rlxray.rollouts.rollout import Rollout
from rlxray.runs.run import Run

T = TypeVar("T")


@runtime_checkable
class OfAgent(Protocol):
    @property
    def labels(self) -> Labels: ...


@dataclass(frozen=True)
class LiveState:
    """What a live page adds to its results."""

    open_view: str
    """The id of the one view to build in full, or of anything in it."""
    statuses: Mapping[str, RunStatus]
    """By the run's name."""


class Results:
    def __init__(self, given: Iterable[Any], live: LiveState | None = None) -> None:
        self.live, self.line_styles = live, LineStyles()
        self.items: list[Any] = []
        self._asked: set[type] = {Explanation}
        self._by_kind: dict[type, list[Any]] = {}
        for item in given:
            self._add(item)
        self._name_runs_apart()
        self._diagnoses = defaultdict(list)
        for item in list(self.items):
            if isinstance(item, Diagnosis):
                self._diagnoses[item.identity].append(item)
        self._runs = {item.identity: item for item in self.items if isinstance(item, Run)}
        for identity in [each for each in self._runs if each not in self._diagnoses]:
            self.items.append(diagnose(self._runs[identity]))
            self._diagnoses[identity].append(self.items[-1])
        self._subjects = self._find_subjects()

    @property
    def subjects(self) -> list[Subject]:
        """In the order that they were given."""
        return list(self._subjects.values())

    def subject_of(self, result: Run | Diagnosis | Labels) -> Subject:
        is_run = isinstance(result, Run)
        return self._subjects[result] if is_run else self.subject_with(result.identity)

    def subject_with(self, identity: object) -> Subject:
        return self._subjects[self._runs.get(identity, identity)]

    def run_of(self, diagnosis: Diagnosis) -> Run | None:
        return self._runs.get(diagnosis.identity)

    def name_of(self, labels: Labels) -> str:
        """The agent's name, with a number if another agent in the report has it too."""
        subject = self._subjects.get(labels.identity)
        return subject.name if subject else labels.agent

    def shows(self, subject: Subject | None) -> bool:
        """Whether its view is built in full. None stands for the overview."""
        if self.live is None or len(self._subjects) < 2:
            return True
        if subject:
            return self.live.open_view.startswith(subject.id)
        return not any(map(self.shows, self._subjects.values()))

    def status_of(self, subject: Subject | None) -> RunStatus | None:
        return self.live.statuses.get(subject.name) if self.live and subject else None

    def findings_of(self, run: Run) -> list[Finding]:
        return [finding for each in self._diagnoses[run.identity] for finding in each]

    def all(self, kind: type[T]) -> list[T]:
        self._asked.add(kind)
        if kind not in self._by_kind:
            self._by_kind[kind] = [item for item in self.items if isinstance(item, kind)]
        return list(self._by_kind[kind])

    def unused(self) -> list[Any]:
        """Items of a type that no section has asked for."""
        return [item for item in self.items if not isinstance(item, tuple(self._asked))]

    def _find_subjects(self) -> dict[object, Subject]:
        found: dict[object, Subject] = {}
        agents = {item.labels.identity for item in self.items if isinstance(item, OfAgent)}
        audits = [item.identity for item in self.items if isinstance(item, Audit)]
        for item in self.items:
            if isinstance(item, Run):
                # It stays the same as other runs come and go.
                digest = zlib.crc32(item.name.encode(errors="replace"))
                found[item] = Subject(f"run{digest:08x}", item.name, "run", item.env.environment)
            elif isinstance(item, Audit):
                name = numbered_id("audit", audits.index(item.identity))
                found[item.identity] = Subject(name, item.subject, "environment")
            elif isinstance(item, OfAgent):
                labels, known = item.labels, found.get(item.labels.identity)
                if not (known and known.environment):
                    name = known.id if known else f"agent-{len(found) + 1}"
                    found[labels.identity] = Subject(
                        name, labels.agent, "agent", labels.environment
                    )
            elif isinstance(item, Diagnosis) and item.identity not in {*agents, *self._runs}:
                subject = Subject(f"checked-{len(found) + 1}", item.subject, "run")
                found.setdefault(item.identity, subject)
        others = [key for key in found if not isinstance(key, Run)]
        for key, name in zip(others, told_apart([found[k].name for k in others]), strict=True):
            found[key] = replace(found[key], name=name)
        return found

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
