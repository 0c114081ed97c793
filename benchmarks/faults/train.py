"""Train the fault suite. Stop it whenever you like: finished runs are kept.

python benchmarks/faults/train.py [FOLDER] [--processes N]
"""

import argparse
import json
import multiprocessing
import shutil
import time
import warnings
from functools import partial
from pathlib import Path

import gymnasium as gym
import torch
from cases import TASKS, cases
from plants import PLANTS, Sabotage
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

import rlxray


def train(root, case, share=1.0):
    folder = Path(root) / case.name
    if (folder / "done.json").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    torch.set_num_threads(1)
    algorithm, env_id, steps, settings = TASKS[case.task]
    plant, steps = PLANTS[case.plant], int(steps * share)
    settings = settings | plant.settings
    settings["policy_kwargs"] = settings.get("policy_kwargs", {}) | plant.policy

    def make_env():
        env = Monitor((plant.inner or (lambda env: env))(gym.make(env_id)))
        return plant.outer(env) if plant.outer else env

    envs = DummyVecEnv([make_env] * settings.pop("n_envs", 1))
    # TensorBoard logs are for the peer.
    model = algorithm(
        "MlpPolicy", envs, seed=case.seed, tensorboard_log=str(folder / "board"), **settings
    )
    if plant.at_start:
        plant.at_start(model)
    callbacks = [rlxray.sb3.Callback(folder)]
    if plant.midway:
        callbacks.append(Sabotage(plant.midway, 0.65 * steps))
    began, crash = time.perf_counter(), None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)
            model.learn(
                steps,
                callbacks,
                log_interval=20
                if case.task.startswith("a2c")
                else 1
                if case.task.startswith("ppo")
                else 4,
            )
    except (ValueError, RuntimeError) as error:
        crash = type(error).__name__
        callbacks[0].close()
    model.logger.close()
    (folder / "done.json").write_text(
        json.dumps({"crash": crash, "seconds": time.perf_counter() - began})
    )
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="runs/faults")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    everything = cases("calibration") + cases("held-out")
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        for done, folder in enumerate(
            pool.imap_unordered(partial(train, options.folder), everything), 1
        ):
            print(
                f"{done}/{len(everything)} {folder.name} {(folder / 'done.json').read_text()}",
                flush=True,
            )


if __name__ == "__main__":
    main()
