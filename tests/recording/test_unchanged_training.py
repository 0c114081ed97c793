"""Recording leaves every kind of training as it was, and records its true numbers."""

import random

import ale_py
import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from packaging.version import Version
from torch import distributed, nn

import rlxray
from rlxray.recording.blow_up_alarm import BlowUpAlarm

pytestmark = pytest.mark.filterwarnings("error::rlxray._internal.errors.RecordingWarning")
gym.register_envs(ale_py)
GENERATOR = np.random.default_rng()


class Drawing(nn.Linear):
    """Draws from every generator that it can reach, even in eval mode."""

    def __init__(self):
        super().__init__(4, 2)
        self.own, self.calls = np.random.default_rng(0), 0

    def forward(self, states):
        self.calls += 1
        noise = np.random.rand() + random.random() + self.own.random() + GENERATOR.random()
        return super().forward(states) + noise + self.calls / 1000


def batch_normed():
    return nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))


def train(folder, make, update=None, steps=150):
    """Regression on CartPole's states. Without a folder, nothing records."""
    torch.manual_seed(0), np.random.seed(0), random.seed(0)
    GENERATOR.bit_generator.state = np.random.default_rng(0).bit_generator.state
    module = make()
    env, optimiser = gym.make("CartPole-v1"), torch.optim.SGD(module.parameters(), 0.01)
    recorder = folder and rlxray.Recorder(folder, module, "q")
    env = recorder.watch(env) if recorder else env
    state = env.reset(seed=0)[0]
    for step in range(steps):
        after, _, over, *_ = env.step(step // 3 % 2)
        optimiser.zero_grad()
        loss = (module(torch.tensor(np.stack([state, after]))) - 1).square().mean()
        update(loss, optimiser, step) if update else (loss.backward(), optimiser.step())
        state = env.reset()[0] if over else after
    if recorder:
        recorder.close()
    return module


def assert_same(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_network_that_draws_numbers_and_counts_its_calls(tmp_path):
    assert_same(train(tmp_path, Drawing), train(None, Drawing))
    assert len(rlxray.open_run(tmp_path).layers)


def test_a_compiled_network_with_batch_norm_and_its_checkpoint(tmp_path):
    def compiled():
        return torch.compile(batch_normed(), backend="eager")

    trained = train(tmp_path, compiled)
    assert_same(trained, train(None, compiled))
    for make in (batch_normed, compiled):
        assert_same(rlxray.load_agent(tmp_path, agent=make).module, trained._orig_mod)


def test_data_parallel_training_sends_nothing_more_to_other_ranks(tmp_path, monkeypatch):
    sent, broadcast = [], distributed._broadcast_coalesced
    monkeypatch.setattr(
        distributed, "_broadcast_coalesced", lambda *a: sent.append(1) or broadcast(*a)
    )
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    try:
        plain = train(None, lambda: nn.parallel.DistributedDataParallel(batch_normed()))
        usual = len(sent)
        trained = train(tmp_path, lambda: nn.parallel.DistributedDataParallel(batch_normed()))
    finally:
        distributed.destroy_process_group()
    assert len(sent) == 2 * usual > 0
    assert_same(trained, plain)
    assert_same(rlxray.load_agent(tmp_path, agent=batch_normed).module, trained.module)


@pytest.mark.parametrize("unscales", [False, True])
def test_a_loss_scaler_changes_no_gradient_and_its_skips_are_no_error(tmp_path, unscales):
    def scaled(folder, overflows):
        scaler = torch.amp.GradScaler("cpu")

        def update(loss, optimiser, step):
            scaler.scale(loss * (torch.inf if step in overflows else 1)).backward()
            if unscales:
                scaler.unscale_(optimiser)
            scaler.step(optimiser), scaler.update()

        train(folder, batch_normed, update)
        return rlxray.open_run(folder)

    def gradients(run):
        return [row["rms"] for row in run.layers.to_pylist() if row["kind"] == "gradient"]

    train(tmp_path / "plain", batch_normed)
    expected = gradients(rlxray.open_run(tmp_path / "plain"))
    assert gradients(scaled(tmp_path / "scaled", ())) == pytest.approx(expected, rel=1e-4)
    skipping = scaled(tmp_path / "skipping", range(0, 40, 2))
    assert 0 < max(gradients(skipping)) < 100
    assert "non-finite" not in [finding.code for finding in rlxray.diagnose(skipping)]


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("lives", [{}, {"episodic_life": True}, {"life_loss_info": True}])
def test_atari_vector_env_records_its_episodes_in_every_mode(tmp_path, mode, lives):
    envs = gym.make_vec("ALE/Breakout-v5", 2, autoreset_mode=mode, reward_clipping=False, **lives)
    rng, paid = np.random.default_rng(0), 0
    with rlxray.Recorder(tmp_path) as recorder:
        envs = recorder.watch(envs)
        envs.reset(seed=0)
        for _ in range(900):
            paid += envs.step(rng.integers(4, size=2))[1].sum()
    returns = rlxray.open_run(tmp_path).episodes["return"].to_numpy()
    # The two games in progress hold the rest.
    assert len(returns) >= 6 and paid - 8 <= returns.sum() <= paid
    assert "episodic_life" in lives or len(returns) < 16


@pytest.mark.skipif(
    Version(gym.__version__) < Version("1.2.2"), reason="Its own DictInfoToList fails on episodes."
)
def test_infos_as_a_list_give_the_same_episodes(tmp_path):
    for name, outer in {
        "dict": lambda envs: envs,
        "list": gym.wrappers.vector.DictInfoToList,
    }.items():
        envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec("CartPole-v1", 2, "sync"))
        envs = gym.wrappers.vector.TransformReward(envs, lambda reward: reward / 2)
        with rlxray.Recorder(tmp_path / name) as recorder:
            envs = recorder.watch(outer(envs))
            envs.reset(seed=0)
            for _ in range(60):
                envs.step(np.zeros(2, int))
    one, other = (run.episodes.drop_columns("time") for run in rlxray.open_runs(tmp_path))
    assert one == other and len(one) > 6 and one["return"].to_pylist() == one["length"].to_pylist()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_alarm_watches_the_weights_themselves(layout, dtype):
    layer = nn.Conv2d(3, 4, 3, dtype=dtype).to(memory_format=layout)
    alarm = BlowUpAlarm([layer.weight])
    assert not alarm.rings()
    layer.weight.detach().mul_(torch.nan)
    assert alarm.rings()
