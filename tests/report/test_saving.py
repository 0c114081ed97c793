"""Pictures, tables, print and figures for papers."""

import json
import re
import shlex
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from browsing import chart, go, saved, saved_rows
from made_runs import made_run
from PIL import Image
from playwright.sync_api import expect
from toys import Spot, balancer, spot_agent

import rlxray
from rlxray.report.figures.chart_axes import moving_average

FORMULA = '=HYPERLINK("x"),$a_b$ <b>'
RISE = np.linspace(-5, 100, 60)


def texts_in(svg):
    return {"".join(node.itertext()) for node in ET.parse(svg).iterfind(".//{*}text")}


def test_a_chart_is_saved_with_its_title_legend_and_numbers(show):
    lines = [
        rlxray.Line(FORMULA, [1, 2], [-0.1, 3]),
        rlxray.Line("b", [5], [6], bands=[([4], [7])]),
    ]
    page = show(rlxray.Chart("Heat", "", lines, "degrees", "@time", id="heat"))
    card = page.locator("#own-heat")
    assert {"Heat", FORMULA, "b", "degrees"} <= texts_in(saved(page, card, "SVG"))
    assert Image.open(saved(page, card, "PNG")).size == (1800, 840)
    assert saved_rows(page, card) == [
        ["line", "'@time", "degrees", "lower edge of shade", "upper edge of shade"],
        [f"'{FORMULA}", "1", "-0.1", "", ""],
        [f"'{FORMULA}", "2", "3", "", ""],
        ["b", "5", "6", "4", "7"],
    ]


def test_a_frame_and_the_tracks_are_saved(show):
    found = rlxray.explain_agent(spot_agent(), 4, replay_episodes=0, trust=False)
    page = show(found)
    page.get_by_label("Frame", exact=True).fill("2")
    expect(page.locator(".film")).to_have_attribute("data-frame", "2")
    picture = np.asarray(
        Image.open(saved(page, page.locator(".pane"), "PNG")).convert("RGB"), float
    )
    light = picture.min(2)
    centre = [
        (axis * light).sum() / light.sum() / len(light) * 160 for axis in np.indices(light.shape)
    ]
    assert centre == pytest.approx(Spot(None).place(2), abs=2)
    assert Image.open(saved(page, page.locator(".axis"), "PNG")).width == 1800
    header, *rows = saved_rows(page, page.locator("#player"))
    values = [float(row[header.index("value")]) for row in rows]
    assert values == pytest.approx(found.played.decisions.value)
    assert Image.open(saved(page, go(page, "#stability"), "PNG")).width >= 400


def test_printing_draws_every_chart_in_light_colours_within_the_paper(show):
    page = show([made_run(name, RISE, {"entropy": RISE}) for name in "ab"])
    page.click("#theme")
    page.evaluate("""addEventListener("beforeprint", () => (window.printed = [
      ...document.querySelectorAll(".canvas")].map(plot => [
        plot.querySelectorAll(".trace path").length > 0,
        plot.querySelector("svg").getBoundingClientRect().right <= 700,
        plot.layout.font.color])))""")
    first = page.pdf()
    assert page.evaluate("printed") == [[True, True, "rgb(90, 100, 115)"]] * 12
    assert page.locator("section:visible").count() == 1

    page.evaluate("location.hash = 'compare-0?from=1000&to=2000'")
    expect(page.get_by_label("From step")).to_have_value("1000")
    page.evaluate("""addEventListener("beforeprint", () => (window.starts = [
      ...document.querySelectorAll(".canvas")].map(plot => plot.layout.xaxis.range[0])))""")
    assert page.pdf().count(b"/Type /Page\n") == first.count(b"/Type /Page\n") > 4
    assert page.evaluate("starts") == [1000] * 2 + [0] * 10


