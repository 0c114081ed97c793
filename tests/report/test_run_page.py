"""A run's report, in Chromium."""

import html
import json
from pathlib import Path

import gymnasium as gym
import nbformat
import numpy as np
import own_analysis
import pytest
import torch
from browsing import chart, drawn, go
from made_runs import made_run
from nbclient import NotebookClient
from toys import Noise, Spot

import rlxray
from rlxray.runs.records import EnvInfo
from rlxray.training.ppo import PpoSettings, train_ppo

HOSTILE = '<img src=x onerror="window.ran=1"></script>${1}%{x}'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    place = tmp_path_factory.mktemp("runs") / "cartpole"
    train_ppo(
        lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1")),
        place,
        PpoSettings(12_288),
    )
    return place


def played(folder, env, steps, module=None):
    with rlxray.Recorder(folder, module, "q") as recorder:
        env = recorder.watch(env)
        env.reset(seed=0)
        for _ in range(steps):
            if any(env.step(0)[2:4]):
                env.reset()
    return rlxray.open_run(folder)


def test_every_view_is_drawn(folder, show):
    page = show(rlxray.open_run(folder))
    views = (
        "return length volatility risk map coverage confidence convergence divergence churn gap "
        "shares gradients updates inactive rank weight bias gradient activation entropy kl scalars"
    )
    for name in views.split():
        assert chart(page, name).evaluate("plot => plot.data.at(-1).y.filter(isFinite).length") > 3


def test_the_timeline_brushes_every_chart(folder, show):
    page = show(rlxray.open_run(folder))
    box = page.locator(".strip").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    page.mouse.up()
    for name in ("return", "confidence", "gradients"):
        assert drawn(page, name, "plot.layout.xaxis.range") == pytest.approx([3072, 6144], abs=50)
    steps = drawn(page, "map", "plot.data[0].marker.color")
    assert 3000 < min(steps) < max(steps) < 6200


def test_smoothing_and_outliers_are_controls(show):
    returns = np.tile([1.0, 3.0], 200)
    returns[201] = 1000
    page = show(made_run(returns=returns))
    assert drawn(page, "return", "Math.max(...plot.data[0].y)") == 1000
    page.get_by_label("Hide outliers").check()
    assert drawn(page, "return", "Math.max(...plot.data[0].y)") == 3
    assert drawn(page, "return", "plot.data[1].y[50]") == pytest.approx(2, abs=0.1)
    page.get_by_label("Smoothing").fill("0")
    assert drawn(page, "return", "plot.data[1].y[50]") == 1


def test_the_state_map_is_coloured_and_shows_the_state_under_the_pointer(folder, show):
    run = rlxray.open_run(folder)
    page, found = show(run), rlxray.analyse(run).state_map
    chart(page, "map")
    page.get_by_label("Colour by").select_option("Exploring or exploiting")
    counts = drawn(page, "map", "plot.data.map(trace => [trace.name, trace.x.length])")
    assert counts == [
        ["exploiting", (found.exploring == 0).sum()],
        ["exploring", found.exploring.sum()],
    ]
    page.get_by_label("Colour by").select_option("Step")
    drawn(page, "map", "0")
    edge = int(found.points[:, 0].argmax())
    chart(page, "map").locator(".point").nth(edge).hover(force=True)
    page.locator(".state", has_text=f"{found.steps[edge]:,}").wait_for()
    cells = page.locator(".state td").all_inner_texts()
    assert float(cells[-1].replace("−", "-")) == pytest.approx(found.features[edge, -1], rel=0.01)


def test_an_image_state_shows_its_frame(tmp_path, show):
    page = show(played(tmp_path / "spot", Spot(None), 100))
    chart(page, "map")
    assert page.locator(".state img").evaluate("image => image.naturalWidth") == 80


