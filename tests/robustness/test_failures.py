"""Failures, needs and breaking points, on tasks where they are planted."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from scipy.signal import welch
from scipy.stats import binomtest
from toys import balancer, linear

import rlxray
from rlxray._internal.statistics import share_with_interval
from rlxray.robustness.failure_criteria import _lowest_usual, criterion_for
from rlxray.robustness.failures import PlayedEpisode
from rlxray.robustness.jitter import jitter_of

HOSTILE = '<img src=x onerror="window.ran=1">'


class Start(gym.Env):
    """Three steps, whose outcome the first observation and chance decide."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (5,)), gym.spaces.Discrete(2)
    render_mode = "rgb_array"

    def __init__(self, fails, tells=True):
        self.fails, self.tells = fails, tells

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = self.np_random.uniform(-1, 1, 5).astype(np.float32), 0
        self.bad = bool(self.fails(self.state, self.np_random))
        return self.state, {}

    def step(self, action):
        self.time += 1
        over = self.time == 3
        info = {"is_success": not self.bad} if self.tells and over else {}
        reward = over * (10.0 * (not self.bad) + self.np_random.random()) * (action == 0)
        return self.state, reward, over and not self.bad, over and self.bad, info

    def render(self):
        return np.full((20, 20, 3), (255 * self.bad, 60 * self.time, 0), np.uint8)


def starter(fails, names="abcde", **options):
    weights = [np.zeros(5), np.zeros(5)]
    return linear(weights, make_env=partial(Start, fails, **options), feature_names=list(names))


@pytest.mark.parametrize("tells", [True, False])
@pytest.mark.parametrize(
    ("fails", "features"),
    [
        (lambda x, rng: x[2] > 0.8, {"c"}),
        (lambda x, rng: x[2] > -0.4, {"c"}),
        (lambda x, rng: abs(x[0]) > 0.85, {"a"}),
        (lambda x, rng: x[1] > 0.4 and x[4] < -0.3, {"b", "e"}),
        (lambda x, rng: rng.random() < (0.8 if x[3] < -0.6 else 0.03), {"d"}),
    ],
)
def test_a_planted_region_is_found(fails, features, tells):
    found, env = rlxray.find_failures(starter(fails, tells=tells), film=False), Start(fails)
    assert found.seeds == [seed for seed in range(300) if env.reset(seed=seed) and env.bad]
    assert set(found.features) == features and found.rule in str(found)
    assert found.rule_rates[0] > 0.7 > 0.1 > found.rule_rates[1]
    assert found.endings == {"time limit": len(found.seeds)}


def test_failures_by_chance_get_no_rule():
    for seed in range(20):
        agent = starter(lambda x, rng, seed=seed: rng.random() < 0.03 + seed / 40)
        found = rlxray.find_failures(agent, seed=1000 * seed, film=False)
        assert found.seeds and (found.rule, found.features) == (None, [])


def test_an_agent_that_never_fails_has_a_bound():
    found = rlxray.find_failures(starter(lambda x, rng: False, tells=False), 100)
    assert not found.seeds and "at most 3.6%" in str(found)


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_of_a_share_equals_scipys(count, share):
    found, theirs = (
        share_with_interval(int(share * count), count),
        binomtest(int(share * count), count),
    )
    assert (found.low, found.high) == pytest.approx(tuple(theirs.proportion_ci()), abs=1e-9)


