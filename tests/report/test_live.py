"""`rlxray view`, as a real server on loopback."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import rlxray
from rlxray.report import run_status
from rlxray.report.live import LiveFolder, ViewOptions
from rlxray.runs.importers import tensorboard

TRAINING = """
import sys, torch, rlxray
from stable_baselines3 import PPO
torch.set_num_threads(1)
PPO("MlpPolicy", "CartPole-v1", n_steps=256, seed=0).learn(10**7, rlxray.sb3.Callback(sys.argv[1]))
"""


@contextmanager
def running(*words):
    with subprocess.Popen(
        [sys.executable, *map(str, words)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outer") / "runs"
    folder.mkdir()
    with running("-m", "rlxray", "view", folder) as server:
        yield folder, re.search(r"http://\S+", server.stdout.readline())[0]


def ask(address, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request("POST" if body else "GET", path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


def test_a_training_is_followed_keeps_its_zoom_and_plays_a_clicked_checkpoint(served, open_page):
    folder, address = served
    page = open_page(address)
    assert "Waiting for a run" in page.inner_text("main")
    with running("-c", TRAINING, folder / "<b>ppo"):
        expect(page.get_by_label("To step")).to_have_value(re.compile(r"\d{4}"), timeout=90_000)
        page.get_by_label("From step").fill("100")
        page.get_by_label("To step").fill("600")
        page.keyboard.press("Enter")
        expect(page.locator("#run-status")).to_contain_text("Running · last data")
        steps = page.locator(".facts div", has_text="Steps").locator("dd")
        expect(steps).not_to_have_text(steps.inner_text(), timeout=10_000)
    canvas = page.locator("[id$=-return] .canvas")
    assert page.locator(".timeline + section").get_attribute("id").endswith("reward-section")
    assert canvas.evaluate("plot => plot.layout.xaxis.range") == [100, 600]

    canvas.hover()
    page.wait_for_timeout(300)
    canvas.click()
    page.wait_for_selector(".status progress")
    page.wait_for_selector("#checkpoint .place", timeout=90_000)
    assert page.inner_text("#checkpoint h2") == "<b>ppo at step 256"

    (folder / "second.csv").write_text("step,reward\n1,2\n2,3\n")
    for name in "345":
        (folder / f"{name}.csv").write_text("step,reward\n1,2\n2,3\n")
    expect(page.locator("#subjects a")).to_have_count(6)
    assert page.locator("#checkpoint").is_visible()
    page.locator("#subjects").get_by_text("second").click()
    expect(page.locator("[id$=-reward-section]:visible .facts")).to_have_text("Steps2")
    page.locator("#subjects").get_by_text("Overview").click()
    expect(page.locator(".card", has_text="<b>ppo").last).to_contain_text("last data")


def test_only_its_own_page_is_answered(served):
    address = served[1]
    assert address.startswith("http://127.0.0.1:") and ask(address, "/")[0] == 200
    assert ask(address, "/sections", Host=f"localhost:{urlsplit(address).port}")[0] == 200
    assert ask(address, "/sections", Host="rebound.example")[0] == 403
    assert ask(address, "/sections", Origin="http://other.example")[0] == 403
    assert ask(address, "/explain", "{}", Origin="null")[0] == 403


def test_nothing_outside_is_served_and_no_code_is_loaded(served):
    folder, address = served
    outside = folder.parent
    (outside / "private.csv").write_text("step,classified\n1,2\n2,3\n")
    (outside / "code.py").write_text(f"open({str(outside / 'ran')!r}, 'w')\ndef f(): pass")
    (folder / "linked").mkdir()
    (folder / "linked" / "progress.csv").symlink_to(outside / "private.csv")
    (folder / "up").symlink_to(outside)
    assert ask(address, "/../private.csv")[0] == 404
    text = ask(address, "/sections?view=overview")[1]
    assert "classified" not in text and str(outside) not in text
    code = f"{outside}/code.py:f"
    for run in (code, "<b>ppo"):
        asked = {"run": run, "step": 0, "agent": code, "env": code}
        assert ask(address, "/explain", json.dumps(asked))[0] == 200
    time.sleep(0.5)
    assert not (outside / "ran").exists()
    assert [ask(address, "/explain", body)[0] for body in ("[", "[]", "x" * 20_000)] == [
        400,
        400,
        413,
    ]


def test_only_new_bytes_are_parsed(tmp_path, monkeypatch):
    from torch.utils.tensorboard import SummaryWriter

    sizes, read = [], tensorboard.read_events
    monkeypatch.setattr(
        tensorboard,
        "read_events",
        lambda tail, data: sizes.append(len(data)) or read(tail, data),
    )
    live = LiveFolder(tmp_path, ViewOptions())
    with SummaryWriter(tmp_path) as board:
        for step in range(3):
            board.add_scalar("reward", step, step)
            board.flush()
            version = live.news("", "")["version"]
    assert live.news(version, "") == {}
    assert len(sizes) == 3 and sum(sizes) == next(tmp_path.iterdir()).stat().st_size


def test_a_box_dragged_on_the_live_film_is_hidden(open_page, tmp_path):
    options = {"network": "cnn", "total_steps": 80, "centre": False}
    rlxray.train("a3c", "rlxray/Catch-v0", tmp_path / "catch", **options)
    with running("-m", "rlxray", "view", tmp_path) as server:
        page = open_page(re.search(r"http://\S+", server.stdout.readline())[0])
        page.evaluate("void rlxrayLive.explain('catch', 1000)")
        film = page.locator("#checkpoint .film[data-frame]")
        film.wait_for(timeout=90_000)
        page.wait_for_selector("#checkpoint-trust table")
        page.wait_for_timeout(200)
        box = film.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 4)
        page.mouse.down()
        page.mouse.move(box["x"] - 9, box["y"] - 9)
        page.mouse.up()
        expected = rlxray.hide_region(rlxray.load_agent(tmp_path / "catch"), (0, 21, 0, 42), 100)
        expect(page.locator(".region")).to_contain_text(str(expected), timeout=60_000)
        page.close()  # Or its next poll fails, and is logged as an error.


def test_features_are_hidden_from_the_live_page(open_page, tmp_path):
    from stable_baselines3 import PPO

    PPO("MlpPolicy", "CartPole-v1", n_steps=64, seed=0).learn(
        64, rlxray.sb3.Callback(tmp_path / "a")
    )
    with running("-m", "rlxray", "view", tmp_path) as server:
        page = open_page(re.search(r"http://\S+", server.stdout.readline())[0])
        page.evaluate("void rlxrayLive.explain('a', 1000)")
        page.locator(".hide-features summary").click(timeout=90_000)
        for name in ("pole angle", "cart position"):
            page.locator(".hide-features").get_by_label(name, exact=True).check()
        page.get_by_role("button", name="Hide", exact=True).click()
        expect(page.locator(".hide-features")).to_contain_text(
            "Hiding cart position and pole angle changes the return", timeout=60_000
        )
        page.close()  # Or its next poll fails, and is logged as an error.


def test_each_way_that_a_run_can_stand_is_told_apart(tmp_path, monkeypatch):
    def states():
        views = live.news("", "")["views"]
        return {view.subject.name: view.status.state for view in views if view.subject}

    monkeypatch.setattr("rlxray.recording.fault_guard.FLUSH_SECONDS", 0.1)
    live = LiveFolder(tmp_path, ViewOptions())
    for name, error in (
        ("finished", None),
        ("crashed", ValueError),
        ("interrupted", KeyboardInterrupt),
    ):
        with suppress(ValueError, KeyboardInterrupt), rlxray.Recorder(tmp_path / name) as recorder:
            recorder.log(loss=1, step=1)
            if error:
                raise error
    (tmp_path / "quiet").mkdir()
    (tmp_path / "quiet" / "progress.csv").write_text("step,reward\n1,2\n2,3\n")
    with rlxray.Recorder(tmp_path / "running") as recorder:
        recorder.log(loss=1, step=1)
        assert states()["quiet"] == "running"
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
        for limit in ("MISSED_HEARTBEATS", "QUIET_LOG"):
            monkeypatch.setattr(run_status, limit, 1)
        time.sleep(1.2)
        found = states()
    assert len(found) == 6 and all(name == state for name, state in found.items())


def test_a_page_outlives_its_server_and_its_folder(browser, zoo, tmp_path):
    folder = tmp_path / "later"
    words = "-m", "rlxray", "view", folder
    with browser.new_page() as page:
        with running(*words) as server:
            page.goto(address := re.search(r"http://\S+", server.stdout.readline())[0])
            expect(page.locator("#notice")).to_contain_text("does not exist")
            shutil.copytree(zoo / "ppo" / "CartPole-v1_1", folder, copy_function=shutil.copyfile)
            folder.chmod(0o755)
            page.get_by_text("Click a point to watch").wait_for()
            page.evaluate("void rlxrayLive.explain('later', 0)")
            page.get_by_text("later: CartPole-v1.zip: ").wait_for()
        expect(page.locator(".status")).to_have_text("The server does not answer. Close")
        with running(*words) as server:
            assert address in server.stdout.readline()
            expect(page.locator("#notice")).to_be_hidden(timeout=20_000)
            shutil.rmtree(folder)
            expect(page.locator("#notice")).to_contain_text("does not exist")
            page.reload()
            page.wait_for_selector("html[data-ready]")


def test_a_tab_cancels_only_its_own_film_and_a_zoo_agent_is_played(zoo, monkeypatch):
    monkeypatch.setattr("rlxray.report.live_jobs.FILM_FRAMES", 5)
    live = LiveFolder(zoo / "ppo" / "CartPole-v1_1", ViewOptions())
    name = live.news("", "")["views"][0].subject.name
    jobs = [live.explain(tab, name, 0)["job"] for tab in "aba"]
    while not {"sections", "error"} & live.jobs.state(jobs[-1]).keys():
        time.sleep(0.05)
    assert ["sections" in live.jobs.state(job) for job in jobs] == [False, True, True]
    restarted = LiveFolder(live.folder, ViewOptions())
    restarted.news("", "")
    assert "no longer" in restarted.jobs.hide("a", jobs[1], "", ["pole angle"])["error"]
