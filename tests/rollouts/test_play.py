import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from toys import Balancer, Masked, Noise, balancer

import rlxray

EXAMPLES = Path(__file__).parents[2] / "examples"


def constant(values, outputs, space, **options):
    return rlxray.wrap(
        nn.Identity(),
        outputs,
        forward=lambda _, x, *memory: torch.tensor(values).expand(len(x), -1),
        **{"make_env": lambda: Noise(spaces.Box(0, 1, (1,)), space, 2000), **options},
    )


@pytest.mark.parametrize(
    ("name", "least"), [("pong_gru", 14), ("breakout_gru", 60), ("breakout_cnn", 200)]
)
def test_public_agents_replay_near_their_scores(public, name, least):
    scores = rlxray.evaluate(rlxray.load_agent(f"{public}:{name}"), 2, max_steps=4000)
    assert scores.labels.play == "sampled"
    assert scores.mean > least


def test_scores_equal_a_plain_loop_however_many_run_at_once():
    network, env, expected = Balancer((0.0, 0, 1, 0)), gym.make("CartPole-v1"), []
    for seed in range(3, 12):
        (state, _), total, over = env.reset(seed=seed), 0, False
        while not over:
            state, reward, ended, cut, _ = env.step(int(state[2] > 0))
            total, over = total + reward, ended or cut
        expected.append(total)
    assert len(set(expected)) > 3
    agent = rlxray.wrap(network, make_env="CartPole-v1")
    for parallel in (1, 4, 32):
        assert rlxray.evaluate(agent, 9, seed=3, parallel=parallel).returns.tolist() == expected
    assert rlxray.rollout(agent, 9, seed=3, film=False).returns.tolist() == expected
    one_env = rlxray.wrap(network, make_env=lambda: env)
    assert rlxray.evaluate(one_env, 9, seed=3).returns.tolist() == expected


def test_forked_processes_give_the_same_scores():
    agent = constant([0.0, 0.1, 0.2, 0.3], "logits", None, make_env="LunarLander-v3", play="sample")
    alone, shared = (rlxray.evaluate(agent, 5, parallel=n).returns for n in (1, 5))
    assert np.array_equal(alone, shared)
    broken = constant([np.nan] * 4, "logits", None, make_env="LunarLander-v3")
    with pytest.raises(rlxray.InputError, match="NaN"):
        rlxray.evaluate(broken)


def test_play_is_seeded_and_leaves_the_global_generators_alone():
    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    agent, before = balancer(play="sample"), generators()
    first, again, other = (rlxray.rollout(agent, seed=s, frames=50, film=False) for s in (0, 0, 1))
    assert np.array_equal(first.actions, again.actions)
    assert not np.array_equal(first.actions, other.actions)
    assert generators() == before


@pytest.mark.parametrize("form", ["tensor", "tuple", "dict"])
def test_memory_is_the_one_before_each_observation(form):
    pack = {"tensor": lambda m: m, "tuple": lambda m: (m, m), "dict": lambda m: {"count": m}}[form]
    key = {"tensor": ..., "tuple": 0, "dict": "count"}[form]
    agent = rlxray.wrap(
        nn.Identity(),
        ("logits", "memory"),
        memory=pack(torch.zeros(1)),
        forward=lambda _, x, memory: (x, pack(memory[key] + 1)),
        make_env=lambda: Noise(spaces.Box(0, 1, (2,)), spaces.Discrete(2), length=3),
    )
    played = rlxray.rollout(agent, episodes=2)
    assert [played.memory[t][key].item() for t in range(6)] == [0, 1, 2, 0, 1, 2]
    assert len(rlxray.saliency_maps(agent, played.observations[1:5], played.memory[1:5])) == 4