def test_runs_with_next_to_nothing_say_so(tmp_path, show):
    constant = Noise(gym.spaces.Box(1, 1, (3,)), gym.spaces.Discrete(2), length=10**6)
    text = show(played(tmp_path / "a", constant, 50, torch.nn.Linear(3, 2))).text_content("main")
    assert all(
        words in text
        for words in ("No episode has finished", "two snapshots", "Every feature is constant")
    )
    broken = gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda state: state * np.nan, None
    )
    text = show(played(tmp_path / "b", broken, 900, torch.nn.Linear(4, 2))).inner_text("main")
    assert "The first NaN or infinity was in the observation[0]" in text
    rlxray.Recorder(tmp_path / "c").log(loss=1, step=1)
    assert "Too little data to judge" in show(rlxray.open_run(tmp_path / "c")).inner_text("main")


def test_symptoms_fold_under_their_cause_which_links_to_its_chart(show):
    run = made_run(
        returns=np.tile([9.0, 10], 50), curves={"entropy": [0.69] + [0.001] * 99}, every=50_000
    )
    page = show(run)
    assert page.locator("section").first.get_attribute("id") == "findings"
    assert page.locator(".finding code:visible").all_inner_texts() == ["entropy-collapse"]
    page.get_by_text("Likely symptoms: no-learning").click()
    assert page.locator(".finding .finding").is_visible()
    page.get_by_text("Show the evidence").first.click()
    assert page.locator("figure.pointed h3").inner_text() == "Entropy"


def test_names_tags_and_settings_stay_text_and_paths_stay_home(show, tmp_path):
    settings = {
        HOSTILE: HOSTILE,
        "model": "/home/ada/secret-project/model.zip",
        "wandb_api_key": "hunter2",
    }
    runs = [
        made_run(
            HOSTILE + n,
            range(30),
            {HOSTILE: range(30)},
            settings=settings | {"n": HOSTILE + n},
            env=EnvInfo(HOSTILE),
        )
        for n in "12"
    ]
    page = show(runs)
    assert "<img src=x" in go(page, "#compare-0 .legend").inner_text()
    page.wait_for_selector("#compare-0 .nsewdrag", state="attached")
    assert page.locator("main img").count() == 0 and not page.evaluate("window.ran")
    source = (tmp_path / "shown.html").read_text()
    assert "secret-project" not in source and "hunter2" not in source


def test_an_analyser_of_your_own(folder, cli, tmp_path, open_page):
    analyser = f"{own_analysis.__file__}:best_so_far"
    assert cli("report", folder, "--analyser", analyser, "-o", "own.html").exit_code == 0
    page = open_page(tmp_path / "own.html")
    page.locator("#own .canvas").scroll_into_view_if_needed()
    page.wait_for_selector("#own .nsewdrag", state="attached")
    best = page.locator("#own .canvas").evaluate("plot => plot.data[0].y.at(-1)")
    assert best == max(rlxray.open_run(folder).episodes["return"].to_pylist())


def test_json_holds_the_reports_json(folder, cli):
    (numbers,) = json.loads(cli("report", folder, "--json").stdout)["runs"]
    assert (
        numbers["reward"][0]["lines"][0]["y"]
        == rlxray.open_run(folder).episodes["return"].to_pylist()
    )
    assert not list(Path().glob("*.html"))


def test_results_display_in_a_notebook(folder, tmp_path, open_page):
    cells = [f"import rlxray; run = rlxray.open_run({str(folder)!r}); run", "rlxray.diagnose(run)"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120).execute()
    run, findings = (cell.outputs[-1].data["text/html"] for cell in notebook.cells)
    assert '"id":"findings"' in html.unescape(findings)
    (tmp_path / "notebook.html").write_text(f"<html data-ready><meta charset=utf-8>{run}")
    frame = open_page(tmp_path / "notebook.html").frame_locator("iframe")
    assert chart(frame, "entropy").is_visible()
    assert chart(frame, "return").evaluate("plot => plot.data[0].y.length") > 100
