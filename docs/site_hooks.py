"""Lets MkDocs build pages that are written to be read in the repository."""

import json
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = re.compile(r"\]\((?:\.\./)?((?:examples|src|tests)/[^)#]+)\)")


def on_files(files, config):
    """Adds the README, the changelog, and a page for each file of code that is linked to."""
    pages = {
        "index.md": (ROOT / "README.md").read_text("utf-8").replace("](docs/", "]("),
        "CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text("utf-8"),
    }
    texts = [*pages.values(), *(page.content_string for page in files.documentation_pages())]
    for name in {name for text in texts for name in OUTSIDE.findall(text)}:
        pages[f"source/{name}.md"] = _as_markdown(ROOT / name)
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown, **_):
    return OUTSIDE.sub(r"](source/\1.md)", markdown)


def _as_markdown(path):
    if path.suffix == ".ipynb":
        cells = json.loads(path.read_text("utf-8"))["cells"]
        shapes = {"markdown": "{}", "code": "```python\n{}\n```"}
        return "\n\n".join(shapes[c["cell_type"]].format("".join(c["source"])) for c in cells)
    text = (
        "\n".join(sorted(p.name for p in path.iterdir()))
        if path.is_dir()
        else path.read_text("utf-8")
    )
    return f"# {path.relative_to(ROOT).as_posix()}\n\n````{path.suffix[1:]}\n{text}\n````"
