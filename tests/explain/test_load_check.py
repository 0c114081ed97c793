"""The replay check passes only what the episodes show."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from toys import Noise

import rlxray
from rlxray._internal.progress import silent
from rlxray.agents.labels import Labels
from rlxray.explain.load_check import _judged, check_replay
from rlxray.rollouts.evaluation import Evaluation
from rlxray.runs.logged_scores import LoggedScore, TrainingScores


def played(mean, spread, count=5):
    returns = mean + spread * np.linspace(-1.4, 1.4, count)
    return Evaluation(returns, np.full(count, 100), np.zeros(count, bool), Labels("agent"))


def log(mean, deviation, span):
    return TrainingScores((LoggedScore("monitor.csv", mean, deviation, 50, 100),), span)


@pytest.mark.parametrize(
    ("scores", "chance", "logged", "status"),
    [
        (played(1400, 100), played(15, 5), log(1431, 300, 1500), "passed"),
        (played(2000, 100), played(15, 5), log(1431, 300, 1500), "passed"),
        (played(383, 50), played(15, 5), log(1431, 300, 1500), "fired"),
        (played(383, 50), played(15, 5), log(1431, 1200, 6000), "fired"),
        (played(383, 900), played(15, 5), log(1431, 1200, 1500), "skipped"),
        (played(-500, 0), played(-499, 2), log(-498, 5, 3), "fired"),
        (played(20, 8), played(22, 10), log(25, 12, 10), "fired"),
        (played(20, 8), played(22, 10), None, "fired"),
        (played(32, 8), played(22, 10), None, "skipped"),
        (played(480, 30), played(22, 10), None, "passed"),
    ],
)
def test_verdicts(scores, chance, logged, status):
    assert _judged(scores, chance, logged).status == status


def test_an_untrained_agent_is_said_to_be_no_better_than_random(tmp_path, cli):
    envs = make_vec_env("Acrobot-v1", seed=0, monitor_dir=tmp_path)
    model = PPO("MlpPolicy", envs, n_steps=3072, n_epochs=1, learning_rate=0, seed=0).learn(3000)
    model.policy.action_net.bias.data[1] = 5  # It never pushes.
    model.save(tmp_path / "model")
    for command in (["evaluate"], ["explain", "--frames", 5, "--no-trust"]):
        said = cli(*command, "model.zip").stdout
        assert "warning: replay-mismatch" in said and "no better than random" in said


@pytest.mark.parametrize(("pays_from", "steps"), [(0, "1,000"), (1000, "4,000")])
def test_long_episodes_are_played_only_as_far_as_it_takes(pays_from, steps):
    class Late(Noise):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, action * (self.steps > pays_from), *rest

    spaces = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    agent = rlxray.wrap(lambda x: np.c_[-x, x], "q", make_env=lambda: Late(*spaces, 10**6))
    (outcome,) = check_replay(agent, 1, 0, silent).checks
    assert outcome.status == "passed" and f"cut at {steps} steps" in outcome.text
