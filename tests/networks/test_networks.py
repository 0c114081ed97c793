import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import DQN, PPO
from torch import nn
from toys import Sides, Spot, assert_maps_match

import rlxray
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, ScreenInput
from rlxray.demo.tour import PONG_IFE
from rlxray.envs.spec import EnvSpec
from rlxray.loaders.agent_file import write_agent_file
from rlxray.loaders.agent_file_loader import agent_from_spec
from rlxray.networks.catalogue import build_network
from rlxray.networks.names import FRAME_NETWORKS
from rlxray.networks.noisy import NoisyLinear


def built(name, **options):
    torch.manual_seed(0)
    return build_network(name, {"actions": 3, **options}).eval()


def on_catch(name, **options):
    network = built(name, stack=1, **options)
    view = ScreenInput("grey-observations", size=84, stack=1, repeat=1)
    spec = AgentSpec(BuiltinNetwork(name, network.options), EnvSpec("rlxray/Catch-v0"), view)
    return agent_from_spec(spec, network, name)


def moved_cells(network, row, column):
    frames = torch.rand(1, 4, 84, 84, generator=torch.Generator().manual_seed(0)) * 255
    changed = frames.clone()
    changed[0, :, row, column] += 100
    before, after = (network(x)[-1].features for x in (frames, changed))
    return (before != after).any(1)[0].nonzero().tolist()


@settings(max_examples=30)
@given(st.integers(0, 83), st.integers(0, 83), st.booleans())
def test_a_pixel_moves_its_own_cell_of_ife_and_no_other(row, column, full):
    assert moved_cells(built("ife", full=full), row, column) == [[row // 6, column // 6]]


def test_in_the_baseline_it_moves_every_cell_whose_field_holds_it():
    reaching = [m for m in range(7) if 8 * m <= 42 < 8 * m + 36]
    assert moved_cells(built("cnn-attention"), 42, 42) == [
        [i, j] for i in reaching for j in reaching
    ]


def test_the_full_ife_has_the_papers_weights():
    encoding = (4 * 9 + 1) * 32 + (32 * 4 + 1) * 64 + 65 * 64
    attention, blocks = 65 * 512 + 513, 4 * (64 * 9 + 1) * 64
    heads = 2 * 4097 * 256 + 257 * (3 + 1)
    network = built("ife", full=True, q=True)
    assert sum(w.numel() for w in network.parameters()) == encoding + attention + blocks + heads


def test_cells_stand_at_their_true_centres_unless_resized():
    for name, first, worst in (("ife", 3, 0), ("cnn-attention", 18, 12), ("s3ta", 10, 16 / 3)):
        agent = on_catch(name)
        played = rlxray.rollout(agent, frames=3)
        maps = rlxray.attention_maps(agent, played.observations, played.memory)
        true, resized = maps.grid().rows.centres, maps.grid(resized=True).rows.centres
        assert true[0] == first and np.abs(true - resized).max() == pytest.approx(worst)
        assert maps.weights.sum((2, 3)) == pytest.approx(1, abs=1e-5)
        assert maps.grid().pixels().sum((1, 2)) == pytest.approx(1, abs=1e-5)


def test_a_head_is_what_or_where_by_its_query():
    agent = on_catch("s3ta")
    last = agent.module.queries[-1]
    last.weight.data.zero_()
    queries = last.bias.data.view(4, 72)
    queries[:2, 8:], queries[2:, :8] = 0, 0
    played = rlxray.rollout(agent, frames=5)
    kinds = rlxray.attention_maps(agent, played.observations, played.memory).kinds
    assert kinds == ("what", "what", "where", "where")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in FRAME_NETWORKS),
        ("ife", {"full": True, "q": True, "noisy": True, "atoms": 11}),
        ("ife", {"lstm": 16, "biases": False}),
    ],
)
def test_every_network_reopens_and_gets_exact_saliency(tmp_path, name, options):
    agent = on_catch(name, **options)
    write_agent_file(tmp_path / "a.safetensors", agent.spec, agent.module.state_dict())
    again = rlxray.load_agent(tmp_path / "a.safetensors")
    ours, theirs = (rlxray.rollout(each, frames=4) for each in (agent, again))
    assert ours.decisions.policy == pytest.approx(theirs.decisions.policy, abs=1e-5)
    steps = ours.observations[3:], ours.memory and ours.memory[3:]
    fast, plain = (rlxray.saliency_maps(again, *steps, stride=12, fast=f) for f in (True, False))
    assert fast.method[""] == "local"
    assert_maps_match(fast.actor, plain.actor)