def test_play_fills_the_mask_the_last_action_and_the_last_reward():
    memory = {
        "action_mask": torch.ones(4),
        "last_action": torch.tensor(0),
        "last_reward": torch.zeros(1),
    }
    agent = constant([4.0, 3, 2, 1], "q", None, make_env=Masked, memory=memory)
    played = rlxray.rollout(agent)
    assert played.actions.tolist() == [0, 1, 0, 1, 0, 1]
    assert played.memory["last_action"].tolist() == [0, 0, 1, 0, 1, 0]
    assert played.memory["last_reward"][:, 0].tolist() == [0, 1, 1, 1, 1, 1]
    assert played.decisions.value.tolist() == [4, 3] * 3


@pytest.mark.parametrize(
    ("values", "outputs", "options", "shares"),
    [
        ([0.1, 0.2, 0.7], "probabilities", {}, [0, 0, 1]),
        ([0.0, 0.3, 0.7], "probabilities", {"play": "sample"}, [0, 0.3, 0.7]),
        ([0.0, 0.1, 0.0], "q", {"play": "epsilon-greedy", "epsilon": 0.3}, [0.1, 0.8, 0.1]),
    ],
)
def test_ways_of_playing(values, outputs, options, shares):
    played = rlxray.rollout(constant(values, outputs, spaces.Discrete(3, start=5), **options))
    assert np.bincount(played.actions - 5) / len(played) == pytest.approx(shares, abs=0.03)


def test_atari_policies_sample_and_q_agents_never_do():
    def way(outputs, **options):
        agent = constant([0.0] * 6, outputs, None, make_env="ALE/Pong-v5", **options)
        return rlxray.rollout(agent, frames=1).labels

    assert way("logits").play == "sampled"
    assert way("q", epsilon=0.05).play == "ε-greedy (ε = 0.05)"
    assert way("q").protocol == "frame skip 4, sticky actions 0.25, all lives are played"
    with pytest.raises(rlxray.InputError, match="not a policy to sample"):
        way("q", play="sample")


def test_multi_discrete_and_continuous_actions():
    played = rlxray.rollout(
        constant([0.0, 1, 5, 0, 0], "logits", spaces.MultiDiscrete([2, 3])), frames=1
    )
    assert (played.actions.tolist(), played.action_indices.tolist()) == ([[1, 0]], [[1, 2]])
    assert played.decisions.policy[0, :2] == pytest.approx([0.269, 0.731], abs=1e-3)
    box = spaces.Box(0, 4, (2,))
    assert rlxray.rollout(constant([9.0, 1], "mean", box), frames=1).actions.tolist() == [[4, 1]]
    squashed = rlxray.rollout(constant([0.0, 99], "mean", box, squash=True), frames=1)
    assert squashed.actions.tolist() == [[2, 4]]


def torchrl_action(nets, x):
    from tensordict import TensorDict
    from torchrl.envs import ExplorationType, set_exploration_type

    with set_exploration_type(ExplorationType.DETERMINISTIC):
        return nets["actor"](TensorDict({"observation": x}, len(x)))["action"]


@pytest.mark.parametrize(
    ("source", "own_action"),
    [
        ("torch_policies.py:ppo", lambda net, x: net.actor(x).argmax(1)),
        ("torch_policies.py:dqn", lambda net, x: net(x).argmax(1)),
        ("torch_policies.py:c51", lambda net, x: net.get_action(x)),
        ("torch_policies.py:sac", lambda net, x: net.get_action(x)),
        ("torch_policies.py:distribution", lambda net, x: net(x).mean),
        ("torchrl_policy.py:agent", torchrl_action),
    ],
)
def test_the_examples_act_as_their_networks_do(source, own_action):
    agent = rlxray.load_agent(f"{EXAMPLES}/{source}")
    played = rlxray.rollout(agent, frames=30, film=False)
    expected = own_action(agent.module, torch.tensor(played.observations)).detach().numpy()
    assert played.actions == pytest.approx(expected, abs=1e-5)
    assert rlxray.saliency_maps(agent, played.observations).actor.max() > 0
