"""Sorting the sections into views: an overview, and one for each run, agent and environment."""

import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from rlxray._internal.errors import InputError
from rlxray.report import sections
from rlxray.report.contents import Results
from rlxray.report.run_status import RunStatus
from rlxray.report.section import SUMMARY, Section, Subject, Tone
from rlxray.report.sections.overview import overview_of
from rlxray.report.serialise import Packed

OVERVIEW = "overview"
_WORST_FIRST: tuple[Tone, ...] = ("error", "warning", "good")


@dataclass(frozen=True)
class PlacedSection:
    """A section on its way to the page."""

    module: str
    """The name of the JavaScript file that draws it."""
    id: str
    title: str
    lead: str
    tab: str
    data: Packed


@dataclass(frozen=True)
class View:
    id: str
    subject: Subject | None
    """None for the overview."""
    tone: Tone
    status: RunStatus | None
    sections: Sequence[PlacedSection] | None
    """A live page gets only those of the view that is open."""


Built = tuple[str, Section]
"""A section, after the name of its module."""


def section_modules() -> dict[str, ModuleType]:
    return {
        found.name: import_module(f"{sections.__name__}.{found.name}")
        for found in pkgutil.iter_modules(sections.__path__)
    }


def build_sections(results: Results) -> list[Built]:
    """Asks every module in `sections` for its blocks, in the modules' `ORDER`."""
    built = [
        (name, section)
        for name, module in sorted(section_modules().items(), key=lambda entry: entry[1].ORDER)
        for section in module.build(results)
    ]
    if unused := results.unused():
        raise InputError(
            f"A report cannot show a {type(unused[0]).__name__}. "
            "Pass runs, findings, charts, or what an analysis of an agent returned."
        )
    if not built:
        raise InputError("There is nothing to report. Pass a result, such as a rollout.")
    if len({section.about for _, section in built} - {None}) > 1:
        built.insert(0, (OVERVIEW, overview_of([section for _, section in built], results)))
    return sorted(
        built, key=lambda entry: (entry[1].tab != SUMMARY, not entry[1].urgent, entry[1].minor)
    )


def placed(module: str, section: Section) -> PlacedSection:
    return PlacedSection(
        module, section.id, section.title, section.lead, section.tab, Packed(section.data)
    )


def views_of(built: Sequence[Built], results: Results) -> list[View]:
    about = {section.about for _, section in built}
    subjects = [subject for subject in results.subjects if subject in about]
    home = subjects[0] if len(subjects) == 1 else None
    members = defaultdict(list)
    for module, section in built:
        members[section.about or home].append((module, section))

    def view(subject: Subject | None) -> View:
        tones = {each.tone for _, section in members[subject] for each in section.conclusions}
        return View(
            subject.id if subject else OVERVIEW,
            subject,
            next((tone for tone in _WORST_FIRST if tone in tones and subject), "plain"),
            results.status_of(subject),
            [placed(*each) for each in members[subject]] if results.shows(subject) else None,
        )

    return [view(subject) for subject in ([home] if home else [None, *subjects])]
