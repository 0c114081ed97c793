"""Explaining logged observations, and comparing two policies on them."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import PPO
from torch import nn

import rlxray
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.observations import logged_observations

NAMES = ["pitch", "phase", "speed", "torque"]
MEAN, DEVIATION = np.array([0.1, 0, 3, -20]), np.array([0.2, 1, 2, 5])
ROWS = (MEAN + DEVIATION * np.random.default_rng(0).normal(size=(200, 4))).astype(np.float32)
WEIGHTS = np.array([[5.0, 0, 0.1, 0], [0, 0, 0, 0.1]], np.float32)


def policy(**options):
    network = nn.Linear(4, 2, bias=False)
    network.weight.data = torch.from_numpy(WEIGHTS)
    return replace(
        rlxray.wrap(network, "mean", **options),
        known_spaces=tuple(gym.spaces.Box(-np.inf, np.inf, (n,)) for n in (4, 2)),
        normaliser={"": NormaliserStatistics(MEAN, DEVIATION, 10)},
    )


def table():
    return pandas.DataFrame(ROWS, columns=NAMES, copy=True)


WRITERS = {
    "a.npy": lambda path: np.save(path, ROWS),
    "steps.npy": lambda path: np.save(path, ROWS.reshape(2, 100, 4).swapaxes(0, 1)),
    "a.npz": lambda path: np.savez(path, obs=ROWS, actions=ROWS[:, :2]),
    "a.csv": lambda path: table().to_csv(path),
    "timed.csv": lambda path: (
        table().assign(**{"Time (s)": 1, "reward": 0}).to_csv(path, index=False)
    ),
    "german.csv": lambda path: table().to_csv(path, sep=";", decimal=",", index=False),
    "bare.csv": lambda path: np.savetxt(path, ROWS, delimiter=","),
    "a.parquet": lambda path: table().assign(note="text").to_parquet(path),
    "lists.parquet": lambda path: pandas.DataFrame({"observation.state": list(ROWS)}).to_parquet(
        path
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_maps(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = rlxray.explain_agent(policy(), observations=tmp_path / name, trust=False)
    by_hand = 0.5 * (ROWS - ROWS.mean(0)) ** 2 * (WEIGHTS**2).sum(0)
    assert found.maps.actor == pytest.approx(by_hand, abs=1e-4)
    named = name in ("a.csv", "timed.csv", "german.csv", "a.parquet")
    assert list(found.labels.features.get("", ())) == NAMES * named
    assert [check.status for check in found.findings.checks] == ["passed"]
    assert abs(found.weak.direction[0]) > 0.99


@settings(max_examples=25)
@given(st.permutations(NAMES), st.sampled_from(",;\t"))
def test_columns_are_matched_by_name(tmp_path_factory, order, separator):
    path = tmp_path_factory.getbasetemp() / "shuffled.csv"
    table()[order].rename(columns=str.title).to_csv(path, sep=separator, index=False)
    assert logged_observations(policy(feature_names=NAMES), path).observations == pytest.approx(
        ROWS
    )


def test_bad_observations_are_named(tmp_path):
    table().iloc[:, :3].to_csv(tmp_path / "few.csv", index=False)
    table().assign(speed=table()["speed"][:6]).to_csv(tmp_path / "gap.csv", index=False)
    np.save(tmp_path / "pickled.npy", np.array([{}]), allow_pickle=True)
    said = {
        "few.csv": "takes 4 features",
        "gap.csv": "speed in observation 7",
        "pickled.npy": "Cannot read",
        "no": "no file",
    }
    for name, message in said.items():
        with pytest.raises(rlxray.InputError, match=message):
            rlxray.explain_agent(policy(), observations=tmp_path / name)


def test_drift_is_named_by_its_kind():
    rows = table()
    rows["pitch"] *= 57.3
    rows["speed"] += 10
    rows.loc[80:, "torque"] = -19
    (finding,) = rlxray.explain_agent(policy(), observations=rows, trust=False).findings
    assert (finding.code, finding.severity) == ("observation-drift", "warning")
    assert finding.evidence == {
        "shifted": ["speed"],
        "rescaled": ["pitch"],
        "frozen": ["torque"],
        "glitching": [],
        "narrower": [],
    }


def test_a_memory_follows_the_rows_as_it_did_in_play():
    torch.manual_seed(0)
    agent = rlxray.wrap(
        nn.GRUCell(4, 2),
        ("q", "memory"),
        memory=torch.zeros(2),
        make_env="CartPole-v1",
        forward=lambda cell, x, memory: (h := cell(x, memory), h),
    )
    played = rlxray.rollout(agent, episodes=3, film=False)
    rows = pandas.DataFrame(played.observations, columns=NAMES).assign(episode=played.episode)
    found = rlxray.explain_agent(agent, observations=rows, trust=False)
    assert found.maps.decisions.policy == pytest.approx(played.decisions.policy, abs=1e-6)


def test_two_policies_differ_where_one_clips():
    clipped = policy(forward=lambda net, x: net(x.clamp_max(torch.tensor([9, 9, 5.0, 9]))))
    found = rlxray.compare_policies(policy(), clipped, table())
    assert (
        found.rows.tolist()
        == np.flatnonzero(0.1 * (ROWS[:, 2] - 5) > 1e-4 * np.abs(ROWS @ WEIGHTS.T).max()).tolist()
    )
    assert found.where.startswith("speed is above") and float(
        found.where.split()[-1]
    ) == pytest.approx(5, 0.03)


def test_the_command_and_its_page(cli, shared, tmp_path, open_page):
    folder = shared / "data/policies/rslrl-mjlab"
    pair = folder / "model_14900.pt", next(folder.glob("*.onnx"))
    assert "agree on all 1,000" in cli("explain", *pair).stdout
    assert "--observations FILE" in cli("explain", pair[0]).stderr
    trained = rlxray.load_agent(pair[0]).normaliser[""]
    rows = trained.mean + trained.deviation * np.random.default_rng(0).normal(size=(60, 57))
    rows[:, 4] = 0
    np.save(tmp_path / "log.npy", rows)
    said = json.loads(
        cli("explain", *pair, "--observations", "log.npy", "--json", "-o", "a.html").stdout
    )
    assert said["agreement"][0]["agree"] and said["agents"][1]["findings"][0]["evidence"][
        "frozen"
    ] == ["base_ang_vel y"]
    page = open_page(tmp_path / "a.html")
    assert "agree on all 60" in page.inner_text("#agreement")
    assert (
        "base_ang_vel y" in page.text_content("#findings-2")
        and page.locator(".tracks.features").count() == 2
    )


def test_a_runs_own_states_serve_without_its_environment(cli, tmp_path):
    class Mine(gym.Wrapper):
        pass

    model = PPO("MlpPolicy", Mine(gym.make("CartPole-v1")), n_steps=128, n_epochs=1, seed=0)
    model.learn(512, rlxray.sb3.Callback(tmp_path / "run"))
    said = json.loads(cli("explain", "run", "--json", "--no-trust").stdout)
    assert said["frames"] > 20 and "cannot be made here" in " ".join(said["notes"])


def test_a_zip_without_an_environment_says_what_would_fit(cli):
    PPO("MlpPolicy", "Acrobot-v1").save("model.zip")
    said = cli("evaluate", "model.zip").stderr
    assert (
        "a Box of shape (6,)" in said and "Discrete(3)" in said and "would fit: Acrobot-v1." in said
    )


def test_columns_are_never_fed_to_the_wrong_feature(tmp_path):
    path = tmp_path / "a.csv"
    for wrong in (
        table()[NAMES[::-1]].rename(columns={"torque": "tau"}),
        table().drop(columns="torque").assign(time=range(200)),
    ):
        wrong.to_csv(path, index=False)
        with pytest.raises(rlxray.InputError, match="lacks torque"):
            logged_observations(policy(feature_names=NAMES), path)
    with pytest.raises(rlxray.InputError, match="has 3 columns"):
        logged_observations(policy(), path)
    table().set_axis(["obs_8", "obs_9", "obs_10", "obs_11"], axis=1).sort_index(axis=1).to_csv(path)
    assert logged_observations(policy(), path).observations == pytest.approx(ROWS)


def test_spaces_units_and_a_gap_are_read(tmp_path):
    path, rows = tmp_path / "a.txt", ROWS.copy()
    rows[7, 1] = np.nan
    for options in (
        {"header": " ".join(NAMES)},
        {"header": "a,b,c,d\nrad,-,m/s,Nm", "delimiter": ",", "comments": ""},
    ):
        np.savetxt(path, rows, **options)
        logged = logged_observations(policy(), path)
        assert logged.observations == pytest.approx(np.delete(ROWS, 7, 0))
        assert len(logged.notes) == 1 and "in observation 8" in logged.notes[0]


def test_a_dropout_and_a_glitch_are_told_from_a_change_of_units():
    rows = ROWS.copy()
    rows[40:120, 0], rows[9, 1], rows[:, 2] = 0, 65535, np.degrees(rows[:, 2])
    said = rlxray.explain_agent(policy(), observations=rows, trust=False).findings[0].message
    for part in ("from observation 41 to 120", "is 65535 in observation 10", "in degrees"):
        assert part in said


def test_the_usual_slips_of_an_export_are_named():
    for change, said in (
        (lambda a: a.clamp(-1, 1), "clipped to the range -1 to 1"),
        (lambda a: a / 2, "times 0.5"),
    ):
        export = policy(forward=lambda net, x, change=change: change(net(x)))
        assert said in rlxray.compare_policies(policy(), export, ROWS).cause


@pytest.mark.parametrize(("size", "stride"), [((210, 160), 5), ((480, 640), 15)])
def test_a_large_image_gets_a_coarser_grid(size, stride):
    network = nn.Sequential(nn.Conv2d(1, 1, 16, 16), nn.Flatten(), nn.LazyLinear(2))
    network(frames := torch.rand(1, 1, *size))
    maps = rlxray.explain_agent(rlxray.wrap(network, "q"), observations=frames, trust=False).maps
    assert (maps.stride, maps.sigma) == (stride, stride)
