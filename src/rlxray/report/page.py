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
from typing import Any

from rlxray import __version__
from rlxray.errors import InputError
from rlxray.privacy import without_secrets
from rlxray.report import sections
from rlxray.report.packing import page_json
from rlxray.report.results import Results

ASSETS = files("rlxray.report") / "assets"


def build_sections(results: Results) -> list[dict[str, Any]]:
    """Asks every module in `sections` for its blocks, in the modules' `ORDER`."""
    built = [
        {**vars(section), "module": name}
        for name, module in sorted(_modules().items(), key=lambda entry: entry[1].ORDER)
        for section in module.build(results)
    ]
    if unused := results.unused():
        raise InputError(
            f"A report cannot show a {type(unused[0]).__name__}. "
            "Pass runs, rollouts, saliency maps, directions, explanations, findings or charts."
        )
    if not built:
        raise InputError("There is nothing to report. Pass a result, such as a rollout.")
    return built


def render_page(results: Iterable[Any], title: str | None = None) -> str:
    built = build_sections(Results(results))
    subjects = dict.fromkeys(section["subject"] for section in built if section["subject"])
    used = {section["module"] for section in built}
    return _document(title or " · ".join(subjects) or "Report", used, {"sections": built})


def render_live_page(title: str) -> str:
    """It holds no data, and asks its server for the sections."""
    return _document(title, set(_modules()), {"live": True})


def _modules() -> dict[str, Any]:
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


def _document(title: str, used: set[str], data: dict[str, Any]) -> str:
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
    live, linked = "live" in data, any(hasattr(_modules()[name], "FILES") for name in used)
    return Template((ASSETS / "page.html").read_text("utf-8")).substitute(
        title=html.escape(without_secrets(title)),
        version=__version__,
        styles="\n".join(styles),
        imports=json.dumps({"imports": scripts}),
        data=page_json(data),
        plotly=_plotly() if any(hasattr(_modules()[name], "PLOTS") for name in used) else "",
        allowed="; connect-src 'self'" if live else "; media-src 'self' file:" * linked,
        footer="" if live or linked else "This file is complete, and makes no network request.",
    )
