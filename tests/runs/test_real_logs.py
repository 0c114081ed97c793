"""Other people's logs, against the answers that come with them."""

import subprocess
import sys

import numpy as np
import pytest

import rlxray


@pytest.fixture
def log(shared):
    return lambda name: rlxray.open_run(shared / "data" / name)


@pytest.mark.parametrize(
    ("name", "episodes", "mean"),
    [
        ("sb3-zoo/ppo/Acrobot-v1_1", 11_831, -83.7776),
        ("sb3-zoo/ppo/PongNoFrameskip-v4_1", 5782, 14.9848),
        ("sb3-zoo/a2c/EnduroNoFrameskip-v4_1", 3008, 0),
        ("logs/sb3-windows/flat", 2920, 0.2066),
    ],
)
def test_monitors(log, name, episodes, mean):
    table = log(name).episodes
    assert (len(table), table["return"].to_numpy().mean()) == (
        episodes,
        pytest.approx(mean, abs=1e-4),
    )
    assert (np.diff(table["time"]) >= 0).all() and (np.diff(table["step"]) > 0).all()


def test_atari_monitors_and_evaluations_share_one_unit(log):
    run = log("sb3-zoo/ppo/PongNoFrameskip-v4_1")
    assert run.episodes["step"][-1].as_py() == pytest.approx(
        run.meaning("evaluation").steps[-1], rel=0.03
    )


def test_a_windows_run(log):
    values = log("logs/sb3-windows/flat").curve("rollout/ep_rew_mean").values
    assert (len(values), *values[[0, -1]].round(4)) == (628, 0.4986, 0.2064)
    assert len(log("logs/sb3-windows/no-episodes").episodes) == 0


def test_one_run_logged_twice_counts_once(log):
    run = log("logs/sb3-progress")
    steps, values = run.returns
    assert (len(steps), steps[-1], round(values[-1], 2), len(run.episodes)) == (
        25,
        51_200,
        -12.21,
        0,
    )
    assert (run.meaning("entropy").values == -run.curve("train/entropy_loss").values).all()


def test_a_trial_and_the_run_after_it_are_two_trainings(log):
    run = log("logs/cleanrl-restarted")
    steps, values = run.returns
    assert (len(run.episodes), steps[-1], round(values[-1], 3)) == (3123, 2_998_080, -193.466)
    assert "2 separate trainings" in run.notes[0]
    assert len(log("logs/cleanrl-restarted@1").episodes) == 8


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("rllib/cut-off", 261),
        ("rllib/multiline-cells", 145),
        ("rllib/impala", 23),
        ("tensorboard-export", 196),
        ("plain-csv", 1666),
    ],
)
def test_tables_of_averages_give_no_episodes(log, name, rows):
    run = log(f"logs/{name}")
    assert (len(run.returns.steps), len(run.episodes)) == (rows, 0)
    assert any("middle of a row" in note for note in run.notes) == (name == "rllib/cut-off")


def test_every_folder_gets_a_report_without_torch_and_is_left_as_it_was(shared, tmp_path):
    data = shared / "data"
    folders = [*data.glob("sb3-zoo/*/*/"), *data.glob("logs/*/"), data / "logs", data / "sb3-zoo"]
    script = """
import sys
from rlxray.cli.main import rlxray
sys.modules.update(dict.fromkeys(["torch", "tensorflow", "tensorboard", "stable_baselines3"]))
del sys.modules["torch"]  # SciPy looks into it, if it is listed.
for folder in sys.argv[1:]:
    assert not rlxray(["report", folder], standalone_mode=False)
assert "torch" not in sys.modules
"""

    def listing():
        return {path: path.stat().st_mtime_ns for path in data.rglob("*")}

    before = listing()
    words = [sys.executable, "-c", script, *folders]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.count("Wrote") == len(folders) > 25, done.stderr
    assert listing() == before and "Warning" not in done.stderr
