import json

import av
import gymnasium as gym
import numpy as np
import pytest
import torch
from browsing import go
from torch import nn
from toys import linear, spot_agent

import rlxray
from rlxray.robustness.quotient_interval import EpisodeGradients, quotient_with_interval

SPREAD = 3**-0.5
"""Of a uniform number between −1 and 1."""
AGENTS = """
import toys, rlxray
from stable_baselines3 import PPO
def first(): return toys.balancer()
def second(): return rlxray.wrap(toys.Balancer((0, 0, 0, 1.0)), make_env="CartPole-v1")
def swing(): return PPO("MlpPolicy", "Pendulum-v1", seed=0)
def lake(): return PPO("MlpPolicy", "FrozenLake-v1", seed=0)
"""


class Quiz(gym.Env):
    """Pays for naming the sign of the first of 50 numbers."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (50,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(None)[0], {}

    def step(self, action):
        reward = action is not None and action == (self.state[0] > 0)
        self.state = self.np_random.uniform(-1, 1, 50).astype(np.float32)
        return self.state, float(reward), False, False, {}


@pytest.fixture(scope="module")
def quiz():
    return rlxray.stress_test(linear([np.zeros(50), np.eye(50)[0]], make_env=Quiz), max_steps=100)


def test_a_push_costs_what_it_must(quiz):
    """A push of p along the first number spoils p / 2 of the answers, and at most half of them."""
    for trial in quiz["direction"].trials:
        push = SPREAD * trial.strength * 50**0.5
        assert trial.score.value == pytest.approx(100 - 50 * min(push, 1 - 1e-9), abs=5)
    assert quiz["random"].trials[1].size == pytest.approx(
        quiz["direction"].trials[1].size, rel=0.01
    )
    assert quiz.verdict.startswith("The direction costs more than a random one") and quiz.cut


def test_attacks_give_their_success_and_their_cost(quiz):
    assert quiz["clean"].trials[0].returns.tolist() == [100] * 10
    for trial in quiz["pgd"].trials:
        assert trial.score.value == pytest.approx(100 - 100 * SPREAD * trial.strength, abs=3)
    assert quiz["fgsm"].success_rate == pytest.approx(0.1 * SPREAD, abs=0.02)
    assert (quiz["deepfool"].success_rate, quiz["deepfool"].trials[0].score.value) == (1, 0)
    assert quiz["clean"].quotient.value == pytest.approx(1) and quiz["blur"].not_applicable


def test_the_interval_equals_a_plain_jackknife():
    torch.manual_seed(0)
    agent = rlxray.wrap(nn.Sequential(nn.Linear(60, 30), nn.ReLU(), nn.Linear(30, 4)), "logits")
    episode = np.repeat(np.arange(5), 30)
    sets = [torch.randn(150, 60) + torch.randn(5, 60)[episode] for _ in range(2)]

    def found(side, without=None):
        return rlxray.unstable_directions(
            agent, sets[side][episode != without] if without is not None else sets[side]
        )

    draws = (
        [found(0, k).quotient(found(1)) for k in range(5)],
        [found(0).quotient(found(1, k)) for k in range(5)],
    )
    reach = 2.776 * np.sqrt(4 * np.var(draws, axis=1).sum())
    estimate = quotient_with_interval(*(EpisodeGradients(found(side), episode) for side in (0, 1)))
    assert estimate.value == found(0).quotient(found(1))
    assert (estimate.low, estimate.high) == pytest.approx(
        np.clip([estimate.value - reach, estimate.value + reach], 0, 1), abs=0.01
    )


def test_the_page_of_an_image_agent(tmp_path, open_page):
    found = rlxray.explain_agent(spot_agent(), 24, replay_episodes=0, stress_episodes=1)
    page = open_page(rlxray.write_report(tmp_path / "spot.html", found))
    pixels = page.locator("#stability canvas").first.evaluate(
        "c => Array.from(c.getContext('2d').getImageData(0, 0, 80, 80).data)"
    )
    red = np.reshape(pixels, (80, 80, 4))[..., 0]
    assert red.ravel()[found.weak.vector.argmax()] == 255 and red[0, 0] == 0
    assert page.locator(".drift canvas").count() == 2
    page.locator("#player .scrubber").press("End")
    assert (
        page.locator(".instability .reading").inner_text().replace("−", "-")
        == f"{found.weak.standardised_trace[-1]:.3g} σ"
    )
    rows = page.locator("#stress table").first.locator("tr")
    assert rows.count() == 1 + 1 + 6 + 7 and page.inner_text("#stress").count("not applicable") == 1
    go(page, "#stress-push").locator(".nsewdrag").wait_for(state="attached")


@pytest.fixture
def agents(tmp_path):
    (tmp_path / "fragile.py").write_text(AGENTS)


def test_what_does_not_apply_is_said(cli, agents, tmp_path, open_page):
    options = ["--frames", 5, "--replay-episodes", 0, "--stress", "--stress-steps", 5]
    said = cli("explain", "fragile.py:swing", "fragile.py:lake", *options, "-o", "a.html").stdout
    assert "elastic-net: not applicable. It seeks a flip" in said and "is a category" in said
    text = open_page(tmp_path / "a.html").text_content("main")
    assert "lake/PPO. The observation is a category" in text
    assert "jpeg: not applicable. It changes pictures" in text


def test_agents_stand_side_by_side(cli, agents, tmp_path, open_page):
    words = [
        "explain",
        "fragile.py:first",
        "fragile.py:second",
        "--frames",
        9,
        "--replay-episodes",
        0,
    ]
    numbers = json.loads(cli(*words, "fragile.py:swing", "--json", "-o", "a.html").stdout)
    # Both see one direction only: (0.1, 0.5, 10, 2) and (0, 0, 0, 1).
    assert numbers["quotients"][0] == [1, pytest.approx(4 / 104.26), None]
    assert numbers["agents"][1]["stability"]["direction"] == [0, 0, 0, 1]
    page = open_page(tmp_path / "a.html")
    go(page, "#agents").get_by_label("Next frame").click()
    for film in page.locator("#agents canvas").all():
        film.and_(page.locator("[data-frame='1']")).wait_for()
    assert "first\t1.00\t0.04\tnot applicable" in page.inner_text("#agents")
    cli(*words, "-o", "a.mp4")
    with av.open(tmp_path / "a.mp4") as film:
        assert (film.streams.video[0].codec_context.width, film.streams.video[0].frames) == (
            2 * 606,
            9,
        )
