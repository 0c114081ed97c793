import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import rlxray
from rlxray._internal.progress import silent
from rlxray.explain.load_check import check_replay

# Twenty greedy episodes on seeds 0 to 19, from the data's own notes.
SCORES = {
    "ppo/CartPole-v1_1": 500,
    "a2c/CartPole-v1_1": 500,
    "qrdqn/CartPole-v1_1": 500,
    "ars/CartPole-v1_1": 500,
    "ppo/Acrobot-v1_1": -71,
    "ppo/LunarLander-v2_1": 246,
    "ppo/Hopper-v3_1": 2438,
    "ppo/Pendulum-v1_1": -167,
    "a2c/Pendulum-v1_1": -142,
    "sac/Pendulum-v1_1": -143,
    "ddpg/Pendulum-v1_1": -135,
    "sac/MountainCarContinuous-v0_1": 95,
    "dqn/MountainCar-v0_1": -99,
    "trpo/MountainCar-v0_1": -106,
}


def zip_of(zoo, run):
    return zoo / run / f"{run.split('/')[1].removesuffix('_1')}.zip"


@pytest.mark.parametrize(("run", "score"), SCORES.items())
def test_reaches_its_score_from_the_path_alone(cli, zoo, run, score):
    result = json.loads(cli("evaluate", zip_of(zoo, run), "--episodes", 20, "--json").stdout)
    assert result["mean"] == pytest.approx(score, abs=max(1, result["standard_error"]))
    assert result["play"] == "greedy"
    assert "gym" not in sys.modules


@pytest.mark.parametrize("run", SCORES)
def test_is_explained_without_a_finding(cli, zoo, run):
    result = json.loads(
        cli("explain", zip_of(zoo, run), "--frames", 4, "--json", "-o", "a.html").stdout
    )
    assert result["findings"] == []
    assert "logged_mean" in result["checks"][0]["evidence"]
    assert len(result["feature_names"][""]) == len(result["saliency"]["actor"][0])


@pytest.mark.parametrize("run", ["a2c/Pendulum-v1_1", "ppo/Hopper-v3_1", "trpo/MountainCar-v0_1"])
def test_a_lost_normaliser_is_a_mismatch(zoo, copy_of, run):
    folder = copy_of(zoo / run)
    next(folder.glob("*/vecnormalize.pkl")).unlink()
    agent = rlxray.load_agent(folder)
    assert "no vecnormalize.pkl was found" in agent.notes[0]
    [finding] = check_replay(agent, 5, 0, silent)
    assert (finding.code, finding.severity) == ("replay-mismatch", "warning")
    assert "training log" in finding.message


def test_an_agent_that_matches_its_log_but_never_learned_is_said_to_be_no_better_than_random(zoo):
    [finding] = check_replay(rlxray.load_agent(zoo / "a2c/Ant-v3_1"), 5, 0, silent)
    assert "no better than random play" in finding.message


def test_without_a_log_random_play_decides(cli, zoo, tmp_path):
    shutil.copyfile(zip_of(zoo, "a2c/Pendulum-v1_1"), tmp_path / "model.zip")
    assert "no environment" in cli("evaluate", "model").stderr
    words = ("explain", "model.zip", "--env", "Pendulum-v1", "--frames", 2, "--json")
    [finding] = json.loads(cli(*words).stdout)["findings"]
    assert "random play" in finding["message"]
    normaliser = zoo / "a2c/Pendulum-v1_1/Pendulum-v1/vecnormalize.pkl"
    assert json.loads(cli(*words, "--normalizer", normaliser).stdout)["findings"] == []


@pytest.mark.parametrize(
    ("name", "fires"), [("pong_gru_wrong_input", True), ("breakout_gru", False)]
)
def test_the_replay_check_on_public_agents(public, name, fires):
    agent = rlxray.load_agent(f"{public}:{name}")
    assert bool(check_replay(agent, 2, 0, silent)) == fires


def test_the_right_normaliser_is_picked_among_several(zoo, tmp_path):
    run = zoo / "a2c/Pendulum-v1_1"
    for steps in (100, 200):
        shutil.copyfile(run / "Pendulum-v1.zip", tmp_path / f"rl_model_{steps}_steps.zip")
        shutil.copyfile(
            run / "Pendulum-v1/vecnormalize.pkl",
            tmp_path / f"rl_model_vecnormalize_{steps}_steps.pkl",
        )
    assert (
        "vecnormalize_200_steps" in rlxray.load_agent(tmp_path / "rl_model_200_steps.zip").notes[0]
    )
    shutil.copyfile(run / "Pendulum-v1.zip", tmp_path / "other.zip")
    assert "vecnormalize_200_steps" in rlxray.load_agent(tmp_path / "other.zip").notes[0]
    for file in tmp_path.glob("rl_model*"):
        file.unlink()
    for name in ("norm_a.pkl", "norm_b.pkl"):
        shutil.copyfile(run / "Pendulum-v1/vecnormalize.pkl", tmp_path / name)
    with pytest.raises(rlxray.InputError, match="unclear which normaliser"):
        rlxray.load_agent(tmp_path / "other.zip")


def test_a_retired_environment_is_replaced_and_named(zoo):
    agent = rlxray.load_agent(zoo / "a2c/Ant-v3_1")
    assert agent.make_env().observation_space.shape == (111,)
    assert "Ant-v4, use_contact_forces=True" in agent.notes[-1]


def test_fetch_reach_loads_and_answers(zoo):
    agent = rlxray.load_agent(zoo / "tqc/FetchReach-v1_1")
    batch = {key: np.zeros((2, *space.shape)) for key, space in agent.spaces[0].items()}
    assert agent(batch).actor.shape == (2, 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["ppo/PongNoFrameskip-v4_1"], "holds no agent"),
        (["ppo/CartPole-v1_1", "--env", "Acrobot-v1"], "Box(4,)"),
    ],
)
def test_bad_input(cli, zoo, words, message):
    result = cli("evaluate", zoo / words[0], *words[1:])
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_hub_repository_opens_from_a_local_cache(zoo, tmp_path, monkeypatch):
    run, commit = zoo / "a2c/Pendulum-v1_1", "a" * 40
    repository = tmp_path / "models--someone--a2c-Pendulum-v1"
    snapshot = repository / "snapshots" / commit
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    names = {
        "Pendulum-v1.zip": "a2c-Pendulum-v1.zip",
        "Pendulum-v1/vecnormalize.pkl": "vec_normalize.pkl",
    }
    for source, name in (
        names | {f"Pendulum-v1/{n}": n for n in ("args.yml", "config.yml")}
    ).items():
        (snapshot / name).symlink_to(run / source)
    with zipfile.ZipFile(snapshot / "train_eval_metrics.zip", "w") as logs:
        logs.write(run / "evaluations.npz", "evaluations.npz")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def explain(address):
        words = [sys.executable, "-m", "rlxray", "explain", address, "--frames", "2", "--json"]
        return subprocess.run(words, capture_output=True, text=True)

    [check] = json.loads(explain("hf://someone/a2c-Pendulum-v1").stdout)["checks"]
    assert (check["status"], check["evidence"]["log"]) == ("passed", "evaluations.npz")
    missing = explain("hf://someone/nothing")
    assert (missing.returncode, "Could not fetch someone/nothing" in missing.stderr) == (2, True)
