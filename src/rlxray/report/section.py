"""`Section`: one block of the page, and the subject that it is about."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile
from typing import Literal

SUMMARY = "Summary"
"""The tab that a view opens on."""
Tone = Literal["good", "warning", "error", "plain"]


@dataclass(frozen=True)
class Subject:
    """A run, an agent or an environment. Each has a view of its own."""

    id: str
    name: str
    kind: Literal["run", "agent", "environment"]
    environment: str | None = None


@dataclass(frozen=True)
class Conclusion:
    """What the overview says of a subject."""

    heading: str
    text: str
    link: str | None = None
    tone: Tone = "plain"

    def in_short(self) -> "Conclusion":
        """With its first sentence, and as many more as fit on about two lines."""
        first, *rest = re.split(r"(?<=[.?]) (?=[A-Z0-9])", self.text)
        fitting = takewhile(
            lambda text: len(text) <= 220, accumulate(rest, "{} {}".format, initial=first)
        )
        return replace(self, text=max(fitting, key=len, default=first))


@dataclass(frozen=True)
class Section:
    """One block of the page. `data` reaches `render(root, data)` in its JavaScript file."""

    id: str
    title: str
    lead: str
    """One sentence on how to read it."""
    data: Mapping[str, object]
    about: Subject | None = None
    """Without one, it goes on the overview, or on the view of the page's only subject."""
    tab: str = SUMMARY
    """Sections of one tab are on screen together."""
    conclusions: Sequence[Conclusion] = ()
    plots: bool = False
    """It draws charts, so the page needs Plotly."""
    links_files: bool = False
    """It shows files that lie beside the page."""
    urgent: bool = False
    """It goes above all other sections of its tab."""
    minor: bool = False
    """It goes below them."""


def numbered_id(name: str, index: int) -> str:
    return f"{name}-{index + 1}" if index else name
