"""Recording Stable-Baselines3."""

import copy
import pickle
import random
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from toys import Masked, Noise

import rlxray
from rlxray._internal.errors import RecordingWarning
from rlxray.runs.run import rows_of

pytestmark = pytest.mark.filterwarnings("error::rlxray._internal.errors.RecordingWarning")
SMALL = {"policy_kwargs": {"net_arch": [16, 16]}}
ON = SMALL | {"n_steps": 64, "batch_size": 32, "n_epochs": 2}
OFF = SMALL | {"learning_starts": 50, "batch_size": 16, "buffer_size": 2000, "train_freq": 4}
MIXED = spaces.Dict(image=spaces.Box(0, 255, (3, 40, 40), np.uint8), speed=spaces.Box(-1, 1, (2,)))
MODELS = {
    "ppo": lambda: PPO("MlpPolicy", make_vec_env("CartPole-v1", 2), seed=1, **ON),
    "sde": lambda: PPO(
        "MlpPolicy", VecNormalize(make_vec_env("Pendulum-v1", 2)), use_sde=True, seed=1, **ON
    ),
    "a2c": lambda: A2C("MlpPolicy", make_vec_env("FrozenLake-v1", 4), seed=1),
    "dqn": lambda: DQN("MlpPolicy", "CartPole-v1", seed=1, **OFF),
    # SAC writes into its policy_kwargs.
    "sac": lambda: SAC("MlpPolicy", "Pendulum-v1", seed=1, **copy.deepcopy(OFF)),
    "td3": lambda: TD3("MlpPolicy", "Pendulum-v1", seed=1, **copy.deepcopy(OFF)),
    "dict": lambda: PPO(
        "MultiInputPolicy", Noise(MIXED, spaces.MultiDiscrete([2, 3])), seed=1, **ON
    ),
    "lstm": lambda: RecurrentPPO(
        "MlpLstmPolicy", "CartPole-v1", seed=1, **ON | {"policy_kwargs": {"lstm_hidden_size": 8}}
    ),
    "masked": lambda: MaskablePPO("MlpPolicy", Masked(), seed=1, **ON),
}


class At(BaseCallback):
    def __init__(self, step, action):
        super().__init__()
        self.step, self.action = step, action

    def _on_step(self):
        if self.num_timesteps == self.step:
            self.action(self.model)
        return True


def record(model, folder, steps=384, *others, **options):
    model.learn(steps, [rlxray.sb3.Callback(folder), *others], **options)
    return rlxray.open_run(folder)


def rows(table, **equal):
    return [row for row in table.to_pylist() if all(row[k] == v for k, v in equal.items())]


@pytest.mark.parametrize("name", MODELS)
def test_training_is_bit_identical_and_the_last_checkpoint_is_its_result(name, tmp_path):
    def outcome(callback):
        model = MODELS[name]().learn(384, callback)
        return model, (random.random(), np.random.rand(), torch.rand(1).item())

    (plain, draws), (model, same_draws) = outcome(None), outcome(rlxray.sb3.Callback(tmp_path))
    torch.testing.assert_close(model.policy.state_dict(), plain.policy.state_dict(), rtol=0, atol=0)
    assert draws == same_draws

    run = rlxray.open_run(tmp_path)
    kinds = set(run.layers["kind"].to_pylist())
    assert kinds >= {"weight", "bias", "gradient", "update", "activation"}
    assert len(run.states) > 30 and run.settings["algorithm"] == type(model).__name__
    saved, live = rlxray.load_agent(tmp_path), rlxray.load_agent(model)
    states = model.get_env().reset()
    torch.testing.assert_close(saved(states).actor, live(states).actor)
    assert rlxray.write_report(tmp_path / "run.html", run).stat().st_size > 0


def test_episodes_equal_the_monitors(tmp_path):
    env = Monitor(gym.make("CartPole-v1", max_episode_steps=15))
    episodes = record(PPO("MlpPolicy", env, seed=0, **ON), tmp_path).episodes.to_pydict()
    assert episodes["return"] == env.get_episode_rewards()
    assert episodes["step"] == np.cumsum(env.get_episode_lengths()).tolist()
    timeouts = np.array(episodes["truncated"])
    assert timeouts.any() and (np.array(episodes["length"])[timeouts] == 15).all()
    assert episodes["terminated"] == (~timeouts).tolist()
    # SB3 adds the bootstrap value to a timeout's reward, in place.
    assert episodes["reward"] == episodes["return"]


def test_the_true_score_is_kept_beside_the_learners_reward(tmp_path):
    shaped = partial(gym.wrappers.TransformReward, func=lambda reward: -3 * reward)
    envs = make_vec_env("CartPole-v1", wrapper_class=shaped)
    episodes = record(PPO("MlpPolicy", envs, **ON), tmp_path).episodes
    assert episodes["return"].to_pylist() == episodes["length"].to_pylist()
    assert episodes["reward"].to_pylist() == [-3 * n for n in episodes["length"].to_pylist()]


