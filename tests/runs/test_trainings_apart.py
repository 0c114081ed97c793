"""A resumed training is one run, and separate trainings in one folder are separate runs."""

import json
import shutil
from contextlib import ExitStack
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

import rlxray
from rlxray.report.live import LiveFolder, ViewOptions
from rlxray.report.live_jobs import Jobs

RETURN = "rollout/ep_rew_mean"


def play(env, steps):
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(0)[2:4]):
            env.reset()


def record(folder, steps, module=None, env="CartPole-v1", **options):
    module = module or nn.Linear(4, 2)
    with rlxray.Recorder(folder, module, "q", **options) as recorder:
        play(recorder.watch(gym.make(env, max_episode_steps=8)), steps)
    return module


def write_events(folder, steps, value, began, tag=RETURN, seconds=100):
    with patch("time.time", return_value=1.7e9 + began):  # The file's first record has the time.
        board = SummaryWriter(folder, filename_suffix=f".{began}.{value}")
    with board:
        for step, time in zip(steps, np.linspace(0, seconds, len(steps)), strict=True):
            board.add_scalar(tag, value, step, walltime=1.7e9 + began + time)


def write_monitor(file, returns, began, length=10, env="CartPole-v1"):
    rows = [f"{score},{length},{k + 1}" for k, score in enumerate(returns)]
    head = json.dumps({"t_start": 1.7e9 + began, "env_id": env})
    file.write_text("\n".join([f"#{head}", "r,l,t", *rows, ""]))


def levels(path):
    return [set(run.returns.values.tolist()) for run in rlxray.open_runs(path)]


@pytest.mark.parametrize(
    ("second_steps", "default", "why"), [(64, 1, "the longest"), (400, 2, "the newest")]
)
def test_a_fresh_model_in_a_used_folder(tmp_path, cli, second_steps, default, why):
    modules = [record("run", 1600), record("run", second_steps)]
    runs = rlxray.open_runs("run")
    assert [(run.name, run.last_step) for run in runs] == [("run@1", 1600), ("run@2", second_steps)]
    chosen, agent = rlxray.open_run("run"), rlxray.load_agent("run", agent=nn.Linear(4, 2))
    assert chosen.name == f"run@{default}"
    assert torch.equal(agent.module.weight, modules[default - 1].weight)
    for note in (chosen.notes[0], agent.notes[0]):
        assert why in note and f"run@{3 - default}" in note
    for number, module in enumerate(modules, 1):
        named = rlxray.load_agent(f"run@{number}", agent=nn.Linear(4, 2))
        assert torch.equal(named.module.weight, module.weight)
    for command in ("check", "report"):
        assert len(json.loads(cli(command, "run", "--json").stdout)["runs"]) == 2
    assert "no training 3" in cli("check", "run@3").stderr


def test_a_resumed_training_is_one_run(tmp_path):
    module = record(tmp_path, 400)
    record(tmp_path, 400, module, first_step=400)
    [run] = rlxray.open_runs(tmp_path)
    assert (run.last_step, len(run.current.episodes)) == (800, 100)


def test_another_environment_is_another_training_even_from_a_later_step(tmp_path):
    record(tmp_path, 400)
    record(tmp_path, 400, nn.Linear(6, 3), "Acrobot-v1", first_step=400)
    assert levels(tmp_path) == [{8}, {-8}]


def test_two_recorders_at_once_and_their_resumes(tmp_path):
    modules = [nn.Linear(4, 2), nn.Linear(4, 2)]
    for first_step in (0, 200):
        with ExitStack() as both:
            for length, module in zip((4, 5), modules, strict=True):
                recorder = rlxray.Recorder(tmp_path, module, "q", first_step=first_step)
                env = gym.make("CartPole-v1", max_episode_steps=length)
                play(both.enter_context(recorder).watch(env), 200)
    assert levels(tmp_path) == [{4}, {5}]
    assert [run.last_step for run in rlxray.open_runs(tmp_path)] == [400, 400]


def test_a_click_plays_the_checkpoint_of_its_own_training(tmp_path, monkeypatch):
    record(tmp_path / "run", 400), record(tmp_path / "run", 400)
    played = []
    monkeypatch.setattr(Jobs, "film", lambda *given: played.append(given[-1]))
    live = LiveFolder(tmp_path, ViewOptions())
    live.news("", "")
    for name in ("run@2", "run@1"):
        live.explain("tab", name, 400)
    assert [path.name[:3] for path in played] == ["002", "001"]


@pytest.mark.parametrize(
    ("second", "began", "expected"),
    [
        (range(100, 1100, 100), 1, [{1}, {2}]),
        (range(100, 1100, 100), 500, [{1}, {2}]),
        (range(1100, 2100, 100), 50, [{1}, {2}]),
        (range(1100, 2100, 100), 500, [{1, 2}]),
        (range(700, 2100, 100), 500, [{1, 2}]),
    ],
    ids=["at once", "afresh", "further on, at once", "resumed", "resumed from earlier"],
)
def test_two_event_files(tmp_path, second, began, expected):
    write_events(tmp_path, range(100, 1100, 100), 1, 0)
    write_events(tmp_path, second, 2, began)
    assert levels(tmp_path) == expected


