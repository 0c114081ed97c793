"""Short, real trainings in rsl_rl, skrl and rl_games, and what their own networks answer."""

import copy

import gymnasium as gym
import numpy as np
import record_rsl_rl
import record_skrl
import torch
import yaml
from tensor_task import ForRslRl, Reach

STEPS = np.random.default_rng(0).normal(0, 1.5, (4, 9, 6)).astype(np.float32)
"""(steps, rows, features)."""


def rsl_runner(envs=16, log_dir=None, **actor):
    from rsl_rl.runners import OnPolicyRunner

    settings = record_rsl_rl.settings((16, 8))
    settings["actor"] |= actor
    settings["algorithm"] |= {"num_learning_epochs": 1}
    if "rnn_type" in actor:
        settings["critic"] |= {k: v for k, v in actor.items() if k != "distribution_cfg"}
        settings["obs_groups"]["critic"] = ["policy"]
    torch.manual_seed(0)
    return OnPolicyRunner(ForRslRl(envs), copy.deepcopy(settings), log_dir), settings


def skrl_runner(change=lambda settings: None, steps=48):
    from skrl.envs.wrappers.torch import wrap_env
    from skrl.utils.runner.torch import Runner

    settings = record_skrl.settings(steps)
    settings["trainer"] |= {"disable_progressbar": True}
    change(settings)
    return Runner(wrap_env(Reach(16), "isaaclab"), settings), settings


def write_settings(folder, settings):
    (folder / "params").mkdir(exist_ok=True)
    (folder / "params" / "agent.yaml").write_text(yaml.dump(settings))


class ForRlGames:
    def __init__(self, discrete):
        self.env, self.discrete = Reach(16), discrete

    def reset(self):
        return self.env.observe()["policy"]

    def step(self, actions):
        actions = (
            torch.stack([actions % 2, actions // 2], 1) * 2.0 - 1 if self.discrete else actions
        )
        observations, rewards, terminated, truncated, _ = self.env.step(actions)
        return observations["policy"], rewards, terminated | truncated, {}

    def get_env_info(self):
        actions = gym.spaces.Discrete(4) if self.discrete else gym.spaces.Box(-1, 1, (2,))
        return {"observation_space": gym.spaces.Box(-9, 9, (6,)), "action_space": actions}

    def set_train_info(self, *_):
        pass

    def get_env_state(self):
        return None


def train_rl_games(folder, discrete=False, **network):
    """Returns the trained model."""
    from rl_games.common import env_configurations, vecenv
    from rl_games.torch_runner import Runner

    vecenv.register("reach", lambda *_, **__: ForRlGames(discrete))
    env_configurations.register("reach", {"vecenv_type": "reach"})
    plain = {"name": "default"}
    noise = {"mu_activation": "tanh", "sigma_activation": "None", "fixed_sigma": True}
    noise |= {"mu_init": plain, "sigma_init": {"name": "const_initializer", "val": -0.5}}
    params = {
        "seed": 1,
        "algo": {"name": "a2c_discrete" if discrete else "a2c_continuous"},
        "model": {"name": "discrete_a2c" if discrete else "continuous_a2c_logstd"},
        "network": {
            "name": "actor_critic",
            "space": {"discrete": None} if discrete else {"continuous": noise},
            "mlp": {"units": [16, 8], "activation": "selu", "initializer": plain},
            **network,
        },
        "config": {
            **{"name": "reach", "env_name": "reach", "device": "cpu", "torch_compile": False},
            **{"train_dir": str(folder.parent), "full_experiment_name": folder.name},
            **{"num_actors": 16, "horizon_length": 16, "minibatch_size": 128, "mini_epochs": 1},
            **{"normalize_input": True, "normalize_value": True, "normalize_advantage": True},
            **{"gamma": 0.95, "tau": 0.95, "learning_rate": 1e-2, "lr_schedule": None},
            **{"grad_norm": 1, "entropy_coef": 0, "e_clip": 0.2, "critic_coef": 1},
            **{"clip_value": False, "bounds_loss_coef": 0, "reward_shaper": {}, "max_epochs": 3},
            **{"mixed_precision": False, "print_stats": False},
        },
    }
    folder.mkdir()
    write_settings(folder, {"params": params})
    runner = Runner()
    runner.load({"params": params})
    agent = runner.algo_factory.create(runner.algo_name, base_name="run", params=runner.params)
    agent.train()
    return agent.model.eval()


def answers(agent):
    """The outputs at each of `STEPS`, with the memory carried along."""
    memory = None
    for rows in STEPS:
        with agent.analysing():
            outputs = agent(rows, memory)
        memory = outputs.memory
        yield torch.from_numpy(rows), outputs


def close(ours, theirs):
    return torch.allclose(ours.flatten(), theirs.detach().flatten(), rtol=1e-5, atol=1e-5)
