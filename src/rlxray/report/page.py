"""Assembling the page: one HTML document with its styles, scripts and data inside."""

import base64
import html
import json
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any, TypedDict

from rlxray._internal.privacy import without_secrets
from rlxray._internal.version import __version__
from rlxray._internal.wording import counted, listed
from rlxray.report import sections
from rlxray.report.contents import Results
from rlxray.report.serialise import page_json
from rlxray.report.views import View, build_sections, section_modules, views_of

ASSETS = files("rlxray.report") / "assets"
MOST_NAMED = 3


class PageData(TypedDict, total=False):
    views: list[View]
    live: bool


def render_page(given: Iterable[Any], title: str | None = None) -> str:
    results = Results(given)
    built = build_sections(results)
    views = views_of(built, results)
    links_files = any(section.links_files for _, section in built)
    return _document(
        title or _title_of(views),
        {"views": views},
        {module for module, _ in built},
        plots=any(section.plots for _, section in built),
        allowed="; media-src 'self' file:" * links_files,
    )


def render_live_page(title: str) -> str:
    """It holds no data, and asks its server for the sections."""
    return _document(
        title, {"live": True}, set(section_modules()), plots=True, allowed="; connect-src 'self'"
    )


def _title_of(views: list[View]) -> str:
    subjects = [view.subject for view in views if view.subject]
    if len(subjects) > MOST_NAMED:
        counts = Counter(subject.kind for subject in subjects)
        return listed([counted(count, kind) for kind, count in counts.items()])
    if len(subjects) == 1 and subjects[0].kind == "agent" and subjects[0].environment:
        return f"{subjects[0].name} on {subjects[0].environment}"
    return " · ".join(subject.name for subject in subjects) or "Report"


def _plotly() -> str:
    """From the installed wheel, which is located but not imported."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    source = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
    return f'<script type="text/plain" id="plotly">{source}</script>'


def _document(title: str, data: PageData, used: set[str], plots: bool, allowed: str) -> str:
    """`allowed` is what the content security policy lets the page fetch."""
    sources = {entry.name: entry for entry in ASSETS.iterdir()} | {
        f"sections/{entry.name}": entry
        for entry in files(sections).iterdir()
        if entry.name.partition(".")[0] in used
    }
    scripts = {
        f"rlxray/{name}": "data:text/javascript;base64," + base64.b64encode(f.read_bytes()).decode()
        for name, f in sorted(sources.items())
        if name.endswith(".js")
    }
    styles = [f.read_text("utf-8") for name, f in sorted(sources.items()) if name.endswith(".css")]
    return Template((ASSETS / "page.html").read_text("utf-8")).substitute(
        title=html.escape(without_secrets(title)),
        version=__version__,
        styles="\n".join(styles),
        imports=json.dumps({"imports": scripts}),
        data=page_json(data),
        plotly=_plotly() if plots else "",
        allowed=allowed,
        footer="" if allowed else "This file is complete, and makes no network request.",
    )
