"""The pieces of the trainers, each against a slow or hand-made answer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rlxray._internal.errors import InputError
from rlxray._internal.trees import map_leaves
from rlxray.envs.grey_screens import atari_screens
from rlxray.envs.make import env_maker, open_env
from rlxray.networks.catalogue import build_network
from rlxray.training import robust
from rlxray.training.rainbow import projected
from rlxray.training.replay_buffer import ReplayBuffer
from rlxray.training.settings import RainbowSettings, choose_settings
from rlxray.training.vector_env import StepResult, TrainingEnvs, VectorFrameStack, vector_of

SMALL = RainbowSettings(n_envs=2, buffer_size=64, batch_size=200, gamma=0.5)


def filled(options, steps, rng):
    """Each frame is its own step's number, and each action names its step and game."""
    replay, history, idle = (
        ReplayBuffer(options, torch.zeros((2, 1, 1), dtype=torch.uint8)),
        [],
        np.zeros(2, bool),
    )
    for now in range(steps):
        over = (rng.random(2) < 0.2) & ~idle
        terminal = (rng.random(2) < np.where(over, 0.5, 0.1)) & ~idle
        history.append(StepResult(rng.random(2, np.float32), terminal, over, idle))
        replay.add(2 * now + np.arange(2), history[-1], torch.full((2, 1, 1), now + 1))
        idle = over
    return replay, history


@settings(max_examples=40)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(6, 200), st.integers(0, 99))
def test_replay_gives_what_a_plain_list_of_steps_would(stack, n_step, steps, seed):
    rng = np.random.default_rng(seed)
    replay, history = filled(replace(SMALL, stack=stack, n_step=n_step), steps, rng)

    def frames_at(now, episode):
        first = max((t + 1 for t in range(now) if history[t].idle[episode]), default=0)
        return [max(first, now - age) for age in reversed(range(stack))]

    batch = map_leaves(torch.Tensor.numpy, replay.sample(1.0, rng))
    for row, name in enumerate(batch.actions):
        now, episode = divmod(name, 2)
        assert not history[now].idle[episode]
        reward = 0
        for taken, step in enumerate(history[now : now + n_step], 1):
            reward += 0.5 ** (taken - 1) * step.rewards[episode]
            if step.terminal[episode] or step.over[episode]:
                break
        assert batch.rewards[row] == pytest.approx(reward, rel=1e-5)
        assert batch.discounts[row] == (0 if step.terminal[episode] else 0.5**taken)
        assert batch.states[row].ravel().tolist() == frames_at(now, episode)
        assert batch.reached[row].ravel().tolist() == frames_at(now + taken, episode)


def test_steps_are_drawn_and_weighted_by_the_root_of_their_error():
    rng = np.random.default_rng(0)
    replay, _ = filled(replace(SMALL, batch_size=40_000), 12, rng)
    first = replay.sample(1.0, rng)
    replay.prioritise(first.places, (first.actions + 1.0) ** 2)
    batch = map_leaves(torch.Tensor.numpy, replay.sample(0.5, rng))
    names, counts = np.unique(batch.actions, return_counts=True)
    assert counts / 40_000 == pytest.approx((names + 1) / (names + 1).sum(), abs=0.005)
    assert batch.weights == pytest.approx(np.sqrt((names[0] + 1) / (batch.actions + 1)), rel=1e-3)


def test_atoms_are_split_between_their_neighbours():
    probs = torch.tensor([[0.2, 0.3, 0.5]] * 3)  # At −10, 0 and 10.
    found = projected(probs, torch.tensor([1.0, 2.5, 30]), torch.tensor([0.5, 0, 1]))
    expected = [[0.08, 0.12 + 0.27 + 0.2, 0.03 + 0.3], [0, 0.75, 0.25], [0, 0, 1]]
    assert found.numpy() == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("name", ["cnn", "ife"])
def test_robust_losses_are_the_formulas_at_no_radius_and_grow_with_it(name):
    torch.manual_seed(0)
    network = build_network(name, {"actions": 3, "stack": 1, "q": True})
    states, actions = torch.rand(6, 1, 84, 84) * 255, torch.arange(6) % 3
    q = network(states)[0].detach()
    ranked = q.sort(1).values
    plain = robust.sa_loss(network, states, q, 0.0).detach()
    assert plain == pytest.approx((ranked[:, 1] - ranked[:, 2]).clamp_min(-1), abs=1e-5)
    assert robust.radial_loss(network, states, q, actions, 0.0).max() == 0
    assert (robust.sa_loss(network, states, q, 1.0) > plain).all()


def test_interval_bounds_hold_against_an_attack_and_are_exact_where_the_network_is_linear():
    torch.manual_seed(0)
    network = build_network("cnn", {"actions": 2, "stack": 1, "q": True})
    states = (50 + torch.rand(4, 1, 84, 84) * 100).requires_grad_()

    def lead_of_first(frames):
        q = network(frames)[0]
        return q[:, 0] - q[:, 1]

    for linear in (False, True):
        if linear:
            for weight in network.parameters():
                weight.data = weight.data.abs() / 4
            network.actor.weight.data[1], network.actor.bias.data[1] = 0, 0
        lead = lead_of_first(states)
        slope = torch.autograd.grad(lead.abs().sum(), states)[0]
        gap = -(lead.sign() * lead_of_first(states - 60**linear / 2 * slope.sign())).detach()
        q, radius = network(states)[0].detach(), 60**linear / 2
        found = robust.radial_loss(network, states.detach(), q, q.argmax(1), radius).detach()
        expected = lead.abs().detach() * (gap + lead.abs().detach() / 2).relu()
        if linear:
            assert found == pytest.approx(expected, rel=1e-3)
        else:
            assert (found >= expected).all()
            assert (robust.sa_loss(network, states.detach(), q, radius) >= gap).all()


def test_an_atari_agent_plays_on_the_frames_that_it_was_trained_on():
    make_env = env_maker("BreakoutNoFrameskip-v4")
    envs = TrainingEnvs(VectorFrameStack(vector_of(make_env, "atari", 1), 4), atari=True, seed=0)
    single = atari_screens(open_env(make_env), 84, 4, 4)
    seen = single.reset(seed=0)[0]
    assert np.abs(seen - envs.frames[0].astype(int)).mean() < 0.1
    steps = []
    while not envs.returns:
        steps.append(envs.step(np.array([1])))
    assert sum(step.terminal[0] for step in steps) == 5 and sum(step.over[0] for step in steps) == 1


def test_the_papers_preset_and_bad_settings():
    paper = choose_settings("rainbow", "paper", True, {"total_steps": 1e6})
    assert (paper.n_envs, paper.batch_size, paper.buffer_size) == (64, 512, 2**20)
    assert paper.full and not paper.centre and repr(paper.total_steps) == "1000000"
    for given_, message in [
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"gamma": 1.5}, "at most 1"),
        ({"n_envs": 0}, "cannot be 0"),
        ({"stack": 1.5}, "whole number"),
        ({"full": 1}, "true or false"),
        ({"network": "s3ta"}, "Use a3c"),
        ({"learning_rate": float("nan")}, "finite"),
    ]:
        with pytest.raises(InputError, match=message):
            choose_settings("rainbow", "laptop", False, given_)
