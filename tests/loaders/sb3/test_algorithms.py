"""Small agents of every algorithm, saved by SB3, must act and value exactly as SB3 does."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, TQC, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from toys import Masked, Noise

import rlxray
from rlxray._internal.trees import parts_of

VECTOR, IMAGE = spaces.Box(-1, 1, (3,)), spaces.Box(0, 255, (40, 44, 3), np.uint8)
MIXED = spaces.Dict([("speed", VECTOR), ("camera", IMAGE), ("gear", spaces.Discrete(3))])
CHOICE, TORQUE = spaces.Discrete(3), spaces.Box(-1, 3, (2,))
SMALL = {"buffer_size": 10}
SDE = {"use_sde": True}

CASES = [
    (PPO, VECTOR, CHOICE, {}),
    (PPO, spaces.Discrete(5), spaces.MultiDiscrete([2, 3]), {}),
    (PPO, spaces.MultiDiscrete([3, 4]), TORQUE, {"policy_kwargs": {"activation_fn": torch.nn.ELU}}),
    (PPO, IMAGE, CHOICE, {"policy_kwargs": {"share_features_extractor": False}}),
    (PPO, MIXED, TORQUE, SDE | {"policy_kwargs": {"squash_output": True}}),
    (A2C, VECTOR, TORQUE, SDE),
    (TRPO, VECTOR, CHOICE, {}),
    (DQN, IMAGE, CHOICE, SMALL),
    (DQN, MIXED, CHOICE, SMALL),
    (QRDQN, VECTOR, CHOICE, SMALL),
    (SAC, VECTOR, TORQUE, SMALL | SDE),
    (SAC, IMAGE, TORQUE, SMALL),
    (TQC, VECTOR, TORQUE, SMALL),
    (TD3, MIXED, TORQUE, SMALL),
    (DDPG, VECTOR, TORQUE, SMALL),
    (ARS, VECTOR, TORQUE, {"zero_policy": False}),
    (ARS, VECTOR, CHOICE, {"zero_policy": False}),
]


def shaken(model):
    """Fresh policies are nearly flat, which would hide a slip."""
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight += torch.randn_like(weight) * (0.2 if weight.numel() < 5000 else 0.01)
    return model


def saved_and_live(model, folder, env):
    model.save(folder / "model.zip")
    return rlxray.load_agent(folder / "model.zip", env), rlxray.load_agent(model, env)


@torch.no_grad()
def own_value(model, observations):
    policy = model.policy
    x = policy.obs_to_tensor(observations)[0]
    if isinstance(model, DQN):
        return policy.q_net(x).amax(1)
    if isinstance(model, QRDQN):
        return policy.quantile_net(x).mean(1).amax(1)
    if isinstance(model, TQC):
        return policy.critic(x, policy._predict(x, True)).mean((1, 2))
    if isinstance(model, SAC | TD3):
        return torch.cat(policy.critic(x, policy._predict(x, True)), 1).amin(1)
    return None if isinstance(model, ARS) else policy.predict_values(x)[:, 0]


@pytest.mark.parametrize(("algorithm", "sees", "does", "options"), CASES)
def test_actions_and_values_equal_sb3s(tmp_path, algorithm, sees, does, options):
    kind = "CnnPolicy" if sees is IMAGE else "MultiInputPolicy" if sees is MIXED else "MlpPolicy"
    model = shaken(algorithm(kind, Noise(sees, does), seed=0, **options))
    for agent in saved_and_live(model, tmp_path, lambda: Noise(sees, does)):
        played = rlxray.rollout(agent, episodes=2)
        observations = parts_of(played.observations)
        assert played.actions == pytest.approx(
            model.predict(observations, deterministic=True)[0], abs=1e-4
        )
        value = own_value(model, observations)
        assert played.decisions.value == (
            value if value is None else pytest.approx(value.numpy(), abs=1e-3, rel=1e-4)
        )
    maps = rlxray.saliency_maps(agent, played.observations[:2], stride=10)
    assert "batched" not in maps.method.values()


@pytest.mark.parametrize("options", [{}, SDE])
def test_the_spread_of_a_continuous_policy_equals_sb3s(options):
    model = shaken(PPO("MlpPolicy", Noise(VECTOR, TORQUE), seed=0, **options))
    x = torch.rand(4, 3)
    expected = model.policy.get_distribution(x).distribution.stddev
    assert torch.allclose(rlxray.load_agent(model)(x).gaussian[1].exp(), expected, atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_lstm_layers": 2},
        {"shared_lstm": True, "enable_critic_lstm": False},
        {"enable_critic_lstm": False},
    ],
)
def test_recurrent_ppo_carries_both_states(tmp_path, settings):
    settings = {"lstm_hidden_size": 8, **settings}
    model = shaken(
        RecurrentPPO("MlpLstmPolicy", Noise(VECTOR, CHOICE), policy_kwargs=settings, seed=0)
    )
    for agent in saved_and_live(model, tmp_path, lambda: Noise(VECTOR, CHOICE)):
        played = rlxray.rollout(agent, episodes=2)
        zeros = (torch.zeros(model.policy.lstm_hidden_state_shape),) * 2
        states = RNNStates(zeros, zeros)
        for t in range(len(played)):
            start = torch.tensor([float(played.step[t] == 0)])
            action, value, _, states = model.policy(
                torch.tensor(played.observations[t : t + 1]), states, start, True
            )
            assert (played.actions[t], played.decisions.value[t]) == (
                action.item(),
                pytest.approx(value.item(), abs=1e-5),
            )
        assert rlxray.saliency_maps(agent, played.observations, played.memory).critic.max() > 0


def test_maskable_ppo_applies_masks_and_leaves_them_out_of_distances(tmp_path):
    model = shaken(MaskablePPO("MlpPolicy", Masked(), seed=0))
    for agent in saved_and_live(model, tmp_path, Masked):
        played = rlxray.rollout(agent)
        masks = played.memory["action_mask"]
        expected = model.predict(played.observations, action_masks=masks, deterministic=True)[0]
        assert np.array_equal(played.actions, expected)
        assert not played.decisions.policy[~masks].any()
    before = rlxray.saliency_maps(agent, played.observations, played.memory).actor
    model.policy.action_net.weight.data[1] *= 100
    after = rlxray.saliency_maps(agent, played.observations, played.memory).actor
    assert np.array_equal(before[~masks[:, 1]], after[~masks[:, 1]])


def test_images_give_the_same_result_channels_first_or_last():
    agent = rlxray.load_agent(shaken(PPO("CnnPolicy", Noise(IMAGE, CHOICE), seed=0)))
    frames = np.random.default_rng(0).integers(256, size=(2, *IMAGE.shape), dtype=np.uint8)
    last, first = (rlxray.saliency_maps(agent, x) for x in (frames, frames.transpose(0, 3, 1, 2)))
    assert last.method == first.method == {"": "local"}
    assert last.actor == pytest.approx(first.actor, abs=1e-3 * float(first.actor.max()))


@pytest.mark.parametrize("normalise_first", [True, False])
def test_a_normalised_frame_stack_plays_as_in_sb3(tmp_path, normalise_first):
    envs = make_vec_env("Pendulum-v1")
    envs = (
        VecFrameStack(VecNormalize(envs), 3)
        if normalise_first
        else VecNormalize(VecFrameStack(envs, 3))
    )
    model = shaken(A2C("MlpPolicy", envs, seed=0).learn(100))
    normaliser = model.get_vec_normalize_env()
    normaliser.training = False
    normaliser.save(tmp_path / "vec_normalize.pkl")
    envs.seed(0)
    observation, expected = envs.reset(), []
    for _ in range(10):
        expected.append(model.predict(observation, deterministic=True)[0])
        observation = envs.step(expected[-1])[0]
    model.save(tmp_path / "a2c-Pendulum-v1.zip")
    for agent in (rlxray.load_agent(tmp_path), rlxray.load_agent(model)):
        played = rlxray.rollout(agent, frames=10, film=False)
        assert played.actions == pytest.approx(np.concatenate(expected), abs=1e-4)
        assert np.hypot(*played.observations[-1, -3:-1]) == pytest.approx(1), "in the env's units"


@pytest.fixture(scope="module")
def atari_model():
    envs = VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4"), 4)
    return DQN("CnnPolicy", envs, buffer_size=10, exploration_final_eps=0.2, seed=0)


def test_atari_frames_equal_sb3s_across_lost_lives_and_the_game_is_scored_whole(atari_model):
    played = rlxray.rollout(rlxray.load_agent(atari_model), seed=3, film=False)
    assert played.labels.play == "ε-greedy (ε = 0.2)"
    envs = VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4", seed=3), 4)
    observation, lives = envs.reset(), 0
    for seen, action in zip(played.observations, played.actions, strict=True):
        assert np.array_equal(seen, observation[0])
        observation, _, done, info = envs.step([action])
        lives += done[0]
    assert lives == 5
    assert info[0]["episode"]["r"] == played.returns[0]


@pytest.mark.parametrize("env", ["ALE/Breakout-v5", lambda: gym.make("ALE/Breakout-v5")])
def test_atari_never_skips_twice(atari_model, env):
    labels = rlxray.rollout(rlxray.load_agent(atari_model, env), frames=1).labels
    assert labels.protocol == "frame skip 4, sticky actions 0.25, all lives are played"