def test_a_noisy_layer_has_the_variance_of_its_formula_and_none_in_eval():
    torch.manual_seed(0)
    layer, x = NoisyLinear(4, 1), torch.tensor([[1.0, 2, 3, 4]])
    draws = torch.cat([layer(x) for _ in range(4000)])
    mean_square = np.sqrt(2 / np.pi)  # Of sign(ε) √|ε|.
    assert draws.var().item() == pytest.approx(mean_square * (30 * mean_square + 1) / 16, rel=0.1)
    assert layer.eval()(x) == nn.Linear.forward(layer, x)


def test_the_demos_student_wins_with_its_mask_on_the_ball_and_paddles():
    agent = rlxray.load_agent(PONG_IFE)
    assert PONG_IFE.stat().st_size < 5_000_000
    assert rlxray.evaluate(agent, 2, seed=100, max_steps=1500).mean > 3
    trust = rlxray.trust_panel(agent, rlxray.rollout(agent, frames=200, skip=30, seed=100))
    assert min(trust.objects["attention"].ratios.values()) > 5
    first, *_, last = trust.randomisation.correlations["attention"]
    assert first == pytest.approx(1) and abs(last) < 0.9
    assert "cannot change until its own layers" in " ".join(trust.notes)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_an_sb3_zip_with_our_extractor_opens_with_its_attention(tmp_path, algorithm):
    options = {
        PPO: {"n_steps": 64, "n_epochs": 1},
        DQN: {"buffer_size": 500, "learning_starts": 40},
    }
    extractor = {"features_extractor_class": rlxray.sb3.InterpretableExtractor}
    model = algorithm("CnnPolicy", "rlxray/Catch-v0", policy_kwargs=extractor, **options[algorithm])
    model.learn(64, rlxray.sb3.Callback(tmp_path / "run")).save(tmp_path / "model.zip")
    frame = gym.make("rlxray/Catch-v0").reset(seed=0)[0]
    own = (model.q_net if algorithm is DQN else model.policy).features_extractor
    caught = []
    own.encoder.register_forward_hook(lambda _, __, out: caught.append(out[1].weights))
    action = model.predict(frame, deterministic=True)[0]
    assert own.running_mean.max() > 0
    for source in ("model.zip", "run"):
        agent = rlxray.load_agent(tmp_path / source, "rlxray/Catch-v0")
        assert agent(frame[None]).actor.argmax() == action
        assert rlxray.attention_maps(agent, frame[None]).weights == pytest.approx(caught[0].numpy())


def test_sb3_learns_through_our_extractor():
    extractor = {"features_extractor_class": rlxray.sb3.InterpretableExtractor}
    env = gym.wrappers.TransformAction(Sides(), lambda a: a + 5, gym.spaces.Discrete(2))
    model = PPO("CnnPolicy", env, n_steps=128, n_epochs=6, policy_kwargs=extractor, seed=0)
    assert rlxray.evaluate(rlxray.load_agent(model.learn(640), lambda: env), 30).mean == 1


@pytest.mark.parametrize(("shape", "drawn"), [((4, 4), True), ((16,), True), ((5,), False)])
def test_a_users_attention_is_spread_evenly_or_left_out_with_a_reason(shape, drawn):
    agent = rlxray.wrap(
        nn.Flatten(),
        ("logits", "attention"),
        forward=lambda flatten, x: (flatten(x)[:, :2], torch.ones(len(x), *shape)),
        make_env=lambda: Spot(None),
    )
    found = rlxray.explain_agent(agent, 4, replay_episodes=0, trust=False, stride=20)
    if drawn:
        assert found.attention.rows.centres.tolist() == [10, 30, 50, 70]
    else:
        assert found.attention is None and "cannot be drawn" in found.played.labels.notes[-1]
