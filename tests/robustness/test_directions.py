import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3 import DQN, PPO, SAC
from torch import nn
from toys import Noise, linear

import rlxray
from rlxray.robustness import sketch
from rlxray.robustness.eigen import top_eigenpairs

SEEDS = st.integers(0, 2**32)


def plain_gradients(agent, observations, temperature=1.0):
    """The definition, a state at a time, in float64."""
    module, rows = copy.deepcopy(agent.module).double(), []
    for state in torch.tensor(observations).double():
        scores = module(state.requires_grad_()[None])[0] / temperature
        rows.append(torch.autograd.grad(-scores.log_softmax(0).max(), state)[0].flatten())
    return torch.stack(rows).numpy()


def assert_matches(found, direction, eigenvalues, trace):
    assert abs(np.vdot(found.direction, direction)) >= 0.999
    assert found.eigenvalues == pytest.approx(eigenvalues, abs=1e-3 * eigenvalues.max())
    assert found.trace == pytest.approx(trace, abs=1e-3 * trace.max())


@pytest.mark.parametrize("name", ["pong_gru", "breakout_gru", "breakout_cnn"])
def test_the_public_agents(shared, public, name):
    expected = np.load(shared / "data" / "expected" / f"{name}.npz")
    agent = rlxray.load_agent(f"{public}:{name}")
    found = rlxray.unstable_directions(agent, expected["observations"], expected.get("memory"))
    assert found.direction.shape == expected["direction"].shape
    assert_matches(found, *(expected[key] for key in ("direction", "eigenvalues", "trace")))
    assert all(weight.grad is None for weight in agent.module.parameters())


@pytest.mark.parametrize("outputs", ["logits", "q"])
def test_a_linear_policy_by_hand(outputs):
    """With scores (0, 3x + 4y), g = ∓π(other) · (3, 4). Here π(other) is ¼ and ⅕."""
    states = np.float32([[np.log(3) / 3, 0], [0, -np.log(4) / 4]])
    found = rlxray.unstable_directions(linear([[0, 0], [3, 4]], outputs), states)
    assert_matches(found, [0.6, 0.8], np.array([(25 / 16 + 1) / 2, 0]), np.array([25 / 16, 1]))
    other = rlxray.unstable_directions(linear([[0, 0], [1, 0]], outputs), states)
    assert (found.quotient(found), found.quotient(other)) == pytest.approx((1, 0.36))


def test_a_continuous_policy_by_hand():
    """The rows are (2, 0) / ½ and (0, 3) / 1."""
    log_std = torch.tensor([0.5, 1]).log()
    agent = linear(
        [[2, 0], [0, 3]], ("mean", "log_std"), forward=lambda net, x: (net(x), log_std + x)
    )
    assert_matches(
        rlxray.unstable_directions(agent, np.zeros((3, 2))),
        [1, 0],
        np.array([16, 9]),
        np.full(3, 25),
    )
    assert rlxray.unstable_directions(
        linear([[2, 0], [0, 3]], "mean"), np.ones((1, 2))
    ).eigenvalues == pytest.approx([9, 4])


def test_masked_actions_are_left_out():
    agent = linear(
        [[0, 0], [2, 0], [0, 50]],
        memory={"action_mask": torch.ones(3)},
        forward=lambda net, x, _: net(x),
    )
    found = rlxray.unstable_directions(
        agent, np.float32([[0, 1]]), {"action_mask": np.float32([[1, 1, 0]])}
    )
    assert_matches(found, [1, 0], np.array([1, 0]), np.array([1]))


@settings(max_examples=40)
@given(
    SEEDS,
    st.integers(1, 5),
    st.integers(1, 8),
    st.integers(1, 4),
    st.integers(0, 3),
    st.sampled_from([0.3, 1, 5]),
)
def test_random_convolutions_against_the_plain_formula(
    seed, channels, kernel, stride, padding, temperature
):
    torch.manual_seed(seed)
    front = nn.Sequential(
        nn.Conv2d(channels, 6, (kernel, max(1, kernel - seed % 2)), stride, padding),
        nn.ELU(),
        nn.Conv2d(6, 4, 2),
        nn.Tanh(),
        nn.Flatten(),
    )
    states = torch.rand(12, channels, 21, 18)
    agent = rlxray.wrap(front.append(nn.Linear(front(states).shape[1], 3)), "logits")
    rows = plain_gradients(agent, states.numpy(), temperature)
    _, sizes, vectors = np.linalg.svd(rows, full_matrices=False)
    found = rlxray.unstable_directions(agent, states, temperature=temperature)
    assert_matches(found, vectors[0], sizes[:8] ** 2 / 12, (rows**2).sum(1))


def test_a_network_that_flattens_with_view_and_scales_in_place():
    def forward(net, frames):
        frames /= 255
        return net[1](net[0](frames).view(len(frames), -1))

    net = nn.Sequential(nn.Conv2d(2, 3, 3), nn.Linear(3 * 64, 2))
    states = np.random.default_rng(0).integers(0, 256, (5, 2, 10, 10), np.uint8)
    rows = (
        plain_gradients(rlxray.wrap(nn.Sequential(net[0], nn.Flatten(), net[1]), "q"), states / 255)
        / 255
    )
    found = rlxray.unstable_directions(rlxray.wrap(net, "q", forward=forward), states)
    assert found.trace == pytest.approx((rows**2).sum(1), rel=1e-4)