def test_the_worst_is_filmed_beside_a_typical_one(tmp_path, open_page):
    agent = starter(lambda x, rng: x[0] > 0.6, names=[HOSTILE, *"bcde"])
    page = open_page(rlxray.write_report(tmp_path / "a.html", rlxray.explain_agent(agent, 9)))
    films = page.locator("#failures canvas[data-frame='3']")
    expect(films).to_have_count(3)
    read = "c => Array.from(c.getContext('2d').getImageData(9, 9, 1, 2).data)[0] > 128"
    assert [film.evaluate(read) for film in films.all()] == [True, True, False]
    assert page.locator("section").first.locator("h3").all_inner_texts() == [
        *("When does it fail?", "Why this action?", "What does it need?", "What breaks it?")
    ]
    assert f"{HOSTILE} is above 0." in page.inner_text("#answers") and not page.evaluate(
        "window.ran"
    )
    for link in page.locator("#answers a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


class Twins(gym.Env):
    """Pays for the sign of a number that two features hold. A third is noise."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (3,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.time = 0
        return self.step(0)[0], {}

    def step(self, action):
        reward, self.time = float(action == (self.x > 0)), self.time + 1
        self.x, noise = self.np_random.uniform(-1, 1, 2)
        return np.float32([self.x, self.x, noise]), reward, False, self.time > 20, {}


def twins():
    return linear([[0, 0, 0], [1, 1, 0.0]], make_env=Twins, feature_names=["a", "b", "noise"])


def test_features_that_stand_in_for_each_other_do_not_both_go():
    needs = rlxray.ablate_features(twins())
    assert len(needs.droppable) == 2 and "noise" in needs.droppable and not needs.needed
    assert next(iter(needs.only_alone.values())).value == pytest.approx(-10, abs=1.5)
    grouped = rlxray.ablate_features(twins(), groups={"both": ["a", "b"]})
    assert (grouped.needed, grouped.droppable) == (["both"], ["noise"])


def test_the_command_hides_several_and_reports_failures(cli, tmp_path, open_page):
    (tmp_path / "own.py").write_text(f"import runpy\ntwins = runpy.run_path({__file__!r})['twins']")
    words = ["--hide", "a", "--hide", "b", "--ablate", "--episodes", 30, "-o", "a.html", "--json"]
    found = json.loads(cli("evaluate", "own.py:twins", *words).stdout)
    assert found["hidden"]["region"] == ["a", "b"] and found["hidden"]["change"]["high"] < -8
    assert found["failures"]["seeds"] == [] and "noise" in found["needs"]["droppable"]
    assert "Can go alone" in open_page(tmp_path / "a.html").inner_text("#needs")


def test_the_page_says_which_features_push(tmp_path, open_page):
    found = rlxray.explain_agent(balancer(), 20, replay_episodes=0)
    page = open_page(rlxray.write_report(tmp_path / "a.html", found))
    page.locator("#player .scrubber").fill("7")
    states, action = found.played.observations, found.played.actions[7]
    pushes = (states[7] - states.mean(0)) * [0.1, 0.5, 10, 2] * (1 if action else -1)
    assert found.shapley.values[7] == pytest.approx(
        pushes * np.abs(found.shapley.values[7]).max() / np.abs(pushes).max(), abs=1e-4
    )
    assert (
        page.locator(".pushes .name").first.inner_text()
        == found.shapley.names[np.abs(pushes).argmax()]
    )
    assert page.inner_text(".why h3").startswith(f"Why {found.labels.actions[action]} over")


class Clock(gym.Env):
    """Shows the time, and pays 1 less the distance of the action from a tenth of it."""

    observation_space, action_space = gym.spaces.Box(-1e3, 1e3, (1,)), gym.spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.float32([0]), {}

    def step(self, action):
        reward, self.time = 1 - abs(action[0] - self.time / 10), self.time + 1
        return np.float32([self.time]), reward, False, self.time == 10, {}


def test_delays_gain_and_noise_cost_what_they_must():
    test = rlxray.stress_test(linear([[0.1]], "mean", make_env=Clock), episodes=40, attacks=False)
    times, gain = np.arange(10), 10 - test.random_return
    for name in ("action-delay", "observation-delay"):
        losses = [np.minimum(times, delay).sum() / 10 for delay in range(5)]
        assert [10 - trial.score.value for trial in test[name].trials] == pytest.approx(
            losses, abs=1e-5
        )
        assert test[name].breaking_point == np.searchsorted(losses, gain / 5)
    for trial in test["actuator-gain"].trials:
        assert 10 - trial.score.value == pytest.approx(4.5 * abs(trial.strength - 1), abs=1e-5)
    for trial in test["sensor-noise"].trials:
        size = trial.strength * times.std() * np.sqrt(2 / np.pi)
        assert 10 - trial.score.value == pytest.approx(size, rel=0.1, abs=1e-5)


def test_a_curve_stops_once_the_agent_is_broken():
    delay = rlxray.stress_test(twins(), attacks=False)["action-delay"]
    assert [trial.strength for trial in delay.trials] == [0, 1] and delay.breaking_point == 1


def test_the_spectrum_equals_scipys_and_finds_jitter():
    steps = np.arange(640)
    actions = np.c_[np.sin(steps / 5), np.sin(steps / 5) + (-1.0) ** steps]
    found = jitter_of([actions], ["smooth", "shaky"])
    power = welch(
        actions - actions.mean(0), window=np.hanning(64), noverlap=0, detrend=False, axis=0
    )[1]
    assert found.shares == pytest.approx(power / power.sum(0))
    assert found.fast == pytest.approx([0, 2 / 3], abs=0.02) and "jitter: 67%" in str(found)


def test_a_clipped_action_is_shown_as_the_environment_gets_it(tmp_path, open_page):
    played = rlxray.rollout(linear([[1.0]], "mean", make_env=Clock))
    page = open_page(rlxray.write_report(tmp_path / "a.html", played))
    page.locator("#player .scrubber").fill("9")
    assert page.locator(".policy .reading").inner_text() == "2"


def test_a_report_of_failures_opens_on_them(tmp_path, open_page):
    agent = starter(lambda x, rng: x[0] > 0.6)
    checks = rlxray.explain_agent(agent, 3, episodes=0, trust=False).findings
    page = open_page(
        rlxray.write_report(tmp_path / "a.html", checks, rlxray.find_failures(agent, 40))
    )
    assert not checks and page.locator("section h2").all_inner_texts() == [
        "When it fails",
        "Findings",
    ]


def test_a_failure_is_never_set_below_random_play():
    floor, words = _lowest_usual(np.random.default_rng(0).uniform(15, 120, 200), chance=22)
    assert floor == pytest.approx(22) and "random play" in words


def ended(score, ending, last_reward=0.0):
    return PlayedEpisode(0, score, 200, ending, last_reward, None, None, {}, np.empty(0))


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        # The pole falls, however late.
        ([ended(s, "terminated", 1) for s in range(260, 500, 20)], [ended(500, "time limit")] * 12),
        # A crash is told from a landing by its penalty, though hovering scores little more.
        (
            [ended(s, "terminated", -100) for s in (0, 40, 90)],
            [ended(s, "time limit") for s in range(100, 200, 5)] + [ended(280, "terminated", 100)],
        ),
        ([ended(-200, "time limit")], [ended(s, "terminated", -1) for s in range(-190, -90, 5)]),
        # Here the ending says nothing of the score.
        ([], [ended(s, ("terminated", "time limit")[s % 2]) for s in range(100, 140)]),
    ],
)
def test_an_ending_that_scores_less_is_a_failure(bad, good):
    criterion = criterion_for(bad + good, lambda: -300.0)
    assert list(map(criterion.failed, bad + good)) == [True] * len(bad) + [False] * len(good)


def test_the_command_takes_a_criterion_and_counts_the_rules_episodes(cli, tmp_path):
    (tmp_path / "own.py").write_text(
        f"import runpy\nagent = lambda: runpy.run_path({__file__!r})['starter'](lambda *_: False)\n"
        "left = lambda episode: episode.first_observation[0] < -0.5"
    )
    found = json.loads(cli("evaluate", "own.py:agent", "--failed", "own.py:left", "--json").stdout)
    env, failures = Start(lambda *_: False), found["failures"]
    left = [seed for seed in range(600) if env.reset(seed=seed)[0][0] < -0.5]
    assert failures["seeds"] == [seed for seed in left if seed < 300]
    assert failures["rule_episodes"][0] == pytest.approx(sum(seed >= 300 for seed in left), abs=3)


def test_a_criterion_that_returns_nothing_is_refused():
    with pytest.raises(rlxray.InputError, match="Return True or False"):
        rlxray.find_failures(starter(lambda *_: True), 3, failed=lambda episode: None)
