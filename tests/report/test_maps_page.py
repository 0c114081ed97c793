"""Attention, the choice of saliency, the trust panel and the studies, in a real browser."""

import re
from dataclasses import replace
from functools import partial

import av
import numpy as np
import pytest
import torch
from browsing import go
from gymnasium import spaces
from playwright.sync_api import expect
from toys import Brightest, Noise, Spot, balancer, catcher

import rlxray
from rlxray.attribution.trust.verdicts import Verdict

YELLOW_CENTRE = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [mass, x, y] = [0, 0, 0];
  for (let i = 0; i < data.length / 4; i++) {
    const yellow = Math.max(0, data[4 * i] - data[4 * i + 2]);
    mass += yellow;
    x += yellow * (i % canvas.width + 0.5);
    y += yellow * (Math.floor(i / canvas.width) + 0.5);
  }
  return [y / mass / canvas.height, x / mass / canvas.width];
}"""
CROP = (30, 150, 20, 140)
CELL_CENTRE = (30 + 120 * 2.5 / 8, 20 + 120 * 5.5 / 8)


def attentive(name="<b>one"):
    """It attends to cell (2, 5) of 8 × 8."""
    weights = torch.zeros(8, 8)
    weights[2, 5] = 1
    return rlxray.wrap(
        Brightest(),
        ("logits", "value", "attention"),
        forward=lambda module, x: (*module(x), weights.expand(len(x), 8, 8)),
        make_env=lambda: Spot(CROP),
        crop=CROP,
        name=name,
    )


def explained(agent, **options):
    return rlxray.explain_agent(agent, 4, replay_episodes=0, **options)


@pytest.fixture(scope="module")
def s3ta_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3ta") / "run"
    rlxray.train("a3c", "rlxray/Catch-v0", folder, network="s3ta", total_steps=240, centre=False)
    return folder


def test_attention_lies_on_its_cell_beside_a_saliency_that_can_be_changed(open_page, tmp_path):
    page = open_page(rlxray.write_report(tmp_path / "a.html", explained(attentive())))
    saliency, attention = page.locator(".sides .film").all()
    expect(attention).to_have_attribute("data-frame", "0")
    centre = np.multiply(attention.evaluate(YELLOW_CENTRE), (160, 200))
    assert centre == pytest.approx(CELL_CENTRE, abs=0.5)
    assert saliency.bounding_box()["y"] == attention.bounding_box()["y"]
    assert page.locator(".sides .judged").last.inner_text().startswith("Unsupported")
    pictures = set()
    for title in ("Saliency", "Action-specific", "Jacobian"):
        page.get_by_label("Kind of saliency").select_option(title)
        expect(saliency).to_have_attribute("data-frame", "0")
        pictures.add(saliency.evaluate("canvas => canvas.toDataURL()"))
    assert len(pictures) == 3


def test_a_film_of_several_agents_has_attention_below_saliency(tmp_path):
    found = [explained(attentive(name), trust=False) for name in "abc"]
    with av.open(str(rlxray.write_report(tmp_path / "a.mp4", found))) as video:
        frame = next(video.decode(video=0)).to_ndarray(format="rgb24").astype(int)
    assert frame.shape == (2 * (26 + 320), 3 * 406, 3)
    third = frame[26 + 320 + 26 :, 2 * 406 + 3 : -3]
    yellow = (third[..., 0] - third[..., 2] - 30).clip(0)
    centre = [((axis + 0.5) * yellow).sum() / yellow.sum() / 2 for axis in np.indices(yellow.shape)]
    assert centre == pytest.approx(CELL_CENTRE, abs=1)


def test_a_run_shows_its_heads_its_memory_and_its_checkpoints(cli, open_page, tmp_path, s3ta_run):
    cli("explain", s3ta_run, "--frames", 4, "--stride", 12, "--replay-episodes", 0, "-o", "a.html")
    page = open_page(tmp_path / "a.html")
    expect(page.locator("#player .tag")).to_have_text(
        [re.compile(f"Head {k}: (what|where)") for k in range(1, 5)]
    )
    assert page.locator(".memory .track").count() == 1
    expect(page.locator("#learning h3")).to_have_text(["run at step 160", "run at step 240"])
    expect(page.locator("#learning .film[data-frame='0']")).to_have_count(10)


def test_a_dragged_box_is_given_in_pixels_of_the_observation(open_page, tmp_path):
    page = open_page(rlxray.write_report(tmp_path / "a.html", explained(attentive())))
    film = page.locator(".film").first
    expect(film).to_have_attribute("data-frame", "0")
    film.scroll_into_view_if_needed()
    box = film.bounding_box()
    for step, (row, column) in enumerate([(120, 110), (45, 50)]):
        page.mouse.move(
            box["x"] + column / 200 * box["width"], box["y"] + row / 160 * box["height"]
        )
        (page.mouse.up if step else page.mouse.down)()
    expect(page.locator(".region code")).to_have_text(
        "print(rlxray.hide_region(agent, (10, 60, 20, 60)))"
    )


def test_the_panel_and_a_hidden_region_show_their_figures(open_page, tmp_path):
    found = rlxray.explain_agent(
        balancer(), 60, replay_episodes=0, earlier=[balancer(name="early")]
    )
    hidden = rlxray.hide_region(catcher(), (81, 84, 0, 84))
    page = open_page(rlxray.write_report(tmp_path / "a.html", found, hidden))
    row = page.locator("#trust tr", has_text="SARFA").first
    assert f"{found.trust.faithfulness['sarfa']:.2f}" in row.inner_text()
    assert str(hidden) in page.inner_text("#hidden")
    assert "pole angle" in page.inner_text("#learning")


def with_verdicts(trust, whose):
    verdicts = {kind: Verdict("mixed", f"{whose}/{trust.part}/{kind}") for kind in trust.verdicts}
    others = tuple(with_verdicts(other, whose) for other in trust.others)
    return replace(trust, verdicts=verdicts, others=others)


def test_each_map_of_each_part_of_each_namesake_shows_its_own_verdict(open_page, tmp_path):
    sees = spaces.Dict(arm=spaces.Box(-1, 1, (4,)), goal=spaces.Box(-1, 1, (3,)))

    def forward(layer, parts):
        return layer(torch.cat([parts["arm"], parts["goal"]], 1)).split([2, 1], 1)

    found = []
    for whose in ("first", "second"):
        make_env = partial(Noise, sees, spaces.Discrete(2))
        each = explained(rlxray.wrap(torch.nn.Linear(7, 3), forward=forward, make_env=make_env))
        found.append(replace(each, trust=with_verdicts(each.trust, whose)))
    page = open_page(rlxray.write_report(tmp_path / "a.html", found))
    for player, whose in (("#player", "first"), ("#player-2", "second")):
        go(page, player).get_by_label("Kind of saliency").select_option("Saliency")
        marks = [f"{whose}/{part}/{kind}" for part in sees for kind in ("actor", "critic")]
        expect(page.locator(f"{player} p.judged")).to_have_text([re.compile(m) for m in marks])
    expect(page.locator("#trust-4 h2")).to_contain_text("the maps of goal")
    go(page, "#trust-4")
    expect(page.locator("h1")).to_have_text("Linear (2)")


def test_side_by_side_has_a_legend_labels_keys_and_level_films(show):
    noted = replace(attentive("two"), notes=("A long note. " * 20,))
    page = show([explained(agent, trust=False) for agent in (attentive(), noted)])
    section = go(page, "#agents")
    assert "the network's attention" in section.locator(".colour-key").inner_text()
    assert section.locator(".label").all_inner_texts() == ["Saliency", "Attention"] * 2
    page.keyboard.press("End")
    expect(section.locator(".film[data-frame='3']")).to_have_count(4)
    tops = [film.bounding_box()["y"] for film in section.locator(".film").all()]
    assert tops[:2] == tops[2:]


def test_a_verdict_stands_beside_its_own_baseline_and_interval(show):
    trust = explained(attentive()).trust
    row = show(trust).locator("#trust tr", has_text="Critic saliency").first
    own, baseline, lead = row.locator("td").all_inner_texts()[1:4]
    scores = trust.faithfulness["critic"], trust.faithfulness["random_critic"]
    assert (float(own), float(baseline)) == pytest.approx(scores, abs=0.006)
    value, low, high = map(float, re.findall(r"-?[\d.]+", lead.replace("−", "-")))
    assert low <= value <= high and value == pytest.approx(scores[0] - scores[1], abs=0.006)