@settings(max_examples=30)
@given(
    SEEDS,
    st.sampled_from([3, 170, 400]),
    st.sampled_from([5, 200, 500]),
    st.sampled_from([0.3, 1, 4]),
)
def test_eigenpairs_equal_numpys(seed, count, width, decay):
    rows = (
        np.random.default_rng(seed).normal(size=(count, width)) / np.arange(1, width + 1) ** decay
    )
    _, sizes, expected = np.linalg.svd(rows, full_matrices=False)
    values, vectors = top_eigenpairs(rows.astype(np.float32), 8)
    assert values == pytest.approx(sizes[:8] ** 2, abs=1e-3 * sizes[0] ** 2)
    assert abs(vectors[0] @ expected[0]) > 0.999 or sizes[1] > 0.99 * sizes[0]


def test_more_states_than_fit_give_nearly_the_same(monkeypatch):
    torch.manual_seed(0)
    agent = rlxray.wrap(nn.Sequential(nn.Linear(300, 200), nn.ReLU(), nn.Linear(200, 6)), "logits")
    # They drift, so that later directions are new to the sketch.
    states = torch.randn(12_000, 300) + torch.linspace(-2, 2, 12_000)[:, None] * torch.randn(300)
    exact, other = (rlxray.unstable_directions(agent, part) for part in (states, states[:50]))
    monkeypatch.setattr(sketch, "EXACT_BYTES", 4 * 300 * 2500)
    found = rlxray.unstable_directions(agent, states)
    assert len(found.gradient_factor) + len(found.gradients) < 3400
    assert abs(found.direction @ exact.direction) > 0.999
    assert found.eigenvalues == pytest.approx(exact.eigenvalues, abs=5e-3 * exact.eigenvalues[0])
    assert found.quotient(other) == pytest.approx(exact.quotient(other), abs=2e-3)
    assert [w.cosine for w in found.drift] == pytest.approx(
        [w.cosine for w in exact.drift], abs=0.3
    )


def test_degenerate_cases_are_said_in_words():
    sure, states = linear([[0, 0], [300, 400]]), np.ones((4, 2), np.float32)
    found = rlxray.unstable_directions(sure, states)
    assert (
        "saturated" in found.notes[0]
        and not found.direction.any()
        and np.isnan(found.quotient(found))
    )
    # At this temperature π(other) is 1e-10, which 1 − π(a*) would lose in float32.
    warmer = rlxray.unstable_directions(sure, states, temperature=30)
    assert warmer.trace == pytest.approx([(500 / 30 * np.exp(-700 / 30)) ** 2] * 4, rel=1e-3)
    tied = rlxray.unstable_directions(linear([[1, 0], [0, 0.99]], "mean"), states)
    assert "no single direction stands out" in tied.notes[0]


def test_what_has_no_direction_is_not_applicable():
    detached = linear([[0], [1]], forward=lambda net, x: net(x.detach()))
    with pytest.raises(rlxray.NotApplicable, match="No gradient reaches"):
        rlxray.unstable_directions(detached, np.ones((2, 1)))
    with pytest.raises(rlxray.NotApplicable, match="category"):
        rlxray.unstable_directions(
            rlxray.load_agent(PPO("MlpPolicy", "FrozenLake-v1")), np.arange(4)
        )


@pytest.mark.parametrize(
    ("algorithm", "actions"),
    [
        (PPO, spaces.MultiDiscrete([2, 3])),
        (DQN, spaces.Discrete(3)),
        (SAC, spaces.Box(-1, 1, (2,))),
    ],
)
def test_sb3_agents_on_a_dict_against_finite_differences(algorithm, actions):
    seen = spaces.Dict(
        image=spaces.Box(0, 255, (3, 40, 40), np.uint8),
        speed=spaces.Box(-1, 1, (2,)),
        gear=spaces.Discrete(3),
    )
    options = {} if algorithm is PPO else {"buffer_size": 10}
    agent = rlxray.load_agent(
        algorithm("MultiInputPolicy", Noise(seen, actions), seed=0, **options),
        lambda: Noise(seen, actions),
    )
    state = rlxray.rollout(agent, frames=1).observations.parts
    found = rlxray.unstable_directions(agent, state)
    assert set(found.direction) == {"image", "speed"} and "gear" in found.notes[-1]

    def answer(step):
        outputs = agent(
            state | {key: state[key] + step * part for key, part in found.direction.items()}
        )
        if algorithm is SAC:
            return outputs.gaussian[0][0].double() / agent(state).gaussian[1][0].exp()
        parts = outputs.actor[0].double().split([2, 3] if algorithm is PPO else 3)
        return sum(part.log_softmax(0).max() for part in parts)

    grad = (answer(2e-3) - answer(-2e-3)) / 4e-3
    assert grad.square().sum().item() == pytest.approx(found.eigenvalues[0], rel=0.1)


def test_fourier_and_drift_find_what_was_planted():
    stripes, flat = np.tile(np.cos(np.pi / 2 * np.arange(16)), 16), np.ones(256)

    def forward(net, frames):
        return torch.where(frames.mean((1, 2)) > 0, *net(frames.flatten(1)).T)[:, None]

    agent = linear(np.stack([3 * stripes, flat]), "mean", forward=forward)
    found = rlxray.unstable_directions(
        agent, np.repeat([1.0, -1], 40)[:, None, None] * np.ones((16, 16))
    )
    waves = found.fourier[""]
    assert np.argwhere(waves.magnitude > 0.5).tolist() == [[8, 4], [8, 12]]
    assert waves.radii[waves.profile.argmax()] == 0.25
    assert [window.cosine for window in found.drift] == pytest.approx([1] * 4 + [0] * 4, abs=1e-4)
