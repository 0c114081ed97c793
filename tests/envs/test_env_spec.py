"""An agent is replayed in the environment that it trained in, or not at all."""

import json

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import rlxray
from rlxray.envs.capture import spec_of
from rlxray.envs.description import describe
from rlxray.envs.spec import EnvSpec, WrapperSpec

gym.register_envs(ale_py)
gym.register(
    "tests/LikeMinAtar-v0",
    lambda game: gym.make("CartPole-v1").unwrapped,
    kwargs={"game": "breakout"},
)
KEYS = st.sampled_from(["g", "size", "map", "mode", "tuple", "dtype"])
OPTIONS = st.dictionaries(
    KEYS,
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("abc .-"),
        lambda inner: st.lists(inner, max_size=3) | st.tuples(inner, inner),
        max_leaves=6,
    ),
)


def trajectory(env, steps=70):
    env.action_space.seed(0)
    seen = [env.reset(seed=0)[0]]
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        seen += [observation, reward, terminated, truncated]
        if terminated or truncated:
            seen.append(env.reset(seed=1)[0])
    return seen


def recorded(folder, env, /, **loading):
    """The last checkpoint of a network that was recorded in `env`."""
    vector = isinstance(env, gym.vector.VectorEnv)
    sees = env.single_observation_space if vector else env.observation_space
    does = env.single_action_space if vector else env.action_space
    module = nn.Sequential(nn.Flatten(), nn.Linear(*map(gym.spaces.flatdim, (sees, does))))
    outputs = "mean" if isinstance(does, gym.spaces.Box) else "q"
    with rlxray.Recorder(folder, module, outputs) as recorder:
        env = recorder.watch(env)
        env.reset(), env.step(env.action_space.sample())
    env.close()
    return rlxray.load_agent(folder, agent=module, **loading)


@given(OPTIONS, st.none() | st.lists(st.builds(WrapperSpec, KEYS, OPTIONS), max_size=3).map(tuple))
def test_a_spec_survives_json(options, wrappers):
    spec = EnvSpec("A-v0", options, wrappers)
    assert EnvSpec.from_json(json.loads(json.dumps(spec.as_json()))) == spec


ENVIRONMENTS = {
    "options": lambda: gym.make("Pendulum-v1", g=2, max_episode_steps=50),
    "no limit": lambda: gym.make("Pendulum-v1").unwrapped,
    "own limit": lambda: wrappers.TimeLimit(gym.make("Pendulum-v1"), 20),
    "stack": lambda: wrappers.FrameStackObservation(
        wrappers.RescaleAction(gym.make("Pendulum-v1"), np.float32([0]), np.float32([1])), 3
    ),
    "map": lambda: wrappers.FlattenObservation(
        gym.make("FrozenLake-v1", desc=["SF", "HG"], is_slippery=False)
    ),
    "atari": lambda: wrappers.AtariPreprocessing(
        gym.make("ALE/Pong-v5", frameskip=1), frame_skip=2, screen_size=42
    ),
}


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_checkpoint_plays_where_it_was_recorded(tmp_path, name):
    agent = recorded(tmp_path, ENVIRONMENTS[name]())
    np.testing.assert_equal(trajectory(agent.make_env()), trajectory(ENVIRONMENTS[name]()))


@pytest.mark.parametrize("vector", [gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv])
def test_the_members_of_a_vector_are_asked_even_if_they_hold_a_lambda(tmp_path, vector):
    def make():
        counted = wrappers.RecordEpisodeStatistics(ENVIRONMENTS["options"]())
        return wrappers.TransformReward(counted, lambda reward: reward / 10)

    agent = recorded(tmp_path, vector([make, make]))
    np.testing.assert_equal(trajectory(agent.make_env()), trajectory(ENVIRONMENTS["options"]()))


def test_a_wrapper_that_cannot_be_rebuilt_is_asked_for(tmp_path):
    def make():
        return wrappers.TransformObservation(gym.make("CartPole-v1"), np.negative, None)

    with pytest.raises(rlxray.InputError, match=r"TransformObservation.*--env file\.py:function"):
        rlxray.evaluate(recorded(tmp_path / "a", make()))
    assert len(rlxray.evaluate(recorded(tmp_path / "b", make(), env=make), 2).returns) == 2


def test_a_game_argument_does_not_make_an_atari_game():
    assert not spec_of(gym.make("tests/LikeMinAtar-v0")).is_atari
    assert describe(gym.make("tests/LikeMinAtar-v0")).atari is None
    assert EnvSpec("Pong-v4").is_atari and EnvSpec("ALE/Pong-v5").is_atari
