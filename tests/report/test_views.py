"""The overview, the views, the address, and charts that tell the truth."""

import numpy as np
import pytest
from browsing import chart, drawn, go
from made_runs import made_run
from playwright.sync_api import expect

import rlxray
from rlxray.metrics.rewards import outliers

RISE = np.linspace(0, 100, 200)
COLLAPSE = np.r_[np.linspace(0, 100, 100), [100] * 260, [0] * 40]


def five_runs():
    curves = {f"loss/{k:02}": RISE + k for k in range(20)}
    return [made_run(f"r{k}", COLLAPSE if k == 3 else RISE, curves) for k in range(5)]


def test_the_overview_leads_to_the_evidence_of_any_run_and_the_address_keeps_it(show):
    page = show(five_runs())
    assert page.locator("section:visible").count() == 1
    assert page.locator(".card h3").first.inner_text() == "r3"
    page.locator("#subjects").get_by_text("r3").click()
    page.get_by_label("To step").fill("500")
    page.keyboard.press("Enter")
    page.locator("a:visible", has_text="Show the evidence").click()
    for _ in range(2):
        expect(page.locator("h1")).to_have_text("r3")
        canvas = page.locator("figure.pointed .canvas")
        expect(canvas).to_be_in_viewport()
        page.wait_for_timeout(300)
        first, last = canvas.evaluate("plot => plot.layout.xaxis.range")
        assert 0 < first < 36_000 < last
        page.reload()
    page.locator("#subjects").get_by_text("r0").click()
    expect(page.get_by_label("From step")).to_have_value("0")
    page.go_back()
    expect(page.get_by_label("From step")).to_have_value(str(first))


def test_a_finding_on_two_curves_shows_both_and_the_stretches_that_it_quotes(show):
    run = made_run(returns={"return": RISE[::-1], "reward": 3 * RISE})
    page = show(run)
    page.get_by_text("Show the evidence").first.click()
    name = "evidence-misleading-reward"
    assert page.locator(".pointed").get_attribute("id").endswith(name)
    assert drawn(page, name, "[0, 2].map(k => [plot.data[k].y[0], plot.data[k].yaxis])") == [
        [0, "y"],
        [100, "y2"],
    ]
    early, late = drawn(page, name, "plot.layout.shapes.map(shape => [shape.x0, shape.x1])")
    assert early[1] < 10_000 < late[0]


def test_any_scalar_is_found_and_overlaid_with_runs_switched_off(show):
    page = show(five_runs())
    card = go(page, "#compare-0-scalars")
    card.get_by_placeholder("Search").fill("LOSS 17")
    card.get_by_role("button", name="r1").click()
    shown = "plot.data.filter(each => each.hovertemplate).map(each => [each.name, each.y[0]])"
    assert drawn(page, "0-scalars", shown) == [[f"r{k}", 17] for k in (0, 2, 3, 4)]
    page.reload()
    expect(card.locator("select")).to_have_value("loss/17")


def test_hovering_gives_a_value_that_was_logged(show):
    returns = np.random.default_rng(0).integers(1000, size=9000)
    page = show(made_run(returns=returns, every=1))
    canvas = chart(page, "return")
    canvas.evaluate("plot => { plot.on('plotly_hover', ({points}) => (window.at = points[0].x)); }")
    canvas.hover()
    text = page.locator(".hovertext").text_content()
    assert text.startswith(f"Score of each episode: {returns[page.evaluate('at') - 1]} (smoothed: ")


@pytest.mark.parametrize("rate", [0.002, 0.1, 0.25, 0.97])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_successes_are_no_outliers(rate, noise):
    rng = np.random.default_rng(0)
    successes = rng.random(3000) < rate
    hidden = outliers(successes + rng.normal(0, noise if rate > 0.01 else 0, 3000))
    assert hidden[successes].mean() < 0.1 if noise else not hidden.any()


def test_axes_suit_a_constant_and_a_narrow_log_range(show):
    steps = np.arange(100)
    page = show(
        rlxray.Chart("Rate", "", [rlxray.Line("rate", steps, [0.0005] * 100)], id="rate"),
        *(
            rlxray.Chart("Size", "", [rlxray.Line("a", steps, values)], log=True, id=f"log{k}")
            for k, values in enumerate(np.geomspace([2e-3] * 3, [3e-3, 0.012, 1e9], 100).T)
        ),
    )
    assert drawn(page, "rate", "plot.layout.yaxis.range") == [0, 0.001]
    for k in range(3):
        labels = chart(page, f"log{k}").locator(".ytick").all_text_contents()
        assert len(set(filter(None, labels))) == len(labels) >= 2


def test_a_long_legend_leaves_the_plot_its_height_and_layers_keep_their_colour(show):
    def layers(name, order, suffix=""):
        lines = [rlxray.Line(f"mlp_extractor.net.{k}{suffix}", [0, 1], [k, k]) for k in order]
        return rlxray.Chart(name, "", lines, id=name, palette="layers")

    page = show(layers("a", range(14)), layers("b", range(13, 0, -2), " (tanh)"))
    assert chart(page, "a").locator(".nsewdrag").bounding_box()["height"] > 170
    assert page.locator("#own-a .key").count() == 14
    looks = "plot.data.map(trace => trace.line.color + trace.line.dash)"
    first, second = (drawn(page, name, looks) for name in "ab")
    assert len(set(first)) == 14 and second == first[::-2]


def test_a_large_page_builds_only_the_view_that_is_open(show):
    page = show([made_run(f"seed {k}", RISE) for k in range(12)])
    assert page.locator(".view").count() == 1
    page.get_by_label("Search by name").fill("seed 11")
    page.locator(".card:visible h3 a").click()
    assert page.wait_for_selector("[id$=-return] .nsewdrag", state="attached")
