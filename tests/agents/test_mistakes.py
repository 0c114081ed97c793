import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from torch import nn
from toys import balancer

import rlxray

STATES = np.random.default_rng(0).normal(size=(3, 4))


def ending_in(layer, outputs):
    return rlxray.wrap(nn.Sequential(nn.Linear(4, 3), layer), outputs)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: rlxray.evaluate("model.zip"), "rlxray.load_agent"),
        (lambda: rlxray.rollout(nn.Linear(4, 2)), "rlxray.wrap"),
        (lambda: rlxray.write_report(STATES, "a.html"), "file to write first"),
        (lambda: rlxray.rollout(balancer(feature_names=["a", "b"])), "2 feature names"),
        (lambda: rlxray.saliency_maps(balancer(), STATES[:1]), "two or more"),
        (lambda: rlxray.saliency_maps(ending_in(nn.Softmax(1), "logits"), STATES), "sums to 1"),
        (
            lambda: rlxray.saliency_maps(ending_in(nn.Softplus(), "probabilities"), STATES),
            "not sum",
        ),
    ],
)
def test_a_slip_gets_a_message(mistake, message):
    with pytest.raises(rlxray.InputError, match=message):
        mistake()


def test_other_action_bounds_are_refused(tmp_path):
    PPO("MlpPolicy", gym.wrappers.RescaleAction(gym.make("Pendulum-v1"), -1, 1)).save(
        tmp_path / "a"
    )
    with pytest.raises(rlxray.InputError, match="RescaleAction"):
        rlxray.evaluate(rlxray.load_agent(tmp_path / "a", "Pendulum-v1"))


def test_evaluate_warns_of_a_score_far_below_the_log(cli, zoo):
    result = cli("evaluate", zoo / "trpo/MountainCar-v0_1", "--normalizer", "none")
    assert "warning: replay-mismatch" in result.stdout
