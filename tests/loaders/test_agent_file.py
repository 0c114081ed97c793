import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import balancer

import rlxray
from rlxray.demo.tour import PONG_CNN

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "agent-v1.safetensors"


def with_card(path, **changes):
    with safetensors.safe_open(VERSION_1, "pt") as file:
        card = json.loads(file.metadata()["rlxray"]) | changes
    safetensors.torch.save_file(
        safetensors.torch.load_file(VERSION_1), path, {"rlxray": json.dumps(card)}
    )
    return path


def test_a_version_1_file_opens_and_answers_as_it_did():
    agent = rlxray.load_agent(VERSION_1)
    logits = agent(np.linspace(0, 255, 2 * 20 * 20).reshape(1, 2, 20, 20)).actor
    assert logits[0].tolist() == pytest.approx([-0.411901, 0.973494], abs=1e-5)
    played = rlxray.rollout(agent, frames=3)
    assert played.observations.shape == (3, 2, 20, 20)
    assert (played.labels.environment, played.labels.play) == ("CartPole-v1", "sampled")


def test_the_shipped_student_is_small_wins_and_plays_its_own_way():
    assert PONG_CNN.stat().st_size < 2_000_000
    assert {t.dtype for t in safetensors.torch.load_file(PONG_CNN).values()} == {torch.float16}
    scores = rlxray.evaluate(rlxray.load_agent(PONG_CNN), 2, seed=100)
    assert scores.labels.play == "greedy"
    assert scores.returns.min() > 10


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 99}, "Upgrade rlxray"),
        ({"network": "os.system"}, "no network 'os.system'"),
        ({"environment": "antigravity:Env-v0"}, "no environment"),
        ({"network_options": {"actions": 2, "size": 10**6}}, "size mismatch"),
        ({"preprocessing_options": {"size": 10**9, "stack": 2, "repeat": 1}}, "outside 1 to"),
    ],
)
def test_a_bad_card_is_refused(tmp_path, changes, message):
    with pytest.raises(rlxray.InputError, match=message):
        rlxray.rollout(
            rlxray.load_agent(with_card(tmp_path / "a.safetensors", **changes)), frames=1
        )


@settings(max_examples=60)
@given(place=st.integers(0, 1400), byte=st.integers(0, 255), cut=st.booleans())
def test_a_damaged_file_opens_or_gives_a_message(tmp_path, place, byte, cut):
    data = VERSION_1.read_bytes()
    path = tmp_path / "a.safetensors"
    path.write_bytes(data[:place] + (b"" if cut else bytes([byte]) + data[place + 1 :]))
    try:
        assert rlxray.load_agent(path).outputs == ("logits", "value")
        assert not cut
    except rlxray.InputError as error:
        assert len(str(error)) > 20


def test_a_student_learns_its_teacher_and_opens_from_its_path(tmp_path):
    def make_env():
        return gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=20)

    # This teacher always pushes right, which is learnt in a few updates.
    teacher = balancer(
        make_env=make_env, forward=lambda _, x: (torch.tensor([0.0, 3]).expand(len(x), 2), x[:, 0])
    )
    before = torch.get_rng_state()
    rlxray.distill(teacher, tmp_path / "student.safetensors", rounds=2, frames=64, episodes=1)
    assert torch.equal(before, torch.get_rng_state())
    student = rlxray.load_agent(tmp_path / "student.safetensors")
    assert student.make_env().spec.max_episode_steps == 20
    assert rlxray.rollout(student).decisions.policy[:, 1].min() > 0.9


@pytest.mark.parametrize(
    ("version", "action", "gravity", "length"), [(1, -0.009917, 10, 200), (2, -0.015603, 2, 50)]
)
def test_a_stored_sb3_checkpoint_acts_as_its_model_did(version, action, gravity, length):
    agent = rlxray.load_agent(VERSION_1.with_name(f"sb3-checkpoint-v{version}.safetensors"))
    assert agent(np.array([[1, 0, 0.5]])).actor.item() == pytest.approx(action, abs=1e-6)
    assert agent.make_env().unwrapped.g == gravity
    assert rlxray.evaluate(agent, 1).lengths.tolist() == [length]


@pytest.mark.parametrize(("version", "features", "q"), [(1, 4, [6, 22]), (2, 8, [28, 92])])
def test_a_stored_checkpoint_fills_the_users_network(version, features, q):
    stored = VERSION_1.with_name(f"own-checkpoint-v{version}.safetensors")
    agent = rlxray.load_agent(stored, agent=torch.nn.Linear(features, 2))
    assert agent(np.ones((1, features))).actor.tolist() == [q]
    played = rlxray.rollout(agent, film=False)
    assert played.observations.shape[1:] == (features,) and (version == 1 or len(played) <= 7)
    assert any("none are assumed" in note for note in agent.notes) == (version == 1)
