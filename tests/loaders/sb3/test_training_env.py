"""An SB3 agent sees in play what it saw in training."""

from functools import partial

import gymnasium as gym
import huggingface_hub
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch
import yaml
from gymnasium import spaces
from huggingface_hub.utils import filter_repo_objects
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.atari_wrappers import AtariWrapper, MaxAndSkipEnv
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize
from toys import Noise

import rlxray
from rlxray.loaders.sb3.known_classes import is_known

QUICK = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "seed": 0}
IDLE = {"buffer_size": 10, "learning_starts": 10**6, "policy_kwargs": {"net_arch": []}}


def frames_in_a_step(env):
    env.reset(seed=0)
    before = env.unwrapped.ale.getEpisodeFrameNumber()
    env.step(0)
    return env.unwrapped.ale.getEpisodeFrameNumber() - before


def live_and_saved(model, folder, steps=16):
    model.learn(steps, rlxray.sb3.Callback(folder))
    return rlxray.load_agent(model), rlxray.load_agent(folder)


@pytest.mark.parametrize(
    ("game", "options", "frames", "sticky"),
    [
        ("PongNoFrameskip-v4", {"frame_skip": 2, "screen_size": 48}, 2, "no sticky"),
        ("PongNoFrameskip-v4", {"action_repeat_probability": 0.3}, 4, "sticky actions 0.3"),
        ("ALE/Pong-v5", {"frame_skip": 1}, 4, "sticky actions 0.25"),
        ("ALE/Pong-v5", {}, 16, "sticky actions 0.25"),
    ],
)
def test_the_atari_wrappers_options_are_kept(tmp_path, game, options, frames, sticky):
    envs = VecFrameStack(make_atari_env(game, wrapper_kwargs=options), 2)
    for agent in live_and_saved(DQN("CnnPolicy", envs, **IDLE), tmp_path):
        assert frames_in_a_step(agent.make_env()) == frames
        protocol = rlxray.rollout(agent, frames=1, film=False).labels.protocol
        assert f"frame skip {frames}," in protocol and sticky in protocol


def test_a_zoo_agent_on_v5_keeps_the_games_own_skip_and_a_bare_zip_asks(tmp_path):
    env = AtariWrapper(gym.make("ALE/Pong-v5"), frame_skip=1)
    DQN("CnnPolicy", env, **IDLE).save(tmp_path / "ALE-Pong-v5")
    with pytest.raises(rlxray.InputError, match="every 4th frame or every 16th"):
        rlxray.evaluate(rlxray.load_agent(tmp_path))
    assert frames_in_a_step(rlxray.load_agent(tmp_path, "ALE/Pong-v5").make_env()) == 4
    wrapper = {"stable_baselines3.common.atari_wrappers.AtariWrapper": {"frame_skip": 1}}
    (tmp_path / "args.yml").write_text("env: ALE/Pong-v5")
    (tmp_path / "config.yml").write_text(yaml.dump({"env_wrapper": [wrapper]}))
    assert frames_in_a_step(rlxray.load_agent(tmp_path).make_env()) == 4


@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("ALE/Breakout-v5", {"frame_skip": 1}),
        ("ALE/Breakout-v5", {}),
        ("BreakoutNoFrameskip-v4", {}),
    ],
)
def test_an_atari_monitors_steps_are_the_agents(tmp_path, game, options):
    envs = make_atari_env(game, seed=0, monitor_dir=tmp_path, wrapper_kwargs=options)
    model = DQN("CnnPolicy", envs, tensorboard_log=tmp_path, seed=0, **IDLE)
    model.learn(700, rlxray.sb3.Callback(tmp_path.with_name(f"{tmp_path.name}-true")), 1)
    envs.close()
    true = rlxray.open_run(f"{tmp_path}-true").episodes["step"].to_numpy()
    assert rlxray.open_run(tmp_path).episodes["step"].to_numpy() == pytest.approx(true, 0.1, 45)


