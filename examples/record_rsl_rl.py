"""Record a training of rsl_rl. The lines marked `rlxray` are all that is added."""

import torch
from rsl_rl.runners import OnPolicyRunner
from tensor_task import ForRslRl

import rlxray  # rlxray


def settings(hidden=(32, 32)):
    model = {"class_name": "MLPModel", "hidden_dims": list(hidden), "activation": "elu"}
    model["obs_normalization"] = True
    return {
        "num_steps_per_env": 24,
        "save_interval": 100,
        "obs_groups": {"actor": ["policy"], "critic": ["critic"]},
        "algorithm": {"class_name": "PPO", "gamma": 0.95},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": model,
    }


def train(folder, iterations=50):
    torch.manual_seed(0)
    runner = OnPolicyRunner(ForRslRl(), settings())
    recorder = rlxray.Recorder(folder)  # rlxray
    recorder.watch(runner)  # rlxray
    runner.learn(iterations, init_at_random_ep_len=True)
    recorder.close()  # rlxray
    return runner


if __name__ == "__main__":
    train("runs/rsl_rl")
