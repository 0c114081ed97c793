"""Shapley values, against the permutation formula."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from toys import balancer, linear, spot_agent

import rlxray


class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, 16), nn.Tanh(), nn.Linear(16, 4)).double()

    def forward(self, x):
        out = self.layers(2 * x)
        return out[:, :3], out[:, 3]


def case(width, seed=0, rows=5):
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    return Net(width), rng.normal(size=(3, width)), rng.normal(size=(rows, width))


def by_formula(f, state, reference, groups):
    values, orders = np.zeros(len(groups)), list(permutations(range(len(groups))))
    for order in orders:
        mixed = reference.copy()
        for group in order:
            before = f(torch.tensor(mixed)).mean().item()
            mixed[:, groups[group]] = state[groups[group]]
            values[group] += f(torch.tensor(mixed)).mean().item() - before
    return values / len(orders)


@settings(max_examples=12)
@given(st.integers(1, 4), st.integers(1, 6), st.integers(0, 99))
def test_every_output_equals_the_formula(width, rows, seed):
    net, states, usual = case(width, seed, rows)
    alone = [[k] for k in range(width)]
    for outputs, asked, f in (
        ("logits", {"action": 2, "versus": 0}, lambda x: net(x)[0][:, 2] - net(x)[0][:, 0]),
        ("mean", {"action": 1}, lambda x: net(x)[0][:, 1]),
        ("logits", {"action": "value"}, lambda x: net(x)[1]),
    ):
        agent = rlxray.wrap(net, (outputs, "value"))
        why = rlxray.shapley_values(agent, states, reference=usual, **asked)
        expected = [by_formula(f, state, usual, alone) for state in states]
        assert why.exact and why.values == pytest.approx(np.array(expected), abs=1e-9)


def test_a_group_is_one_player():
    net, states, usual = case(5)
    agent = rlxray.wrap(net, ("mean", "_"), feature_names=list("abcde"))
    why = rlxray.shapley_values(agent, states[0], reference=usual, action=0, groups={"g": ["b", 4]})
    expected = by_formula(lambda x: net(x)[0][:, 0], states[0], usual, [[0], [1, 4], [2], [3]])
    assert why.names == ["a", "g", "c", "d"] and why.values[0] == pytest.approx(expected)


def test_sampled_orders_come_close_and_add_up_exactly():
    net, states, usual = case(10, rows=7)
    agent = rlxray.wrap(net, ("logits", "_"))
    exact = rlxray.shapley_values(agent, states, reference=usual).values
    why = rlxray.shapley_values(agent, states, reference=usual, permutations=2000)
    assert not why.exact and np.abs(why.values - exact).max() < 0.02 * np.abs(exact).max()
    assert why.values.sum(1) == pytest.approx(exact.sum(1))
    alone = rlxray.shapley_values(agent, states[1], reference=usual, permutations=2000)
    assert alone.values[0] == pytest.approx(why.values[1])


def test_many_features_of_a_linear_policy_get_their_own_terms():
    rng = np.random.default_rng(0)
    weights, states, usual = (rng.normal(size=(n, 40)) for n in (2, 4, 300))
    why = rlxray.shapley_values(linear(weights), states, reference=usual, action=0, versus=1)
    assert why.values == pytest.approx((states - usual.mean(0)) * np.subtract(*weights), abs=1e-4)


def test_a_masked_action_is_no_rival():
    agent = rlxray.wrap(
        nn.Identity(),
        "logits",
        forward=lambda net, x: x.masked_fill(torch.tensor([False, True, False]), -torch.inf),
    )
    why = rlxray.shapley_values(agent, [[3.0, 9, 1]], reference=np.zeros((1, 3)))
    assert why.targets == ["action 0 over action 2"] and why.values[0] == pytest.approx([3, 0, -1])
    with pytest.raises(rlxray.InputError, match="masked in frame 0"):
        rlxray.shapley_values(agent, [[3.0, 9, 1]], reference=np.zeros((1, 3)), versus=1)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"action": 7}, "numbered from 0 to 1"),
        ({"action": "jump"}, "jump"),
        ({"reference": np.zeros((3, 5))}, "finite rows of shape"),
        ({"groups": {"a": [0], "b": [0]}}, "two groups"),
        ({"action": "value", "versus": 0}, "leave it out"),
    ],
)
def test_bad_requests_are_named(options, said):
    with pytest.raises(rlxray.InputError, match=said):
        rlxray.shapley_values(balancer(), np.ones((2, 4)), **options)


def test_an_image_has_no_features():
    with pytest.raises(rlxray.NotApplicable, match="saliency_maps"):
        rlxray.shapley_values(spot_agent(), rlxray.rollout(spot_agent(), frames=2, film=False))


def test_a_reference_frees_vector_saliency_from_the_other_frames():
    agent, usual = linear([[1.0, 2], [0, 0]]), np.array([[0.0, 2], [2, 0]])
    for others in ([], [[9.0, -9]]):
        maps = rlxray.saliency_maps(agent, np.array([[4.0, 2], *others]), reference=usual)
        assert maps.actor[0] == pytest.approx([3**2 / 2, 2**2 / 2])


def test_fading_to_the_background_equals_the_plain_formula():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(2, 4, 5, 2), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 18 * 18, 3))
    frames = np.tile(np.random.default_rng(0).random((2, 40, 40), np.float32), (6, 1, 1, 1))
    for t, frame in enumerate(frames):
        frame[t % 2, 3 + t, 2 * t] = 9
    maps = rlxray.saliency_maps(rlxray.wrap(net, "logits"), frames, baseline="background")
    expected, distances = np.zeros((8, 8)), np.arange(40) - np.arange(0, 40, 5)[:, None]
    bells = np.exp(-(distances**2) / 50) * (np.abs(distances) <= 20)
    for i, j in np.ndindex(8, 8):
        faded = frames[4] + np.outer(bells[i], bells[j]) * (np.median(frames, 0) - frames[4])
        expected[i, j] = (
            net(torch.tensor(np.stack([frames[4], faded])).float())
            .diff(dim=0)
            .square()
            .sum()
            .item()
            / 2
        )
    assert maps.method == {"": "local"}
    assert maps.actor[4] == pytest.approx(expected, abs=1e-4 * expected.max())


@settings(max_examples=15)
@given(st.integers(5, 9), st.integers(1, 30), st.integers(0, 99))
def test_an_estimate_is_exact_for_pairs_and_gives_an_unused_feature_zero(width, budget, seed):
    rng = np.random.default_rng(seed)
    pairs, states, usual = (rng.normal(size=(n, width)) for n in (width, 2, 3))
    pairs[2], pairs[:, 2] = 0, 0

    def values(f, **options):
        agent = rlxray.wrap(lambda x: f(((x @ pairs) * x).sum(1, keepdims=True)), ("mean",))
        return rlxray.shapley_values(agent, states, reference=usual, action=0, **options).values

    budget *= 6
    assert values(np.positive, permutations=budget) == pytest.approx(values(np.positive), abs=1e-3)
    assert not values(np.tanh, permutations=budget)[:, 2].any()


def test_a_chosen_design_beats_random_orders_at_the_same_cost(monkeypatch):
    net, states, usual = case(12, rows=10)
    agent = rlxray.wrap(net, ("logits", "_"))
    exact = rlxray.shapley_values(agent, states, reference=usual).values

    def error():
        found = rlxray.shapley_values(agent, states, reference=usual, permutations=160).values
        return np.linalg.norm(found - exact)

    chosen = error()
    monkeypatch.setattr("rlxray.attribution.coalitions.MOST_COALITIONS", 1)
    assert chosen < 0.6 * error()