def test_the_command_for_a_box_runs_as_it_is_copied(cli, open_page, tmp_path):
    options = "--frames", 3, "--replay-episodes", 0, "--no-trust", "--play", "greedy"
    cli("explain", "demo://pong", *options, "-o", "a.html")
    page = open_page(tmp_path / "a.html")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator(".film").drag_to(page.locator(".film"), target_position={"x": 90, "y": 120})
    expect(page.locator(".command")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Copy").click()
    _, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    result = json.loads(cli(*words, "--episodes", 2, "--max-steps", 3, "--json").stdout)
    assert result["play"] == "greedy" and result["hidden"]


def test_a_command_holds_no_absolute_path_and_quotes_what_was_typed(tmp_path, monkeypatch):
    (tmp_path / "my $agents").mkdir()
    file = tmp_path / "my $agents" / "a.py"
    file.write_text("from toys import balancer as make")
    assert rlxray.load_agent(f"{file}:make").labels.arguments == "a.py:make"
    monkeypatch.chdir(tmp_path)
    agent = rlxray.load_agent(f"{file}:make", "CartPole-v1", feature_names=[*"abc", "d e"])
    assert shlex.split(agent.labels.arguments) == [
        *("my $agents/a.py:make", "--env", "CartPole-v1", "--feature-names", "a,b,c,d e")
    ]
    assert balancer().labels.arguments is None


def test_a_figure_of_a_run_a_comparison_and_a_chart(tmp_path):
    runs = [
        made_run(f"{name}_{k}", gain * RISE + k, {"entropy": RISE})
        for name, gain in (("_ppo", 2), ("$dqn$", 1))
        for k in range(3)
    ]
    one = texts_in(rlxray.write_report(tmp_path / "run.svg", runs[0]))
    assert {"Return", "Entropy", "steps"} <= one
    both = texts_in(rlxray.write_report(tmp_path / "both.svg", rlxray.compare(runs), title="Ours"))
    assert {"Ours", "_ppo", "$dqn$", "$dqn$ (n=3)", "Final return"} <= both
    own = rlxray.Chart("Heat", "", [rlxray.Line("a", [0, 1], [1, 1e3])], log=True)
    assert "100" in texts_in(rlxray.write_report(tmp_path / "own.svg", own))
    pdf = rlxray.write_report(tmp_path / "own.PDF", own).read_bytes()
    assert pdf.startswith(b"%PDF") and not re.search(rb"/Type3", pdf)
    with pytest.raises(rlxray.InputError, match="nothing to draw"):
        rlxray.write_report(tmp_path / "none.png", made_run())
    assert not (tmp_path / "none.png").exists()


def test_the_command_draws_a_chart_by_its_name(cli, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("step,return,my/heat\n1,2,3\n2,3,4\n3,4,5\n")
    cli("report", "a.csv", "b.csv", "--chart", "MY/heat", "-o", "a.svg")
    assert {"my/heat", "a", "b"} <= texts_in(tmp_path / "a.svg")
    assert "my/heat" in cli("report", "a.csv", "--chart", "my/haet", "-o", "a.svg").stderr


def test_a_strip_has_six_frames_and_a_legend(tmp_path):
    found = rlxray.explain_agent(spot_agent(), 12, replay_episodes=0, trust=False)
    path = rlxray.write_report(tmp_path / "strip.svg", found)
    assert {"frame 1", "frame 11", "Saliency", "what the action depends on"} <= texts_in(path)
    assert len(ET.parse(path).findall(".//{*}image")) == 6


def test_the_page_and_a_figure_smooth_alike(show):
    values = np.random.default_rng(0).normal(size=300)
    steps = 100 * np.arange(1, 301)
    plain = [values[abs(steps - step) <= 0.015 * np.ptp(steps)].mean() for step in steps]
    assert moving_average(steps, values) == pytest.approx(plain)
    canvas = chart(show(made_run(returns=values)), "return")
    assert canvas.evaluate("plot => plot.data[1].y") == pytest.approx(plain)
