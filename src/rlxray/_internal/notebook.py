"""Showing results in Jupyter."""

import html
from importlib import import_module


class Displayable:
    """Shows as its report, in a frame that keeps the page's scripts and styles to itself."""

    def _repr_html_(self) -> str:
        # Looked up by name, since reports lie above the results that they show.
        page = import_module("rlxray.report.page").render_page([self])
        return (
            f'<iframe srcdoc="{html.escape(page)}" title="rlxray report" '
            'sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 860px; border: 0"></iframe>'
        )
