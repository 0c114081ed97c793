"""Assembling the page: one HTML document with its styles, scripts and data inside."""

import base64
import html
import json
import pkgutil
from collections.abc import Iterable
from importlib import import_module
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template
from types import ModuleType
from typing import Any, TypedDict

from rlxray._internal.errors import InputError
from rlxray._internal.privacy import without_secrets
from rlxray._internal.version import __version__
from rlxray.report import sections
from rlxray.report.contents import Results
from rlxray.report.section import PlacedSection, Section
from rlxray.report.serialise import page_json

ASSETS = files("rlxray.report") / "assets"


class PageData(TypedDict, total=False):
    sections: list[PlacedSection]
    live: bool


def build_sections(results: Results) -> list[PlacedSection]:
    return [_placed(module, section) for module, section in _built(results)]


def render_page(results: Iterable[Any], title: str | None = None) -> str:
    built = _built(Results(results))
    subjects = dict.fromkeys(section.subject for _, section in built if section.subject)
    links_files = any(section.links_files for _, section in built)
    return _document(
        title or " · ".join(subjects) or "Report",
        {"sections": [_placed(module, section) for module, section in built]},
        {module for module, _ in built},
        plots=any(section.plots for _, section in built),
        allowed="; media-src 'self' file:" * links_files,
    )


def render_live_page(title: str) -> str:
    """It holds no data, and asks its server for the sections."""
    return _document(
        title, {"live": True}, set(_modules()), plots=True, allowed="; connect-src 'self'"
    )


def _built(results: Results) -> list[tuple[str, Section]]:
    """Asks every module in `sections` for its blocks, in the modules' `ORDER`."""
    built = [
        (name, section)
        for name, module in sorted(_modules().items(), key=lambda entry: entry[1].ORDER)
        for section in module.build(results)
    ]
    if unused := results.unused():
        raise InputError(
            f"A report cannot show a {type(unused[0]).__name__}. "
            "Pass runs, findings, charts, or what an analysis of an agent returned."
        )
    if not built:
        raise InputError("There is nothing to report. Pass a result, such as a rollout.")
    return sorted(built, key=lambda entry: not entry[1].urgent)


def _placed(module: str, section: Section) -> PlacedSection:
    return PlacedSection(
        module, section.id, section.title, section.lead, section.group, section.data
    )


def _modules() -> dict[str, ModuleType]:
    return {
        found.name: import_module(f"{sections.__name__}.{found.name}")
        for found in pkgutil.iter_modules(sections.__path__)
    }


def _plotly() -> str:
    """From the installed wheel, which is located but not imported."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    source = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")
    return f"<script>{source}</script>"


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
