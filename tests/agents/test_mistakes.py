import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from torch import nn
from toys import balancer

import rlxray
from rlxray.cli.main import main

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


class Faint(nn.Linear):
    """Dropout that stays on in eval mode, on one unit of many."""

    def forward(self, states):
        return super().forward(states) + 1e-3 * nn.functional.dropout(states[:, :1], 0.1)


@pytest.mark.parametrize("analysis", ["saliency_maps", "unstable_directions", "attack"])
def test_dropout_that_is_left_on_is_always_refused(analysis):
    for seed in range(20):
        torch.manual_seed(seed)
        with pytest.raises(rlxray.InputError, match="changes between calls"):
            getattr(rlxray, analysis)(rlxray.wrap(Faint(4, 2), "logits"), STATES)


@pytest.mark.parametrize("parallel", [1, 8])
def test_probabilities_are_never_sampled_as_logits(parallel):
    module = nn.Sequential(nn.Linear(4, 2), nn.Softmax(1))
    agent = rlxray.wrap(module, "logits", make_env="CartPole-v1", play="sample")
    with pytest.raises(rlxray.InputError, match="sums to 1"):
        rlxray.evaluate(agent, parallel=parallel)


def test_running_out_of_memory_is_not_called_a_wrong_shape():
    agent = rlxray.wrap(nn.Linear(4, 2), "q", forward=lambda *_: torch.empty(1 << 50))
    with pytest.raises(MemoryError, match="Ran out of memory") as raised:
        rlxray.saliency_maps(agent, STATES)
    assert "shape" not in str(raised.value)


def test_a_file_of_another_kind_is_named_for_what_it_is(tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "whole")
    whole = (tmp_path / "whole.zip").read_bytes()
    files = {
        "policy.onnx": (b"\x08\x08\x12\x07pytorch\x1a\x032.0", "cut off"),
        "model.zip": (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        **{
            f"{tenths}.zip": (whole[: len(whole) * tenths // 10], "cut off") for tenths in (1, 5, 9)
        },
    }
    for name, (content, message) in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(rlxray.InputError, match=message):
            rlxray.load_agent(tmp_path / name)


def test_a_bug_of_ours_is_neither_a_finding_nor_bad_input(monkeypatch, capsys):
    monkeypatch.setattr("rlxray.open_runs", lambda *_, **__: {}["oops"], raising=False)
    monkeypatch.setattr("sys.argv", ["rlxray", "check", "run"])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 3 and "probably a bug" in capsys.readouterr().err
