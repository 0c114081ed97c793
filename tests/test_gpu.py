"""Every feature on a CUDA card, against the CPU's answers. `make test-gpu` runs these."""

import pickle
import warnings
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from toys import QUICK_RAINBOW, Sides, assert_maps_match

import rlxray
from rlxray.attribution.backends.local.gpu import gpu_backend, torch_kernels
from rlxray.loaders.agent_file import read_tensors
from rlxray.training import cuda_graphs

pytestmark = pytest.mark.gpu
DEMO = Path(rlxray.__file__).parent / "demo"
QUICK = QUICK_RAINBOW | {"total_steps": 3000}


def assert_close(found, expected, tolerance=1e-3):
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


@pytest.fixture(scope="module", params=["pong-ife", "pong_gru", "lstm"])
def game(request, public):
    if request.param == "lstm":
        from sb3_contrib import RecurrentPPO

        model = RecurrentPPO("CnnLstmPolicy", "rlxray/Catch-v0", seed=0, device="cpu")
        agent = rlxray.load_agent(model, env="rlxray/Catch-v0")
    elif request.param == "pong_gru":
        agent = rlxray.load_agent(f"{public}:pong_gru")
    else:
        agent = rlxray.load_agent(DEMO / "pong-ife.safetensors")
    return agent, rlxray.rollout(agent, frames=70, skip=30)


def on_both(analysis, game, **options):
    agent, played = game
    return (analysis(agent.on(device), played, **options) for device in ("cuda", "cpu"))


@pytest.mark.parametrize("triton", [True, False])
def test_saliency(game, triton, monkeypatch):
    if not triton:
        monkeypatch.setattr(gpu_backend, "kernels_for", lambda _: torch_kernels)
    found, expected = on_both(rlxray.saliency_maps, game, companions=True)
    assert found.method == expected.method
    for name in ("actor", "critic", "jacobian"):
        assert_maps_match(getattr(found, name), getattr(expected, name))
    assert_close(found.advantage, expected.advantage)
    if expected.memory is not None:
        assert_close(found.memory, expected.memory, 1e-2)


def test_directions(game):
    found, expected = on_both(rlxray.unstable_directions, game)
    assert abs(found.vector @ expected.vector) > 0.999 and found.quotient(expected) > 0.99
    assert_close(found.eigenvalues, expected.eigenvalues)
    assert_close(pickle.loads(pickle.dumps(found)).gradients, expected.gradients, 1e-2)
    assert [w.cosine for w in found.drift] == pytest.approx(
        [w.cosine for w in expected.drift], abs=0.01
    )


def test_directions_of_more_states_than_fit(monkeypatch):
    torch.manual_seed(0)
    agent = rlxray.wrap(nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 6)), "logits")
    states = torch.randn(6000, 300) + torch.randn(300)
    exact = rlxray.unstable_directions(agent, states)
    monkeypatch.setattr("rlxray.robustness.sketch.EXACT_BYTES", 4 * 300 * 2500)
    found = rlxray.unstable_directions(agent, states, device="cuda")
    assert abs(found.vector @ exact.vector) > 0.999


@pytest.mark.parametrize("method", ["pgd", "deepfool", "carlini-wagner"])
def test_attacks(game, method):
    found, expected = on_both(rlxray.attack, game, method=method, steps=4)
    assert (found.succeeded == expected.succeeded).mean() > 0.9
    assert np.median(found.l2) == pytest.approx(np.median(expected.l2), rel=0.02)


def test_the_trust_panel(game):
    found, expected = on_both(rlxray.trust_panel, game, frames=16)
    assert found.faithfulness["actor"] == pytest.approx(expected.faithfulness["actor"], rel=0.02)


def test_vectors_and_attention():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 2))
    agent = rlxray.wrap(network, "q", make_env="CartPole-v1")
    found, expected = on_both(rlxray.saliency_maps, (agent, rlxray.rollout(agent, frames=50)))
    assert_close(found.actor, expected.actor)
    assert rlxray.evaluate(agent.on("cuda"), 3).mean == rlxray.evaluate(agent, 3).mean
    assert rlxray.stress_test(agent.on("cuda"), episodes=3, max_steps=20).disturbances
    agent = rlxray.load_agent(DEMO / "pong-ife.safetensors")
    found, expected = on_both(rlxray.attention_maps, (agent, rlxray.rollout(agent, frames=40)))
    assert_close(found.weights, expected.weights)


@pytest.mark.parametrize("permutations", [None, 64])
def test_shapley_values(permutations):
    torch.manual_seed(0)
    agent, states = (
        rlxray.wrap(nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 3)), "q"),
        torch.randn(40, 8),
    )
    found, expected = on_both(
        rlxray.shapley_values, (agent, states), reference=states, permutations=permutations
    )
    assert_close(found.values, expected.values)


