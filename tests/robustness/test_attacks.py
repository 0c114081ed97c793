"""Attacks on linear policies, where the best attack has a closed form."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from torch import nn
from toys import Noise, balancer, linear

import rlxray
from rlxray.robustness.attacks.algorithms import ATTACKS, ELASTIC_NET_BETA

SEEDS = st.integers(0, 2**32).map(np.random.default_rng)
BOX = spaces.Box(-5, 5, (6,))


def within(weights, outputs="logits", box=BOX):
    actions = (
        spaces.Box(-50, 50, (len(weights),)) if outputs == "mean" else spaces.Discrete(len(weights))
    )
    return linear(weights, outputs, make_env=lambda: Noise(box, actions))


def problem(rng, actions):
    weights, states = rng.normal(size=(actions, 6)), rng.uniform(-1, 1, (20, 6)).astype(np.float32)
    scores = states @ weights.T
    return (
        weights,
        states,
        scores.max(1, keepdims=True) - scores,
        weights[scores.argmax(1), None] - weights,
    )


@settings(max_examples=15)
@given(
    SEEDS,
    st.sampled_from(
        [("deepfool", 2), ("deepfool", 5), ("carlini-wagner", 2), ("carlini-wagner", 5)]
    ),
)
def test_the_smallest_flip_is_the_distance_to_the_nearest_boundary(rng, case):
    weights, states, leads, normals = problem(rng, case[1])
    lengths = np.linalg.norm(normals, axis=2)
    nearest = np.where(lengths > 0, leads / np.where(lengths > 0, lengths, 1), np.inf).min(1)
    found = rlxray.attack(within(weights), states, method=case[0])
    assert found.success_rate == 1
    assert np.linalg.norm(found.observations - states, axis=1) == pytest.approx(
        nearest, rel=0.03, abs=1e-4
    )
    assert found.l2 == pytest.approx(nearest / 10, rel=0.03, abs=1e-5)


@settings(max_examples=10)
@given(SEEDS)
def test_the_elastic_net_flip_is_the_soft_thresholded_normal(rng):
    weights, states, leads, _ = problem(rng, 2)
    normal = 10 * abs(weights[0] - weights[1])

    def move(c):
        return np.maximum(c * normal - ELASTIC_NET_BETA, 0) / 2

    def cost(moves):
        return (moves**2 + ELASTIC_NET_BETA * abs(moves)).sum(1)

    best = np.array(
        [
            move(brentq(lambda c, lead=lead: move(c) @ normal - lead, 0, 1e3))
            for lead in leads.max(1)
        ]
    )
    found = rlxray.attack(within(weights), states, method="elastic-net")
    assert found.success_rate == 1
    assert cost((found.observations - states) / 10) == pytest.approx(cost(best), rel=0.1, abs=2e-6)


@settings(max_examples=20)
@given(SEEDS, st.sampled_from(["fgsm", "pgd", "nesterov"]))
def test_a_budget_flips_just_the_states_within_its_reach(rng, method):
    weights, states, leads, _ = problem(rng, 2)
    reach = 0.3 * abs(weights[0] - weights[1]).sum()
    found = rlxray.attack(within(weights), states, method=method, budget=0.03)
    assert found.succeeded.tolist() == (leads.max(1) < reach).tolist()
    assert found.linf == pytest.approx(np.full(20, 0.03), rel=1e-4)


@pytest.mark.parametrize("method", ["fgsm", "pgd", "nesterov"])
def test_a_continuous_action_is_moved_as_far_as_the_budget_allows(method):
    weights, states = np.array([[1, -2, 3, 0.5, -1, 4]]), np.zeros((9, 6), np.float32)
    for budget, succeeds in ((0.02, False), (0.1, True)):
        found = rlxray.attack(within(weights, "mean"), states, method=method, budget=budget)
        assert abs(found.observations @ weights[0]) == pytest.approx(
            [10 * budget * 11.5] * 9, rel=1e-4
        )
        assert found.success_rate == succeeds
    with pytest.raises(rlxray.NotApplicable, match="continuous"):
        rlxray.attack(within(weights, "mean"), states, method="deepfool")


@pytest.mark.parametrize("method", ATTACKS)
def test_budgets_ranges_and_seeds_hold_on_images(method):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(1, 4, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 49, 3))
    agent = rlxray.wrap(net, "q", forward=lambda net, frames: net(frames / 255))
    frames = np.random.default_rng(0).choice(np.uint8([0, 100, 255]), (70, 1, 16, 16))
    before = torch.get_rng_state()
    found, again = (
        rlxray.attack(agent, frames, method=method, budget=0.01, seed=3) for _ in range(2)
    )
    assert np.array_equal(found.observations, again.observations) and torch.equal(
        before, torch.get_rng_state()
    )
    assert 0 < abs(found.observations - frames).max() <= 2.55 + 1e-4
    assert (found.observations.min(), found.observations.max()) == (0, 255)
    changed = agent(found.observations).actor.argmax(1) != agent(frames).actor.argmax(1)
    assert found.succeeded.tolist() == changed.tolist() and 0 < found.success_rate < 1


def test_an_unbounded_feature_uses_its_standard_deviation():
    box = spaces.Box(np.float32([-1, -np.inf, -3e38]), np.float32([1, np.inf, 3e38]))
    states = np.float32([[0, 3, 7], [0, -3, 7]])
    found = rlxray.attack(
        within([[0, 0, 0], [1, 1, 1]], box=box), states, method="fgsm", budget=0.1
    )
    np.testing.assert_allclose(abs(found.observations - states), [[0.2, 0.3, 0]] * 2, atol=1e-6)
    with pytest.raises(rlxray.InputError, match="several different"):
        rlxray.attack(linear([[0], [1]]), np.ones((1, 1)))
    with pytest.raises(rlxray.InputError, match="Did you mean 'deepfool'"):
        rlxray.attack(linear(np.eye(3)), states, method="deepfol")


def test_the_wrapper_brings_a_balancer_down():
    agent = balancer()
    attacked = rlxray.load_agent(
        agent, lambda: rlxray.AttackWrapper(gym.make("CartPole-v1"), agent, "deepfool")
    )
    assert rlxray.evaluate(attacked, 2).mean < 15 < 400 < rlxray.evaluate(agent, 2).mean


def test_the_wrapper_follows_a_recurrent_agents_memory():
    def forward(net, state, memory):
        total = memory["total"] + state
        return net(total * (1 + memory["last_action"][:, None])), {"total": total / 2}

    memory = {"total": torch.zeros(6), "last_action": torch.zeros(())}
    env = Noise(BOX, spaces.Discrete(3), 12)
    agent = linear(
        np.random.default_rng(0).normal(size=(3, 6)),
        ("logits", "memory"),
        forward=forward,
        memory=memory,
    )
    wrapped = rlxray.AttackWrapper(env, agent, "fgsm", 0.05)
    played = rlxray.rollout(rlxray.load_agent(agent, lambda: wrapped))
    clean = rlxray.rollout(rlxray.load_agent(agent, lambda: env))
    expected = rlxray.attack(
        rlxray.load_agent(agent, lambda: env),
        clean.observations,
        played.memory,
        method="fgsm",
        budget=0.05,
    )
    np.testing.assert_allclose(played.observations, expected.observations, atol=1e-6)
    assert played.observations[0] in wrapped.observation_space


@pytest.mark.parametrize("method", ATTACKS)
def test_a_state_without_a_gradient_is_left_alone_and_counted_as_a_failure(method):
    agent = linear([[0], [1]], forward=lambda net, x: net(x.clamp(-1, 1)))
    found = rlxray.attack(agent, np.float32([[0.1], [30], [-0.1]]), method=method, budget=0.02)
    assert found.succeeded.tolist() == [True, False, True] and np.isfinite(found.observations).all()


def test_the_wrapper_does_not_play_in_the_users_environment():
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("CartPole-v1"))
    rlxray.AttackWrapper(env, balancer())
    assert env.episode_count == env.episode_lengths == 0


def test_an_old_zip_takes_its_ranges_from_its_environment(zoo):
    agent = rlxray.load_agent(zoo / "ppo" / "LunarLander-v2_1")
    state = rlxray.rollout(agent, frames=1, film=False).observations
    moved = rlxray.attack(agent, state, method="fgsm").observations
    assert abs(moved - state)[0, :4] == pytest.approx([0.05, 0.05, 0.2, 0.2], rel=1e-4)
