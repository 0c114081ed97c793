"""`Section`: one block of the page."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """One block of the page. `data` reaches `render(root, data)` in its JavaScript file."""

    id: str
    title: str
    lead: str
    """One sentence on how to read it."""
    data: Mapping[str, object]
    subject: str | None = None
    """The agent or run that it is about, for the page's title."""
    group: str | None = None
    """Sections of one group share a link in the page's bar."""
    plots: bool = False
    """It draws charts, so the page needs Plotly."""
    links_files: bool = False
    """It shows files that lie beside the page."""
    urgent: bool = False
    """It goes above all other sections."""


@dataclass(frozen=True)
class PlacedSection:
    """A section on its way to the page."""

    module: str
    """The name of the JavaScript file that draws it."""
    id: str
    title: str
    lead: str
    group: str | None
    data: Mapping[str, object]


def numbered_id(name: str, index: int) -> str:
    return f"{name}-{index + 1}" if index else name