def test_stale_monitors_give_no_collapse(tmp_path):
    for worker in range(4):
        write_monitor(tmp_path / f"{worker}.monitor.csv", np.linspace(20, 500, 200), 0)
    write_monitor(tmp_path / "0.monitor.csv", np.linspace(20, 30, 200), 9000)
    old, new = rlxray.open_runs(tmp_path)
    assert (len(old.episodes), len(new.episodes)) == (600, 200)
    assert "performance-collapse" not in [f.code for r in (old, new) for f in rlxray.diagnose(r)]


def test_an_evaluations_monitor_is_not_averaged_with_the_trainings(tmp_path):
    write_monitor(tmp_path / "train.monitor.csv", [5] * 50, 0)
    write_monitor(tmp_path / "eval.monitor.csv", [99] * 5, 0.5)
    [run] = rlxray.open_runs(tmp_path)
    assert set(run.returns.values) == {5} and set(run.meaning("evaluation").values) == {99}


def test_a_longer_baseline_is_a_run_of_its_own(tmp_path):
    for name, rows, value in (("progress", 5, 1), ("baseline", 50, 2)):
        lines = [f"{100 * (row + 1)},{value}\n" for row in range(rows)]
        (tmp_path / f"{name}.csv").write_text(f"time/total_timesteps,{RETURN}\n{''.join(lines)}")
    assert set(rlxray.open_run(tmp_path).returns.values) == {1}
    assert levels(tmp_path) == [{1}, {2}] and rlxray.open_runs(tmp_path)[1].name == "baseline"


def test_train_and_eval_folders_are_one_run_with_both_curves(tmp_path):
    write_events(tmp_path / "train", range(100, 1100, 100), 1, 0, "return")
    write_events(tmp_path / "eval", range(100, 1100, 50), 2, 1, "return")
    [run] = rlxray.open_runs(tmp_path)
    assert set(run.returns.values) == {1} and set(run.meaning("evaluation").values) == {2}


def test_a_run_in_another_runs_subfolder_is_its_own(tmp_path):
    write_events(tmp_path, range(100, 1100, 100), 1, 0)
    write_events(tmp_path / "finetune", range(100, 1100, 100), 2, 500)
    assert levels(tmp_path) == [{1}, {2}]
    assert "finetune" in rlxray.open_run(tmp_path).notes[-1]
    record(tmp_path / "ours", 16), record(tmp_path / "ours" / "inner", 16)
    assert [run.name for run in rlxray.open_runs(tmp_path / "ours")] == ["ours", "inner"]


def test_the_folders_of_add_scalars_are_one_run(tmp_path):
    with SummaryWriter(tmp_path) as board:
        for step in range(5):
            board.add_scalar("reward", step, step)
            board.add_scalars("train/loss", {"actor": 1, "critic": 2}, step)
    [run] = rlxray.open_runs(tmp_path)
    found = {tag: run.curve(tag).values[-1] for tag in run.tags}
    assert found == {"reward": 4, "train/loss/actor": 1, "train/loss/critic": 2}


def test_a_folder_whose_name_ends_in_an_at_and_a_number_is_itself(tmp_path):
    record(tmp_path / "run", 16)
    shutil.copytree(tmp_path / "run", tmp_path / "run@2")
    assert rlxray.open_run(tmp_path / "run@2").last_step == 16


@pytest.mark.parametrize("counts_anew", [True, False])
def test_fine_tunings_of_one_model_are_separate(tmp_path, counts_anew):
    from stable_baselines3 import PPO

    PPO("MlpPolicy", "CartPole-v1", n_steps=64, seed=0).learn(128).save(tmp_path / "base")
    for rate in (1e-4, 1e-3, 1e-2):
        model = PPO.load(tmp_path / "base", gym.make("CartPole-v1"), learning_rate=rate)
        model.learn(128, rlxray.sb3.Callback(tmp_path / "run"), reset_num_timesteps=counts_anew)
    runs = rlxray.open_runs(tmp_path / "run")
    assert [run.settings["learning_rate"] for run in runs] == [1e-4, 1e-3, 1e-2]
    assert [list(run.starts.values()) for run in runs] == [[0 if counts_anew else 128]] * 3


def test_short_trainings_in_one_table_keep_their_steps(tmp_path):
    rows = [f"{128 * (k % 3 + 1)},{10 * k},{k}" for k in range(12)]
    head = "time/total_timesteps,train/n_updates,rollout/ep_rew_mean"
    (tmp_path / "progress.csv").write_text("\n".join([head, *rows, ""]))
    runs = rlxray.open_runs(tmp_path)
    assert [run.returns.steps.tolist() for run in runs] == [[128, 256, 384]] * 4


def test_a_monitor_that_is_cut_in_its_last_time_was_not_resumed(tmp_path):
    write_monitor(file := tmp_path / "monitor.csv", range(30), 0)
    file.write_bytes(file.read_bytes()[:-2])
    assert not any("resumed" in note for note in rlxray.open_run(tmp_path).notes)