def test_a_full_card_halves_the_batch():
    agent = rlxray.load_agent(DEMO / "pong-ife.safetensors", device="cuda")
    played = rlxray.rollout(agent, frames=128, skip=30, film=False)
    expected = rlxray.saliency_maps(agent, played)
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 3e8) / total)
    try:
        assert_maps_match(rlxray.saliency_maps(agent, played).actor, expected.actor)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_seed_plays_the_same_episode_wherever_it_is_analysed():
    agent = rlxray.load_agent(DEMO / "pong-ife.safetensors")
    found, expected = (
        rlxray.explain_agent(agent, 40, skip=30, replay_episodes=0, trust=False, device=device)
        for device in ("cuda", None)
    )
    assert np.array_equal(found.played.observations, expected.played.observations)
    assert_maps_match(found.maps.actor, expected.maps.actor)


def test_commands_choose_the_card_and_say_so(cli):
    words = "train", "a3c", "--env", "rlxray/Catch-v0", "--steps", 800
    assert "--device cpu turns that off" in cli(*words, "-o", "run").stderr
    assert "Using" not in cli(*words, "-o", "other", "--device", "cpu").stderr
    words = "explain", "run", "--json", "--replay-episodes", 0, "--checkpoints", 1
    result = cli(*words, "--frames", 200)
    assert result.exit_code == 0 and "for the analyses" in result.stderr
    assert "Using" not in cli(*words, "--frames", 8, "--no-trust").stderr


@pytest.mark.parametrize(
    "options",
    [
        {"network": "ife"},
        {"network": "cnn", "noisy": True, "atoms": 51},
        {"network": "cnn", "robust": "sa", "robust_ramp": 200},
        {"network": "ife", "robust": "radial", "robust_ramp": 200},
    ],
    ids=str,
)
def test_rainbow_learns_records_and_resumes_on_a_cpu(tmp_path, options):
    settings = QUICK | options
    trained = rlxray.train("rainbow", Sides, tmp_path, device="cuda", **settings)
    assert rlxray.evaluate(trained.agent, 20).mean == 1
    layers = rlxray.open_run(tmp_path).layers.to_pydict()
    steps = {
        step
        for step, kind in zip(layers["step"], layers["kind"], strict=True)
        if kind == "gradient"
    }
    assert max(steps) > 1500
    more = rlxray.train("rainbow", Sides, tmp_path, **settings | {"total_steps": 3200})
    assert more.first_step == trained.steps


@pytest.mark.parametrize(
    "algorithm, options",
    [
        ("rainbow", QUICK | {"total_steps": 400, "full": True}),
        ("a3c", {"total_steps": 1200}),
        ("a3c", {"total_steps": 1200, "network": "s3ta"}),
    ],
)
def test_graphs_learn_what_plain_calls_do(tmp_path, monkeypatch, algorithm, options):
    def weights(name):
        trained = rlxray.train(
            algorithm, "rlxray/Catch-v0", tmp_path / name, device="cuda", centre=False, **options
        )
        return torch.cat([each.flatten() for each in read_tensors(trained.path)[1].values()])

    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    graphed = weights("graphed")
    monkeypatch.setattr(cuda_graphs, "WARM_UP_CALLS", 10**9)
    # One update moves a weight by up to 5e-4.
    assert (graphed - weights("plain")).abs().mean() < 1e-5


def test_the_actor_critic_remembers(tmp_path):
    options = {"network": "cnn", "stop_at": 0.9, "total_steps": 30_000, "learning_rate": 2e-3}
    trained = rlxray.train("a3c", partial(Sides, delay=1), tmp_path, device="cuda", **options)
    assert trained.solved and rlxray.evaluate(trained.agent, 20).mean == 1


def test_distilling(tmp_path):
    teacher = rlxray.load_agent(DEMO / "pong-ife.safetensors", device="cuda")
    distilled = rlxray.distill(
        teacher, tmp_path / "student.safetensors", rounds=1, frames=500, episodes=1
    )
    assert 0 < distilled.agreement <= 1


class TensorEnvs(gym.vector.VectorWrapper):
    def __init__(self, device):
        super().__init__(gym.make_vec("CartPole-v1", 8))
        self.device = device

    def reset(self, **options):
        states, info = self.env.reset(**options)
        return torch.tensor(states, device=self.device), info

    def step(self, actions):
        *arrays, info = self.env.step(actions.cpu().numpy())
        return *(torch.tensor(array, device=self.device) for array in arrays), info


def test_recording_tensor_environments(tmp_path):
    def record(device):
        torch.manual_seed(0)
        network = nn.Linear(4, 2).to(device)
        optimiser = torch.optim.SGD(network.parameters(), 1e-3)
        with (
            warnings.catch_warnings(action="error"),
            rlxray.Recorder(tmp_path / device, network, "q") as recorder,
        ):
            envs = recorder.watch(TensorEnvs(device))
            states = envs.reset(seed=0)[0]
            for step in range(200):
                before, states = states, envs.step(torch.arange(8, device=device) * step % 2)[0]
                optimiser.zero_grad()
                (loss := network(before).square().mean()).backward()
                optimiser.step()
                recorder.log(loss=loss, batch=before)
        return rlxray.open_run(tmp_path / device)

    found, expected = record("cuda"), record("cpu")
    assert found.returns.values.tolist() == expected.returns.values.tolist()
    assert_close(found.curve("loss").values, expected.curve("loss").values)
    assert found.states["trained"].equals(expected.states["trained"])