@pytest.mark.parametrize("vector", [None, partial(SubprocVecEnv, start_method="fork")])
def test_a_repeat_and_options_outside_atari_are_kept(tmp_path, vector):
    def make():
        return MaxAndSkipEnv(gym.make("Pendulum-v1", g=2, max_episode_steps=30), skip=3)

    envs = make_vec_env(make, vec_env_cls=vector)
    for agent in live_and_saved(PPO("MlpPolicy", envs, **QUICK), tmp_path):
        assert agent.make_env().unwrapped.g == 2
        assert rlxray.evaluate(agent, 1).lengths.tolist() == [10]
    envs.close()


def test_actions_count_from_zero_as_sb3_sends_them():
    sent = []

    class FromOne(Noise):
        def step(self, action):
            sent.append(int(action))
            return super().step(action)

    make = partial(FromOne, spaces.Box(-1, 1, (3,)), spaces.Discrete(3, start=1))
    model = PPO("MlpPolicy", Noise(spaces.Box(-1, 1, (3,)), spaces.Discrete(3)), **QUICK)
    model.policy.action_space = make().action_space
    played = rlxray.rollout(rlxray.load_agent(model, make), frames=20)
    assert sent == model.predict(played.observations, deterministic=True)[0].tolist()


def test_the_best_model_takes_a_normaliser_of_its_own_training(tmp_path):
    envs, tests = (VecNormalize(make_vec_env("Pendulum-v1")) for _ in range(2))
    callbacks = [
        CheckpointCallback(32, tmp_path, save_vecnormalize=True),
        EvalCallback(tests, n_eval_episodes=1, eval_freq=64, best_model_save_path=tmp_path),
    ]
    PPO("MlpPolicy", envs, **QUICK).learn(96, callbacks)
    agent = rlxray.load_agent(tmp_path / "best_model.zip", "Pendulum-v1")
    assert "rl_model_vecnormalize_64_steps.pkl" in agent.notes[0]
    for file in tmp_path.glob("*_steps.zip"):
        file.unlink()
    with pytest.raises(rlxray.InputError, match="unclear which normaliser"):
        rlxray.load_agent(tmp_path / "best_model.zip")


@pytest.mark.parametrize(
    ("address", "revision"),
    [
        ("a/b@refs/pr/1", "refs/pr/1"),
        ("a/b@v1/model.zip", "v1"),
        ("a/b@refs%2Fpr%2F1", "refs/pr/1"),
    ],
)
def test_the_hub_is_asked_for_the_revision_and_any_normaliser(
    tmp_path, monkeypatch, address, revision
):
    wanted = ["model.zip", "VecNormalize.pkl", "env_stats.pkl", "vec_normalize.pkl"]
    asked = []

    def download(repository, revision, **patterns):
        files = filter_repo_objects([*wanted, "train.py", "replay_buffer.pkl"], **patterns)
        asked.append((repository, revision, list(files)))
        return tmp_path

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "model")
    rlxray.load_agent(f"hf://{address}")
    assert asked == [("a/b", revision, wanted)]


def test_every_policy_that_sb3_ships_is_known():
    exported = [*vars(stable_baselines3).values(), *vars(sb3_contrib).values()]
    policies = {p for each in exported for p in getattr(each, "policy_aliases", {}).values()}
    assert len(policies) > 20
    assert [p for p in policies if not is_known(p.__module__, p.__name__)] == []


def test_crossq_acts_as_it_does_in_sb3(tmp_path):
    settings = {"learning_starts": 20, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}
    model = sb3_contrib.CrossQ("MlpPolicy", "Pendulum-v1", seed=0, **settings).learn(40)
    model.save(tmp_path / "model")
    states = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    agent = rlxray.load_agent(tmp_path / "model")
    with agent.analysing():
        expected = torch.tensor(model.predict(states, deterministic=True)[0])
        torch.testing.assert_close(agent(states).actor, expected)