def test_an_atari_episode_is_a_whole_game_with_its_unclipped_score(tmp_path):
    envs = make_atari_env("SpaceInvadersNoFrameskip-v4", seed=0)
    model = DQN("CnnPolicy", VecFrameStack(envs, 4), buffer_size=50, learning_starts=10**6, seed=0)
    run = record(model, tmp_path, 1300)
    games = envs.env_method("get_episode_rewards")[0]
    assert games and run.episodes["return"].to_pylist() == games
    assert all(e["reward"] <= e["return"] / 5 for e in run.episodes.to_pylist())
    assert run.states["picture"][0].as_py().startswith(b"\x89PNG")


def test_gradients_are_those_before_clipping(tmp_path):
    model, seen = A2C("MlpPolicy", "CartPole-v1", max_grad_norm=1e-6, seed=0), {}

    def note(gradient):
        seen[model.num_timesteps] = gradient.square().mean().sqrt().item()

    model.policy.value_net.weight.register_hook(note)
    found = rows(record(model, tmp_path, 100).layers, layer="value_net.weight", kind="gradient")
    assert len(found) > 3
    assert [row["rms"] for row in found] == pytest.approx([seen[row["step"]] for row in found])
    assert min(row["rms"] for row in found) > 1e-3


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_the_model_saves_and_copies_while_it_is_recorded(name, tmp_path):
    def save(model):
        model.save(tmp_path / "model.zip")
        torch.save(copy.deepcopy(model.policy).state_dict(), tmp_path / "policy.pt")
        torch.save(model.policy.features_extractor, tmp_path / "part.pt")
        if name == "dqn":
            kept = pickle.dumps(model.replay_buffer)
            assert b"rlxray" not in kept and len(pickle.loads(kept).sample(3).actions) == 3

    model = MODELS[name]()
    record(model, tmp_path / "run", 200, At(64, save))
    assert type(model).load(tmp_path / "model.zip").num_timesteps == 64
    assert not any(w._post_accumulate_grad_hooks for w in model.policy.parameters())


def test_q_values_are_recorded(tmp_path):
    model = MODELS["dqn"]()
    run = record(model, tmp_path, 1200)
    probes = torch.tensor(rows_of(run.states["features"])[:128])
    expected = model.q_net(probes).detach().numpy()
    np.testing.assert_allclose(rows_of(run.probes["actor"])[-1], expected.ravel(), atol=1e-6)
    assert run.curve("policy/value_mean").steps[-1] >= 1200


def test_an_updates_scalars_stand_at_the_step_of_that_update(tmp_path):
    run = record(MODELS["ppo"](), tmp_path)
    steps, updates = run.curve("train/n_updates")
    assert (steps.tolist(), updates.tolist()) == ([128, 256, 384], [2, 4, 6])


def test_evaluations_are_heard(tmp_path):
    tests = EvalCallback(make_vec_env("CartPole-v1"), eval_freq=96, n_eval_episodes=2, verbose=0)
    curve = record(MODELS["ppo"](), tmp_path, 384, tests).meaning("evaluation")
    assert curve.steps.tolist() == [192, 384] and curve.values[-1] == tests.last_mean_reward


def test_states_are_marked_exploring_and_trained_on(tmp_path):
    settings = OFF | {"exploration_initial_eps": 0.6, "exploration_final_eps": 0.6, "batch_size": 1}
    model, drawn = DQN("MlpPolicy", "CartPole-v1", seed=0, **settings), set()
    sample = model.replay_buffer._get_samples

    def spy(indices, env):
        drawn.update(model.replay_buffer.observations[i].tobytes() for i in indices)
        return sample(indices, env)

    model.replay_buffer._get_samples = spy
    states = record(model, tmp_path, 1500).states
    trained = [row.tobytes() in drawn for row in rows_of(states["features"])]
    assert states["trained"].to_pylist() == trained and 0 < np.mean(trained) < 1
    # Half of the random actions are the greedy one.
    later = states["exploring"].to_numpy()[states["step"].to_numpy() > 50]
    assert later.mean() == pytest.approx(0.3, abs=0.12)


def test_a_resumed_model_goes_on_and_a_fresh_one_is_another_training(tmp_path):
    model = MODELS["ppo"]()
    record(model, tmp_path)
    record(model, tmp_path, reset_num_timesteps=False)
    resumed = record(model, tmp_path)
    assert resumed.last_step == 3 * 384 and len(resumed.current.episodes) == len(resumed.episodes)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    record(MODELS["ppo"](), tmp_path)
    assert all(path.read_bytes() == data for path, data in before.items())
    first, second = rlxray.open_runs(tmp_path)
    assert first.episodes == resumed.episodes and second.last_step == 384


