import av
import numpy as np
import pytest
import torch
from gymnasium import spaces
from PIL import Image
from playwright.sync_api import expect
from torch import nn
from toys import Balancer, Noise, Spot, balancer, spot_agent

import rlxray
from rlxray.demo.tour import PONG_CNN
from rlxray.explain.moments import key_moments

CROPS = [None, (30, 150, 20, 140)]
BLUE_CENTRE = """canvas => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [mass, x, y] = [0, 0, 0];
  for (let i = 0; i < data.length / 4; i++) {
    const blue = Math.max(0, data[4 * i + 2] - data[4 * i]);
    mass += blue;
    x += blue * (i % canvas.width + 0.5);
    y += blue * (Math.floor(i / canvas.width) + 0.5);
  }
  return mass ? [y / mass / canvas.height, x / mass / canvas.width] : null;
}"""


def explained(agent, frames):
    return rlxray.explain_agent(agent, frames, replay_episodes=0)


@pytest.fixture(scope="module")
def pong(tmp_path_factory):
    found = explained(rlxray.load_agent(PONG_CNN), 1000)
    return found, rlxray.write_report(tmp_path_factory.mktemp("pong") / "pong.html", found)


@pytest.mark.parametrize("crop", CROPS)
def test_the_overlay_lands_on_a_bright_spot(open_page, tmp_path, crop):
    page = open_page(rlxray.write_report(tmp_path / "a.html", explained(spot_agent(crop), 4)))
    film = page.locator(".film")
    page.uncheck("[name=critic]")
    page.get_by_label("Kind of saliency").select_option("Saliency")
    for frame in (1, 3):
        page.get_by_label("Frame", exact=True).fill(str(frame))
        expect(film).to_have_attribute("data-frame", str(frame))
        centre = np.multiply(film.evaluate(BLUE_CENTRE), (160, 200))
        assert centre == pytest.approx(Spot(crop).place(frame), abs=0.5)
    page.uncheck("[name=actor]")
    page.get_by_label("Previous frame").click()
    expect(film).to_have_attribute("data-frame", "2")
    assert film.evaluate(BLUE_CENTRE) is None


@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
@pytest.mark.parametrize("crop", CROPS)
def test_a_film_has_the_overlay_on_the_spot(tmp_path, crop, suffix):
    agent = spot_agent(crop, outputs=("logits", "_"))
    path = rlxray.write_report(
        tmp_path / f"a{suffix}", rlxray.explain_agent(agent, 4, replay_episodes=0, trust=False)
    )
    with av.open(str(path)) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    assert len(frames) == 4
    blue = (frames[2][..., 2] - frames[2][..., 0] - 20).clip(0)
    centre = [((axis + 0.5) * blue).sum() / blue.sum() / 2 for axis in np.indices(blue.shape)]
    assert centre == pytest.approx(Spot(crop).place(2), abs=0.7)
    if suffix == ".gif":
        assert Image.open(path).n_frames == 4


def test_a_forgotten_crop_moves_the_overlay_to_the_agents_view(open_page, tmp_path):
    agent = rlxray.wrap(spot_agent().module, make_env=lambda: Spot(CROPS[1]))
    page = open_page(rlxray.write_report(tmp_path / "a.html", explained(agent, 4)))
    expect(page.locator(".tabs [aria-pressed=true]")).to_have_text("Agent's view")


def test_the_player_follows_the_keyboard_and_shows_the_true_json(open_page, pong):
    found, path = pong
    assert path.stat().st_size < 15e6
    page = open_page(path)
    film = page.locator(".film")
    film.evaluate("film => film.scrollIntoView({behavior: 'instant'})")
    for key, frame in [
        ("End", 999),
        ("ArrowLeft", 998),
        ("Home", 0),
        ("Shift+ArrowRight", 10),
        ("ArrowRight", 11),
    ]:
        page.keyboard.press(key)
        expect(film).to_have_attribute("data-frame", str(frame))
    moment = found.moments[2]
    page.locator(".moment").nth(2).click()
    expect(film).to_have_attribute("data-frame", str(moment.frame))
    decisions = found.played.decisions
    expect(page.locator(".policy .reading")).to_have_text(
        [f"{p:.0%}" for p in decisions.policy[moment.frame]]
    )
    expect(page.locator(".chosen .name")).to_have_text(
        found.played.labels.actions[found.played.actions[moment.frame]]
    )
    shown = page.locator(".track", has_text="Value").locator(".reading").inner_text()
    assert float(shown.replace("−", "-")) == pytest.approx(decisions.value[moment.frame], rel=0.01)
    page.locator("#player h2").click()
    page.keyboard.press("Space")
    expect(page.locator(".play")).to_have_text("Pause")
    expect(film).not_to_have_attribute("data-frame", str(moment.frame))


def test_the_page_fits_a_phone_turns_dark_and_holds_no_path(open_page, pong):
    page = open_page(pong[1])
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    assert not any(
        str(folder) in pong[1].read_text() for folder in (PONG_CNN.parent, pong[1].parent)
    )


