"""Recording a loop of the user's own."""

import errno
import gc
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import ale_py
import gymnasium as gym
import numpy as np
import pytest
import record_dqn
import record_ppo
import torch
from gymnasium.vector import AutoresetMode
from torch import nn
from toys import Balancer

import rlxray
from rlxray._internal.errors import RecordingWarning
from rlxray.recording import checkpoints, network
from rlxray.recording.fault_guard import FLUSH_SECONDS
from rlxray.runs import writer

pytestmark = pytest.mark.filterwarnings("error::rlxray._internal.errors.RecordingWarning")
EXAMPLES = Path(record_dqn.__file__).parent
gym.register_envs(ale_py)


class Counting(gym.Env):
    """Episodes of `length` steps that pay 1, 2, 3, ... The state is the number of steps taken."""

    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def reset(self, **_):
        self.steps = 0
        return np.float32([0]), {}

    def step(self, action):
        self.steps += 1
        over, odd = self.steps == self.length, self.length % 2 == 1
        info = {"is_success": odd} if over else {}
        return np.float32([self.steps]), float(self.steps), over and odd, over and not odd, info


def train(folder, module=None, steps=300, during=lambda step: None):
    """Regression on CartPole's states. Returns the weights. Without a folder, nothing records."""
    torch.manual_seed(0)
    module = module() if module else record_dqn.q_network()
    env, optimiser = gym.make("CartPole-v1"), torch.optim.SGD(module.parameters(), 0.01)
    recorder = folder and rlxray.Recorder(folder, module, "q")
    env = recorder.watch(env) if recorder else env
    state = env.reset(seed=0)[0]
    for step in range(steps):
        during(step)
        after, _, over, *_ = env.step(step // 3 % 2)
        optimiser.zero_grad()
        (module(torch.tensor(np.stack([state, after]))) - 1).square().mean().backward()
        optimiser.step()
        state = env.reset()[0] if over else after
    if recorder:
        recorder.close()
    return module.state_dict()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_transition_crosses_a_reset_in_any_autoreset_mode(tmp_path, mode):
    envs = gym.vector.SyncVectorEnv([lambda n=n: Counting(n) for n in (3, 4)], autoreset_mode=mode)
    with rlxray.Recorder(tmp_path) as recorder:
        envs = recorder.watch(envs)
        envs.reset()
        for _ in range(60):
            _, _, terminated, truncated, _ = envs.step(np.zeros(2, int))
            if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
                envs.reset(options={"reset_mask": terminated | truncated})
    run = rlxray.open_run(tmp_path)
    columns = ["length", "return", "terminated", "truncated", "success"]
    found = [tuple(row.values()) for row in run.episodes.select(columns).to_pylist()]
    assert set(found) == {(3, 6, True, False, 1), (4, 10, False, True, 0)}
    assert len(found) == (15 + 12 if mode is AutoresetMode.NEXT_STEP else 20 + 15)
    # No action is ever taken in a final state.
    assert max(state[0] for state in run.states["features"].to_pylist()) == 3


def test_an_episode_cut_by_a_reset_is_not_added_to_the_next(tmp_path):
    with rlxray.Recorder(tmp_path) as recorder:
        env = recorder.watch(Counting(3))
        for steps in (3, 2, 3):
            env.reset()
            for _ in range(steps):
                env.step(0)
    assert rlxray.open_run(tmp_path).episodes["return"].to_pylist() == [6, 6]


@pytest.mark.parametrize("clipping", [True, False])
def test_atari_vector_env_gives_the_true_score_or_none(tmp_path, clipping):
    options = {"reward_clipping": clipping, "max_num_frames_per_episode": 1200}
    envs = gym.make_vec("ALE/SpaceInvaders-v5", 2, **options)
    # It overwrites the first one's autoreset mode, in the metadata that they share.
    gym.make_vec("ALE/Pong-v5", 1, autoreset_mode=AutoresetMode.SAME_STEP).close()
    totals, games = np.zeros(2), []
    with rlxray.Recorder(tmp_path) as recorder:
        envs = recorder.watch(envs)
        envs.reset(seed=0)
        for _ in range(650):
            _, rewards, terminated, truncated, _ = envs.step(np.ones(2, int))
            totals += rewards
            games += totals[terminated | truncated].tolist()
            totals[terminated | truncated] = 0
    run = rlxray.open_run(tmp_path)
    assert len(games) == 4 and run.episodes["reward"].to_pylist() == games
    assert run.episodes["return"].to_pylist() == ([None] * 4 if clipping else games)
    assert "frame skip 4" in run.env.protocol and "sticky" in run.env.protocol
    assert ("reward_clipping=False" in run.env.protocol) == clipping


def test_dropout_and_batch_norm_train_as_they_would_unrecorded(tmp_path):
    def module():
        return nn.Sequential(
            nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.ReLU(), nn.Linear(8, 2)
        )

    torch.testing.assert_close(train(tmp_path, module), train(None, module), rtol=0, atol=0)


def test_summaries_equal_the_weights(tmp_path):
    weight = train(tmp_path)["0.weight"].numpy()
    layers = rlxray.open_run(tmp_path).layers.to_pylist()
    last = [row for row in layers if (row["layer"], row["kind"]) == ("0.weight", "weight")][-1]
    assert (last["size"], last["rms"]) == (480, pytest.approx(np.sqrt((weight**2).mean())))
    expected = np.quantile(weight, [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    assert last["quantiles"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("owner", "name", "error", "episodes_go_on"),
    [
        (writer._Stream, "write", OSError(errno.ENOSPC, "No space left on device"), False),
        (network, "summary", ZeroDivisionError("a fault of ours"), True),
    ],
)
def test_a_fault_warns_once_and_never_touches_training(
    tmp_path, monkeypatch, owner, name, error, episodes_go_on
):
    def fail(*_):
        raise error

    def during(step):
        if step == 100:
            rlxray.open_run(tmp_path)
            monkeypatch.setattr(owner, name, fail)

    with pytest.warns(RecordingWarning, match=str(error.args[-1])) as caught:
        weights = train(tmp_path, during=during)
    assert len(caught) == 1
    torch.testing.assert_close(weights, train(None), rtol=0, atol=0)
    last = rlxray.open_run(tmp_path).episodes["step"][-1].as_py()
    assert last > 250 if episodes_go_on else 50 < last <= 100


def test_a_wrong_description_of_the_network_costs_only_the_network(tmp_path):
    with pytest.warns(RecordingWarning, match="returned 2 value"):
        train(tmp_path, lambda: _Pair(), steps=100)
    assert len(rlxray.open_run(tmp_path).episodes) > 1


class _Pair(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)

    def forward(self, states):
        answer = super().forward(states)
        return answer if self.training else (answer, answer)


SCRIPT = """
import sys, time, gymnasium as gym, rlxray
recorder = rlxray.Recorder(sys.argv[1])
env = recorder.watch(gym.make("CartPole-v1"))
env.reset(seed=0)
for step in range(1, 501):
    if env.step(0)[2]:
        env.reset()
    recorder.log(count=step)
print("ready", flush=True)
"""


def test_a_crash_keeps_its_lead_up(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT + "1 / 0", tmp_path], capture_output=True)
    run = rlxray.open_run(tmp_path)
    assert done.returncode == 1 and run.curve("count").values[-1] == 500
    assert {
        "start": 1,
        "step": 500,
        "kind": "crash",
        "text": "ZeroDivisionError: division by zero",
    } in run.events.to_pylist()
    found = rlxray.diagnose(run)
    assert found.verdict.startswith("it crashed") and "division by zero" in found[0].message


def test_kill_9_loses_only_the_last_seconds(tmp_path):
    words = [sys.executable, "-c", SCRIPT + "time.sleep(600)", tmp_path]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(FLUSH_SECONDS + 2)
        process.send_signal(signal.SIGKILL)
    run = rlxray.open_run(tmp_path)
    assert run.curve("count").values.tolist() == list(range(1, 501))
    assert run.episodes["step"][-1].as_py() > 485 and not run.notes


def test_memory_stays_flat(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEAL_BYTES", 20_000)
    held = []
    with rlxray.Recorder(tmp_path) as recorder:
        env = recorder.watch(Counting(5))
        tracemalloc.start()
        for _ in range(4):
            for _ in range(1500):
                env.reset()
                for _ in range(5):
                    env.step(0)
                    recorder.log(loss=1.0)
            recorder._guard.flush()
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
    assert held[-1] - held[1] < 100_000


def test_checkpoints_stay_few_and_even_however_long_the_run(tmp_path):
    kept = checkpoints.Checkpoints(writer.RunWriter(tmp_path), lambda path: path.write_text("x"))
    for step in range(0, 10_000_001, 2000):
        kept.offer(step, final=step == 10_000_000)
    steps = [checkpoint.step for checkpoint in rlxray.open_run(tmp_path).checkpoints]
    assert (len(steps), steps[0], steps[-1]) == (32, 0, 10_000_000)
    assert np.diff(steps).max() < 2.5 * 10_000_000 / 31


@pytest.mark.parametrize(
    ("example", "maker", "steps"), [(record_dqn, "q_network", 1500), (record_ppo, "Agent", 3200)]
)
def test_the_examples_record_in_five_lines_and_their_checkpoints_play(
    tmp_path, cli, example, maker, steps
):
    lines = Path(example.__file__).read_text().splitlines()
    assert sum(line.endswith("# rlxray") for line in lines) <= 5
    module = example.train(example.Args("run", total_steps=steps))
    run = rlxray.open_run("run")
    assert len(run.episodes) and len(run.probes) and any(run.states["trained"].to_pylist())
    assert run.settings["total_steps"] == steps

    refused = cli("evaluate", "run")
    assert refused.exit_code == 2 and "--agent" in refused.stderr
    supplied = f"{example.__file__}:{maker}"
    opened = rlxray.load_agent("run", agent=supplied)
    torch.testing.assert_close(opened.module.state_dict(), module.state_dict())
    assert (
        cli(
            "explain", run.checkpoints[0].path, "--agent", supplied, "--frames", 5, "--json"
        ).exit_code
        == 0
    )


def test_a_checkpoint_of_our_own_network_opens_from_its_path(tmp_path):
    from rlxray.training.ppo import PpoSettings, train_ppo

    train_ppo(lambda: gym.make("CartPole-v1"), tmp_path, PpoSettings(total_steps=16_000))
    first, *_, last = (rlxray.load_agent(c.path) for c in rlxray.open_run(tmp_path).checkpoints)
    assert rlxray.evaluate(last, 5).mean > max(100, rlxray.evaluate(first, 5).mean)


@pytest.mark.parametrize("vectorised", ["sync", "async", "around the vector"])
def test_a_checkpoint_holds_gymnasiums_normaliser(tmp_path, vectorised):
    if vectorised == "around the vector":
        envs = gym.wrappers.vector.NormalizeObservation(gym.make_vec("CartPole-v1", 1, "sync"))
    else:
        envs = gym.make_vec(
            "CartPole-v1", 1, vectorised, wrappers=[gym.wrappers.NormalizeObservation]
        )
    module = nn.Linear(4, 2)
    with rlxray.Recorder(tmp_path, module, "q") as recorder:
        watched = recorder.watch(envs)
        watched.reset(seed=0)
        for step in range(200):
            watched.step(np.array([step // 3 % 2]))
        moments = getattr(envs, "obs_rms", None) or envs.get_attr("obs_rms")[0]
    envs.close()
    state = np.float32([[0.01, 0.2, -0.03, 0.1]])
    expected = module(torch.tensor((state - moments.mean) / np.sqrt(moments.var + 1e-8)).float())
    torch.testing.assert_close(rlxray.load_agent(tmp_path, agent=module)(state).actor, expected)
    twice = rlxray.load_agent(
        tmp_path, lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")), agent=module
    )
    with pytest.raises(rlxray.InputError, match="without NormalizeObservation"):
        rlxray.evaluate(twice)


def test_a_checkpoint_is_checked_against_its_own_run(tmp_path):
    with rlxray.Recorder(tmp_path / "run", Balancer()) as recorder:
        env = recorder.watch(gym.make("CartPole-v1", max_episode_steps=100))
        for seed in range(8):
            state, over = env.reset(seed=seed)[0], False
            while not over:
                state, _, *ends, _ = env.step(int(state @ [0.1, 0.5, 10, 2] > 0))
                over = any(ends)

    def findings(env):
        agent = rlxray.load_agent(tmp_path / "run", env, agent=Balancer())
        assert agent.name.startswith("run at step 80")
        return [finding.code for finding in rlxray.explain_agent(agent, 3).findings]

    assert findings(None) == []
    assert findings(
        lambda: gym.wrappers.TransformObservation(gym.make("CartPole-v1"), np.negative, None)
    ) == ["replay-mismatch"]


def test_common_slips_are_named(tmp_path, cli):
    with (
        pytest.warns(RecordingWarning, match="result of watch"),
        rlxray.Recorder("run") as recorder,
    ):
        recorder.watch(Counting(3))
        recorder.log(loss=1)
    said = cli("check", "run").stdout
    assert "too little data" in said and "result of watch" in said
    with pytest.warns(RecordingWarning, match="first argument is the run's folder"):
        rlxray.Recorder(nn.Linear(1, 1), "run")
    with pytest.warns(RecordingWarning, match="no forward method"):
        rlxray.Recorder("other", nn.Module()).watch(Counting(3))
    with rlxray.Recorder("twice") as recorder:
        env = recorder.watch(recorder.watch(Counting(3)))
        env.reset(), env.step(0), recorder.log(a=1), recorder.log(a=2, step=7)
    assert rlxray.open_run("twice").curve("a").steps.tolist() == [1, 7]
