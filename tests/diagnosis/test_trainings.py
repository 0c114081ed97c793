"""The checks on real trainings: a quick part of the fault suite, and other people's logs."""

import pytest
from cases import Case
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from train import train

import rlxray

# Faults that show early, so that a share of each training is enough.
QUICK = [
    ("ppo-cartpole", "healthy", 0.5),
    ("a2c-cartpole", "healthy", 0.3),
    ("dqn-cartpole", "healthy", 0.15),
    ("ppo-cartpole", "nan-reward", 0.5),
    ("ppo-cartpole", "flipped-reward", 0.4),
    ("a2c-cartpole", "tiny-rate", 0.1),
    ("ppo-cartpole", "reinitialised", 0.7),
    ("a2c-cartpole", "action-bias", 0.1),
    ("ppo-pendulum", "wild-updates", 0.25),
    ("ppo-cartpole", "no-value-loss", 0.4),
    ("a2c-cartpole", "offset-features", 0.1),
    ("dqn-cartpole", "discount-1.05", 0.2),
    ("a2c-cartpole", "detached", 0.1),
    ("a2c-cartpole", "adam-unclipped", 0.1),
    ("ppo-walker", "fast-sgd", 0.1),
    ("a2c-cartpole", "frozen-actor", 0.1),
    ("dqn-cartpole", "dead-relus", 0.05),
    ("ppo-cartpole", "flattened-features", 0.7),
    ("dqn-mountaincar", "no-epsilon", 0.1),
    ("a2c-inverted", "wide-noise", 0.1),
    ("ppo-pendulum", "timeout-ends", 0.1),
    ("ppo-drone", "step-penalty", 0.4),
    ("ppo-drone", "costly-energy", 0.3),
    ("ppo-drone", "wide-actions", 0.1),
    ("ppo-drone", "tiny-inputs", 0.3),
    ("dqn-cartpole", "endless-warm-up", 0.1),
]


def warnings(run):
    found = rlxray.diagnose(run)
    return [each.code for each in found if each.severity != "info" and each.code != "crash"]


pytestmark = pytest.mark.usefixtures("threads_come_back")


@pytest.mark.parametrize(("task", "plant", "share"), QUICK)
def test_a_planted_fault_comes_first_and_a_healthy_run_is_quiet(tmp_path, task, plant, share):
    run = rlxray.open_run(train(tmp_path, Case("quick", task, plant, seed=0), share))
    expected = Case("quick", task, plant, seed=0).code
    assert warnings(run)[:1] == ([expected] if expected else [])


def test_a_young_flat_run_is_not_a_broken_one(tmp_path):
    envs = make_vec_env("Pendulum-v1", 8, seed=0)
    model = PPO("MlpPolicy", envs, n_steps=256, batch_size=256, seed=0)
    model.learn(25_000, rlxray.sb3.Callback(tmp_path))
    findings = rlxray.diagnose(rlxray.open_run(tmp_path))
    assert [(finding.code, finding.severity) for finding in findings] == [("no-learning", "info")]


def test_the_zoo(zoo):
    found = {
        f"{path.parent.name}/{path.name}": warnings(rlxray.open_run(path))
        for path in zoo.glob("*/*/")
    }
    assert len(found) == 19
    assert {name: codes for name, codes in found.items() if codes} == {
        "a2c/Ant-v3_1": ["performance-collapse"],
        "a2c/EnduroNoFrameskip-v4_1": ["no-learning"],
    }


def test_a_mean_over_few_first_episodes_is_no_collapse(shared):
    findings = rlxray.diagnose(rlxray.open_run(shared / "data/logs/sb3-windows/flat"))
    assert {"no-learning"} == {finding.code for finding in findings} & {
        "no-learning",
        "performance-collapse",
    }
