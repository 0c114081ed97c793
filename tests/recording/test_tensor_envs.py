"""Recording environments whose copies are rows of tensors, and the trainers that use them."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import record_rsl_rl
import record_skrl
import torch
from robots import answers, close, rsl_runner, skrl_runner
from tensor_task import ForRslRl, Reach
from torch import nn
from toys import Reads

import rlxray
from rlxray.recording import tensor_episodes

pytestmark = [
    pytest.mark.usefixtures("threads_come_back"),
    pytest.mark.filterwarnings("error::rlxray.RecordingWarning"),
]


def play(env, steps):
    """The (return, length, timed out) of each episode, by a plain loop."""
    generator, found = torch.Generator().manual_seed(1), []
    sums = [[0.0, 0] for _ in range(env.num_envs)]
    env.get_observations() if isinstance(env, ForRslRl) else env.reset()
    for _ in range(steps):
        _, rewards, *flags, extras = env.step(torch.randn(env.num_envs, 2, generator=generator))
        cut = extras.get("time_outs", flags[-1]).tolist()
        for k, (reward, done) in enumerate(zip(rewards.tolist(), sum(flags).tolist(), strict=True)):
            sums[k] = [sums[k][0] + reward, sums[k][1] + 1]
            if done:
                found.append((*sums[k], cut[k]))
                sums[k] = [0.0, 0]
    return found


@pytest.mark.parametrize("kind", [Reach, ForRslRl])
def test_episodes_terms_and_time_outs(tmp_path, kind):
    with rlxray.Recorder(tmp_path, nn.Linear(6, 2), "mean") as recorder:
        env = recorder.watch(kind(12))
        expected = play(env, 200)
    run = rlxray.open_run(tmp_path)
    assert isinstance(env, kind) and run.last_step == 2400
    rows = run.episodes.select(["return", "length", "truncated"]).to_pandas().to_numpy(float)
    assert rows == pytest.approx(np.array(expected), abs=1e-4)
    assert list(run.reward_terms) == ["near_goal", "effort"]
    assert list(run.endings) == ["out_of_bounds", "time_out"]
    # 0.01·E[a₁² + a₂²] a step, over the longest episode's 40 steps.
    assert run.reward_terms["effort"].values.mean() == pytest.approx(
        -0.02 * rows[:, 1].mean() / 40, 0.25
    )
    assert len(run.states["features"][0]) == 6 and len(run.probes) == 1


def test_terms_for_each_copy_and_a_nan_are_found(tmp_path):
    class Spoilt(Reach):
        count = 0

        def step(self, actions):
            observations, _, *flags, _ = super().step(actions)
            self.count += 1
            observations["critic"][3, 7] = torch.nan if self.count == 50 else 0
            extras = {"x": actions[:, 0], "y": actions[:, 1].abs(), "is_success": flags[1]}
            return observations, 2 * extras["x"] - extras["y"], *flags, extras

    with rlxray.Recorder(tmp_path) as recorder:
        play(recorder.watch(Spoilt(10)), 150)
    run = rlxray.open_run(tmp_path)
    assert sum(c.values for c in run.reward_terms.values()) == pytest.approx(
        run.returns.values, abs=1e-3
    )
    assert list(run.reward_terms) == ["x", "y"] and run.episodes["success"].null_count == 0
    assert "observation critic, at step 500" in rlxray.diagnose(run)[0].message


def test_a_step_reads_nothing_back(tmp_path, monkeypatch):
    monkeypatch.setattr(tensor_episodes, "READ_SECONDS", 1e9)
    with rlxray.Recorder(tmp_path) as recorder:
        env = recorder.watch(ForRslRl(512))
        env.get_observations()
        with Reads() as reads, torch.inference_mode():
            for _ in range(100):
                env.step(torch.ones(512, 2))
        env.step(torch.ones(512, 2))
    assert reads.count == 0 and len(rlxray.open_run(tmp_path).episodes) > 512


def test_the_rows_grow_with_the_logarithm_of_the_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(tensor_episodes, "PER_E_FOLD", 200)
    monkeypatch.setattr(tensor_episodes, "MOST_WAITING_STEPS", 20)
    with rlxray.Recorder(tmp_path) as recorder:
        every = np.array(play(recorder.watch(Reach(400)), 400))
    run = rlxray.open_run(tmp_path)
    assert len(run.episodes) <= 200 * np.log(400) + 20 < len(every) / 4
    late = run.returns.values[run.returns.steps > 400 * 80]
    assert late.mean() == pytest.approx(
        every[len(every) // 5 :, 0].mean(), abs=3 * late.std() / len(late) ** 0.5
    )
    assert any("even sample" in remark for remark in run.remarks)


def test_rsl_rl_trains_the_same_weights(tmp_path):
    def train(record, **actor):
        runner, _ = rsl_runner(
            log_dir=str(tmp_path / "logs") if not (record or actor) else None, **actor
        )
        if record:
            recorder = rlxray.Recorder(record)
            recorder.watch(runner)
        runner.learn(12, init_at_random_ep_len=True)
        if record:
            recorder.close()
        return runner.alg

    for name, actor in {
        "mlp": {},
        "rnn": {"class_name": "RNNModel", "rnn_type": "gru", "rnn_hidden_dim": 8},
    }.items():
        plain, recorded = train(None, **actor), train(tmp_path / name, **actor)
        for role in ("actor_state_dict", "critic_state_dict"):
            assert all(
                map(torch.equal, plain.save()[role].values(), recorded.save()[role].values())
            )
        run = rlxray.open_run(tmp_path / name)
        assert {"value_loss", "std", "value"} <= run.meanings.keys() and len(run.probes) > 3
        assert run.curve("length").values.max() == 40 and "update" not in vars(recorded)
        assert all(chart.lines for chart in rlxray.analyse(run).actions[:3])
        recorded.actor.reset()
        for rows, ours in answers(rlxray.load_agent(tmp_path / name)):
            assert close(ours.actor, recorded.actor({"policy": rows}))
    assert rlxray.open_run(tmp_path / "logs").meanings["return"] == "Training/mean_reward"


def test_skrl_trains_the_same_weights(tmp_path):
    plain = skrl_runner(steps=120)[0]
    plain.run("train")
    with rlxray.Recorder(tmp_path) as recorder:
        (recorded := recorder.watch(skrl_runner(steps=120)[0])).run("train")
    for role in ("policy", "value"):
        assert all(
            map(torch.equal, *(each.agent.models[role].parameters() for each in (plain, recorded)))
        )
    run = rlxray.open_run(tmp_path)
    assert {"value_loss", "std", "value"} <= run.meanings.keys() and len(run.reward_terms) == 2


@pytest.mark.parametrize(("example", "length"), [(record_rsl_rl, 2), (record_skrl, 48)])
def test_the_examples_add_few_lines_and_their_runs_are_explained(example, length, cli):
    assert Path(example.__file__).read_text().count("# rlxray") <= 5
    example.train("run", length)
    assert "on logged observations" in cli("explain", "run", "--no-trust").stdout


def test_a_large_network_on_large_images_costs_a_share_of_the_time(tmp_path):
    class Camera(gym.Env):
        observation_space = gym.spaces.Box(0, 255, (3, 480, 640), np.uint8)
        action_space = gym.spaces.Discrete(2)

        def step(self, action):
            return np.zeros((3, 480, 640), np.uint8), 0.0, False, False, {}

    class Slow(nn.Linear):
        rows = 0

        def forward(self, frames):
            Slow.rows += len(frames)
            began = time.thread_time()
            while time.thread_time() < began + 0.1:
                pass
            return super().forward(frames[:, 0, 0, :4])

    optimiser = torch.optim.SGD((network := Slow(4, 2)).parameters(), 0.1)
    with rlxray.Recorder(tmp_path, network, "q") as recorder:
        env = recorder.watch(Camera())
        for _ in range(400):
            env.step(0)
            network.bias.sum().backward()
            optimiser.step()
    run = rlxray.open_run(tmp_path)
    assert len(set(run.layers["step"].to_pylist())) <= 8 and Slow.rows < 60 and len(run.states) < 30
