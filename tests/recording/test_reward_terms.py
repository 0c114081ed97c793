"""Reward terms and endings, from `info` to the run and its page."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st
from made_runs import made_run
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import rlxray
from rlxray.envs.reward_terms import find_terms


class Shop(gym.Env):
    """An episode of n steps pays 2n for sales, −0.5·(1 + … + n) for wear, and 3 if n is even."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.length = 0, int(self.np_random.integers(2, 12))
        return np.float32([0]), {"wear": 100.0, "parts": {"sales_reward": 100.0}}

    def step(self, action):
        self.time += 1
        over = self.time == self.length
        sold_out = over and self.time % 2 == 0
        info = {"parts": {"sales_reward": 2.0}, "wear": self.time, "x": self.np_random.random()}
        info |= {
            "sold_out": sold_out,
            "open": True,
            "end_reason": "strike" * (over and not sold_out),
        }
        return np.float32([0]), 2 - 0.5 * self.time + 3 * sold_out, over, False, info


def assert_known_sums(run):
    n = run.curve("length").values
    expected = {"sales_reward": 2 * n, "wear": -n * (n + 1) / 4, "sold_out": 3.0 * (n % 2 == 0)}
    assert len(n) > 20 and run.reward_terms.keys() == expected.keys()
    for name, sums in expected.items():
        assert run.reward_terms[name].values == pytest.approx(sums, abs=1e-3)
    assert run.endings["sold_out"].values.tolist() == (n % 2 == 0).tolist()
    assert run.endings["strike"].values.tolist() == (n % 2 == 1).tolist()


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_environment(tmp_path, mode, listed):
    envs = gym.vector.SyncVectorEnv([Shop] * 3, autoreset_mode=mode)
    with rlxray.Recorder(tmp_path) as recorder:
        envs = recorder.watch(gym.wrappers.vector.DictInfoToList(envs) if listed else envs)
        envs.reset(seed=0)
        for step in range(150):
            envs.step(np.zeros(3, int))
            if step == 70:
                envs.reset()
    assert_known_sums(rlxray.open_run(tmp_path))


def test_sb3_under_a_normaliser(tmp_path):
    envs = VecNormalize(make_vec_env(Shop, 3, seed=0))
    A2C("MlpPolicy", envs, seed=0).learn(400, rlxray.sb3.Callback(tmp_path))
    assert_known_sums(rlxray.open_run(tmp_path))


def test_named_terms_are_taken_and_a_wrong_name_is_said(tmp_path):
    with rlxray.Recorder(tmp_path, reward_terms=["parts", "waer"]) as recorder:
        env = recorder.watch(Shop())
        for seed in range(30):
            env.reset(seed=seed)
            while not env.step(0)[2]:
                pass
    run = rlxray.open_run(tmp_path)
    assert list(run.reward_terms) == ["sales_reward", "(the rest)"]
    assert sum(c.values for c in run.reward_terms.values()) == pytest.approx(run.returns.values)
    assert any("'waer' was never in" in remark for remark in run.remarks)


@given(st.integers(0, 999), st.integers(2, 6), st.integers(0, 6), st.sampled_from([1e-3, 1, 1e4]))
def test_the_fit_finds_the_weights_and_no_more(seed, terms, others, scale):
    rng = np.random.default_rng(seed)
    entries = {
        f"k{k}": rng.normal(size=60) * 10 ** rng.uniform(-2, 2) for k in range(terms + others)
    }
    paid = {
        key: scale * rng.choice([-1, 1]) * rng.uniform(0.1, 1) * entries[key] / entries[key].std()
        for key in map(str, rng.permutation(list(entries))[:terms])
    }
    rows = np.ones(60), np.full(60, "")
    found = find_terms(entries, [sum(paid.values()).astype(np.float32)], *rows).values
    assert found.keys() == paid.keys()
    assert all(found[key] == pytest.approx(paid[key], abs=1e-4 * scale) for key in paid)
    assert find_terms(entries, [rng.normal(size=60)], *rows).values == {}


def test_gymnasiums_own_terms_reach_the_player(open_page, tmp_path):
    torch.manual_seed(0)
    played = rlxray.rollout(
        rlxray.wrap(torch.nn.Linear(11, 3), "mean", make_env="Hopper-v5"), frames=30, film=False
    )
    assert played.reward_terms.keys() == {"reward_forward", "reward_ctrl", "reward_survive"}
    assert played.reward_terms["reward_ctrl"] == pytest.approx(
        -1e-3 * (played.actions**2).sum(1), 1e-4
    )
    page = open_page(rlxray.write_report(tmp_path / "played.html", played))
    assert page.locator(".tracks.terms .track").count() == 3


def test_isaac_labs_terms_and_endings(shared):
    run = rlxray.open_run(shared / "data/field-logs/rslrl-go2-getup")
    tags = [tag for tag in run.tags if tag.startswith("Episode_Reward/")]
    assert list(run.reward_terms) == [tag.partition("/")[2] for tag in tags] and len(tags) == 16
    assert sum(curve.values for curve in run.endings.values()) == pytest.approx(1)


def test_the_page_says_which_term_made_the_rise_and_the_fall(open_page, tmp_path):
    time = np.linspace(0, 1, 400)
    speed, crash = 80 * np.minimum(3 * time, 1), -75.0 * (time > 0.7)
    sums = [[("reward_speed", a), ("reward_crash", b)] for a, b in zip(speed, crash, strict=True)]
    episodes = {"return": speed + crash, "reward": speed + crash, "length": np.full(400, 50)}
    episodes |= {"ending": np.where(crash, "crash", "time limit"), "info_sums": sums}
    run = made_run(returns=episodes)
    assert "`reward_crash` changed by -" in rlxray.diagnose(run)[0].message
    page = open_page(rlxray.write_report(tmp_path / "run.html", run))
    said = page.inner_text("figure[id$='-terms']:not([id$='step-terms'])")
    assert "reward_speed changed by +" in said and "reward_crash changed by -" in said
    charts = {chart.id: chart for chart in rlxray.analyse(run).reward}
    assert charts["step-terms"].lines[0].y == pytest.approx(speed / 50)
    assert [line.y[-1] for line in charts["endings"].lines] == [0, 1]


def test_a_task_without_terms_has_none(tmp_path):
    with rlxray.Recorder(tmp_path) as recorder:
        env = recorder.watch(gym.make("FrozenLake-v1"))
        for seed in range(40):
            env.reset(seed=seed)
            while not any(env.step(seed % 4)[2:4]):
                pass
    assert rlxray.open_run(tmp_path).reward_terms == {}


def test_playgrounds_terms_are_read_without_their_deviations(tmp_path):
    tags = ["reward", "reward/torques", "reward/torques_std", "reward/tracking"]
    header = ",".join(["step", "training/sps", *(f"eval/episode_{tag}" for tag in tags)])
    (tmp_path / "log.csv").write_text(f"{header}\n0,1,2,-3,9,5\n100,1,4,-2,9,6\n")
    terms = rlxray.open_run(tmp_path / "log.csv").reward_terms
    assert {name: curve.values.tolist() for name, curve in terms.items()} == {
        "torques": [-3, -2],
        "tracking": [5, 6],
    }