def test_noisy_screens_stay_within_the_size_budget(tmp_path, monkeypatch):
    # A tenth of the frames gets a tenth of each allowance.
    monkeypatch.setattr("rlxray.report.sections.player.MAIN_VIEW_TOTAL", 500_000)

    class Static(Noise):
        render_mode = "rgb_array"

        def render(self):
            return self.np_random.integers(256, size=(200, 300, 3), dtype=np.uint8)

    space = spaces.Box(0, 255, (3, 64, 64), np.uint8)
    agent = rlxray.wrap(
        nn.Sequential(nn.Flatten(), nn.Linear(12288, 2)),
        "q",
        make_env=lambda: Static(space, spaces.Discrete(2)),
    )
    assert rlxray.write_report(tmp_path / "a.html", explained(agent, 100)).stat().st_size < 1.5e6


def test_vectors_get_a_named_heat_map_and_a_finding_comes_first(open_page, tmp_path):
    agent = rlxray.wrap(Balancer((0.0, 0, -1, 0)), make_env="CartPole-v1")
    page = open_page(rlxray.write_report(tmp_path / "a.html", rlxray.explain_agent(agent, 20)))
    expect(page.locator("section").first.locator(".finding.warning code")).to_have_text(
        "replay-mismatch"
    )
    expect(page.locator(".features .name").nth(2)).to_have_text("pole angle")
    pixels = "c.getContext('2d').getImageData(0, 0, c.width, 1).data"
    ink = f"c => Math.max(...{pixels}.filter((_, i) => i % 4 == 3))"
    rows = page.locator(".features .track").all()
    assert [row.locator("canvas").first.evaluate(ink) for row in rows] == [0, 0, 255, 0]


def test_users_text_stays_text_and_no_screen_is_needed(open_page, tmp_path):
    attack = "</script><img src=x onerror=alert(1)>$data"
    agent = balancer(
        make_env=lambda: Noise(spaces.Box(-1, 1, (4,)), spaces.Discrete(2)),
        name=attack,
        action_names=[attack, "b"],
        feature_names=[attack, *"bcd"],
    )
    page = open_page(rlxray.write_report(tmp_path / "a.html", explained(agent, 9)))
    expect(page.locator("h1")).to_contain_text(attack)
    expect(page.locator(".features .name").first).to_have_text(attack)
    expect(page.locator("#player .notice")).to_contain_text("No film")
    assert page.locator("img").count() == 0


def test_maps_or_a_rollout_alone_make_a_report(open_page, tmp_path):
    found = explained(spot_agent(), 3)
    expect(
        open_page(rlxray.write_report(tmp_path / "a.html", found.maps)).locator(".fader")
    ).to_have_count(3)
    expect(
        open_page(rlxray.write_report(tmp_path / "b.html", found.played)).locator(".lead")
    ).to_contain_text("saliency_maps")
    with pytest.raises(rlxray.InputError, match="cannot show a Tensor"):
        rlxray.write_report(tmp_path / "c.html", found, torch.ones(1))


def test_key_moments_find_a_planted_drop_and_choice():
    def forward(_, x, clock):
        sure = (clock == 70).float() * 9
        return torch.cat([sure, -sure], 1), (clock < 40).float(), clock + 1

    agent = rlxray.wrap(
        nn.Identity(),
        ("logits", "value", "memory"),
        memory=torch.zeros(1),
        forward=forward,
        make_env=lambda: Noise(spaces.Box(0, 1, (1,)), spaces.Discrete(2), 100),
    )
    moments = key_moments(rlxray.rollout(agent))
    assert [(moment.frame, moment.kind) for moment in moments] == [
        (35, "value-drop"),
        (70, "confident"),
    ]


def test_the_address_keeps_the_frame_and_keys_need_the_player_in_sight(open_page, pong):
    page = open_page(pong[1])
    page.locator(".moment").nth(1).click()
    page.keyboard.press("Space")
    expect(page.locator(".play")).to_have_text("Pause")
    page.get_by_label("Frame", exact=True).fill("123")
    page.wait_for_url("**frame=123")
    page.reload()
    expect(page.locator(".place")).to_have_text("frame 123 / 999")
    page.set_viewport_size({"width": 1300, "height": 300})
    page.get_by_label("Next frame").focus()
    page.evaluate("scrollTo(0, 0)")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".place")).to_have_text("frame 123 / 999")
    page.evaluate("location.hash = 'trust'")
    expect(page.locator("#trust h2")).to_be_in_viewport()


def test_tracks_have_an_axis_with_the_episodes_ends(show):
    played = rlxray.rollout(balancer(), frames=25, max_steps=10, film=False)
    page = show(played)
    assert page.locator(".ends path").first.get_attribute("d") == "M10 0V1M20 0V1"
    plot = page.locator(".plot").first.bounding_box()
    tick = page.locator(".ticks span", has_text="20").first.bounding_box()
    assert tick["x"] == pytest.approx(plot["x"] + plot["width"] * 20.5 / 25, abs=1)
