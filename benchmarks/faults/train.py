"""Train the fault suite. Stop it whenever you like: finished runs are kept.

python benchmarks/faults/train.py [FOLDER] [--split calibration] [--processes N]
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
import numpy as np
import torch
from cases import OWN_TASKS, SPLITS, TASKS, cases
from plants import PLANTS, Sabotage
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import rlxray


class KeepQuality(gym.Wrapper):
    """Notes how well each episode went, where no check can see it."""

    def __init__(self, env, qualities):
        super().__init__(env)
        self.qualities = qualities

    def step(self, action):
        result = self.env.step(action)
        if result[2] or result[3]:
            self.qualities.append(float(self.unwrapped.quality))
        return result


def train(root, case, share=1.0):
    folder = Path(root) / case.name
    if (folder / "done.json").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    torch.set_num_threads(1)
    algorithm, env_id, steps, settings = TASKS[case.task]
    plant, steps = PLANTS["healthy" if case.own_task else case.plant], int(steps * share)
    settings = settings | plant.settings
    settings["policy_kwargs"] = settings.get("policy_kwargs", {}) | plant.policy
    qualities = []

    def make_env():
        if case.own_task:
            return Monitor(KeepQuality(OWN_TASKS[env_id].make(env_id, case.plant), qualities))
        env = Monitor((plant.inner or (lambda env: env))(gym.make(env_id)))
        return plant.outer(env) if plant.outer else env

    envs = DummyVecEnv([make_env] * settings.pop("n_envs", 1))
    space, envs = envs.observation_space, VecNormalize(envs) if plant.resume else envs
    policy = "CnnPolicy" if is_image_space(space) else "MlpPolicy"
    policy = "MultiInputPolicy" if isinstance(space, gym.spaces.Dict) else policy
    # TensorBoard logs are for the peer.
    model = algorithm(
        policy, envs, seed=case.seed, tensorboard_log=str(folder / "board"), **settings
    )
    if plant.at_start:
        plant.at_start(model)
    callbacks = [rlxray.sb3.Callback(folder)]
    if plant.midway:
        callbacks.append(Sabotage(plant.midway, 0.65 * steps))
    interval = {"a2c": 20, "ppo": 1}.get(case.task[:3], 4)
    began, crash = time.perf_counter(), None
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            model.learn(int(steps * (0.65 if plant.resume else 1)), callbacks, interval)
            if plant.resume:
                model.save(folder / "model.zip")
                model = algorithm.load(folder / "model.zip", plant.resume(envs))
                callbacks = [rlxray.sb3.Callback(folder)]
                model.learn(int(0.35 * steps), callbacks, interval, reset_num_timesteps=False)
    except (ValueError, RuntimeError) as error:
        crash = type(error).__name__
        callbacks[0].close()
    model.logger.close()
    done = {"crash": crash, "seconds": time.perf_counter() - began}
    if qualities:
        done["quality"] = [np.mean(qualities[:20]), np.mean(qualities[-len(qualities) // 5 :])]
    (folder / "done.json").write_text(json.dumps(done))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default="runs/faults")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--split", default="held-out", choices=SPLITS)
    parser.add_argument("--seeds", type=int, nargs="*", help="only the tables of these first seeds")
    options = parser.parse_args()
    everything = cases(options.split, options.seeds)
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
