import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

import rlxray
from rlxray.cli.main import rlxray as command

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.setdefault("SDL_VIDEODRIVER", "dummy")


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """Other people's agents and logs, which are not part of the repository."""
    folder = Path(os.environ.get("RLXRAY_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        missing(f"No test data in {folder}. Set RLXRAY_TEST_DATA.")
    return folder.resolve()


@pytest.fixture(scope="session")
def public(shared):
    return Path(__file__).parent / "public_agents.py"


@pytest.fixture(scope="session")
def zoo(shared):
    return shared / "data" / "sb3-zoo"


@pytest.fixture
def copy_of(tmp_path):
    """Makes a copy of a read-only folder that a test may change."""

    def copy(folder):
        target = shutil.copytree(folder, tmp_path / folder.name, copy_function=shutil.copyfile)
        for path in [target, *target.rglob("*")]:
            path.chmod(0o755)
        return target

    return copy


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(command, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(
                executable_path=shutil.which("chromium") or shutil.which("google-chrome")
            )
        except Error:
            missing("No Chromium. Run `make browser`.")
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Opens a report. The test fails on any script error, or any request that leaves the page."""
    context = browser.new_context(viewport={"width": 1300, "height": 1000})
    context.set_default_timeout(30_000)
    trouble = []

    def open_(place):
        address = place if isinstance(place, str) else place.as_uri()
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        inside = (address, "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(inside) or trouble.append(sent.url))
        page.goto(address)
        page.wait_for_selector("html[data-ready]")
        return page

    yield open_
    context.close()
    assert not trouble


@pytest.fixture
def show(tmp_path, open_page):
    return lambda *results: open_page(rlxray.write_report(tmp_path / "shown.html", *results))


@pytest.fixture
def threads_come_back():
    import torch

    count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(count)