def test_learn_in_a_loop_is_one_start_with_few_checkpoints(tmp_path, monkeypatch):
    model = A2C("MlpPolicy", "CartPole-v1", seed=0, **SMALL)
    model.learn(20, rlxray.sb3.Callback(tmp_path))
    listed, iterdir = [], Path.iterdir
    with monkeypatch.context() as patch:
        patch.setattr(Path, "iterdir", lambda folder: listed.append(folder) or iterdir(folder))
        for call in range(59):
            model.learn(20, rlxray.sb3.Callback(tmp_path), reset_num_timesteps=call % 2)
    [run] = rlxray.open_runs(tmp_path)
    assert (run.last_step, len(run.starts), listed) == (1200, 1, [])
    assert len(run.checkpoints) <= 32


@pytest.mark.parametrize("reset_count", [False, True])
def test_a_loaded_model_goes_on_with_its_own_training_and_not_the_newest(tmp_path, reset_count):
    for seed in (1, 2):
        model = PPO("MlpPolicy", "CartPole-v1", seed=seed, **ON)
        model.learn(256 * seed, rlxray.sb3.Callback(tmp_path / "run")).save(tmp_path / f"{seed}")
    loaded = PPO.load(tmp_path / "1", make_vec_env("CartPole-v1"))
    loaded.learn(512, rlxray.sb3.Callback(tmp_path / "run"), reset_num_timesteps=reset_count)
    runs = rlxray.open_runs(tmp_path / "run")
    assert [(run.settings["seed"], run.last_step) for run in runs] == [(1, 768), (2, 512)]


def test_coverage_keeps_growing_while_the_agent_keeps_finding_new_states(tmp_path):
    class Drifting(Noise):
        time = 0

        def step(self, action):
            self.time += 1
            return np.float32([self.time / 3000, 0]), *super().step(action)[1:]

        def reset(self, **options):
            return np.float32([self.time / 3000, 0]), super().reset(**options)[1]

    env = Drifting(spaces.Box(0, 1, (2,)), spaces.Box(-1, 1, (1,)), 50)
    model = SAC("MlpPolicy", env, seed=0, **copy.deepcopy(OFF) | {"train_freq": 30})
    steps, cells = rlxray.analyse(record(model, tmp_path, 3000)).state_map.coverage
    assert np.interp(1500, steps, cells) / cells[-1] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(
    ("poison", "where"),
    [
        (
            lambda env: gym.wrappers.TransformReward(
                env, lambda r: np.nan if env.get_total_steps() == 150 else r
            ),
            "reward of environment 0, at step 150",
        ),
        (
            lambda env: gym.wrappers.TransformObservation(
                env,
                lambda o: o + np.float32([0, 0, np.nan, 0]) if env.get_total_steps() == 150 else o,
                None,
            ),
            "observation[2] of environment 0, at step 150",
        ),
    ],
)
def test_a_run_that_dies_on_nan_names_its_origin(tmp_path, poison, where):
    model = PPO(
        "MlpPolicy", make_vec_env(lambda: poison(Monitor(gym.make("CartPole-v1")))), seed=0, **ON
    )
    callback = rlxray.sb3.Callback(tmp_path)
    with pytest.raises((ValueError, RuntimeError), match="nan"):
        model.learn(1000, callback)
    first = rlxray.diagnose(rlxray.open_run(tmp_path))[0]
    callback.close()
    assert (first.code, first.severity) == ("non-finite", "error") and where in first.message


def test_a_trainer_that_shows_no_steps_still_trains(tmp_path):
    run = record(ARS("LinearPolicy", "CartPole-v1", n_delta=2, seed=0), tmp_path, 300)
    assert len(run.meaning("return").steps) > 0


def test_an_unwritable_folder_warns_once_and_training_goes_on(tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(RecordingWarning, match="training goes on") as caught:
        model = MODELS["ppo"]().learn(256, rlxray.sb3.Callback(tmp_path / "file" / "run"))
    assert len(caught) == 1 and model.num_timesteps == 256


def test_a_schedule_is_a_setting_and_is_never_called(tmp_path):
    def calls_with(callback):
        calls = []
        model = PPO(
            "MlpPolicy", "CartPole-v1", lambda left: calls.append(left) or 0.002 * left, **ON
        )
        model.learn(64, callback)
        return calls

    assert calls_with(rlxray.sb3.Callback(tmp_path)) == calls_with(None)
    run = rlxray.open_run(tmp_path)
    assert (run.settings["first_learning_rate"], run.settings["clip_range"], run.last_step) == (
        0.002,
        0.2,
        64,
    )


def test_a_recurrent_agent_gets_the_action_views(tmp_path):
    from sb3_contrib import RecurrentPPO

    model = RecurrentPPO("MlpLstmPolicy", "CartPole-v1", n_steps=512, n_epochs=1, seed=0)
    model.learn(2500, rlxray.sb3.Callback(tmp_path))
    charts = {chart.title: chart for chart in rlxray.analyse(rlxray.open_run(tmp_path)).actions}
    assert len(charts["Confidence"].lines[0].y) > 0
