"""`rlxray.evaluate` beside SB3's `evaluate_policy`, called as its docs show.

    python benchmarks/evaluate.py [--episodes N]

The agents are trained or built here, so that SB3 can load them too. Each side's time includes
making its environments. Episodes differ in length, so speed is in steps a second.
"""

import argparse
import statistics
import time

import gymnasium as gym
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack
from timing import DATA, print_header, print_row

import rlxray


def plain(env_id):
    return lambda: Monitor(gym.make(env_id))


def pong():
    return VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=1), 4)


def from_zoo(algorithm, folder, env_id, **settings):
    """A model of today's SB3 with a zoo agent's weights, whose zip SB3 cannot open without gym."""
    model = algorithm("MlpPolicy", plain(env_id)(), **settings)
    agent = rlxray.load_agent(DATA / "data" / "sb3-zoo" / folder)
    model.policy.load_state_dict(agent.module.policy.state_dict())
    return model, plain(env_id)


def steps_a_second(job):
    start = time.perf_counter()
    return sum(job()) / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10, help="SB3's default is 10")
    episodes = parser.parse_args().episodes
    rlxray.evaluate  # noqa: B018 (importing it registers the Atari games)
    wide = {"policy_kwargs": {"net_arch": [256, 256]}}
    cases = {
        "PPO, CartPole": from_zoo(PPO, "ppo/CartPole-v1_1", "CartPole-v1"),
        "DQN, MountainCar": from_zoo(DQN, "dqn/MountainCar-v0_1", "MountainCar-v0", **wide),
        "PPO, LunarLander": from_zoo(PPO, "ppo/LunarLander-v2_1", "LunarLander-v3"),
        "SAC, HalfCheetah": (SAC("MlpPolicy", "HalfCheetah-v5", seed=0), plain("HalfCheetah-v5")),
        "PPO, Ant": (PPO("MlpPolicy", "Ant-v5", seed=0), plain("Ant-v5")),
        "PPO with a CNN, Pong": (PPO("CnnPolicy", pong(), seed=0), pong),
    }
    print_header("Agent", "SB3, steps a second", "rlxray", "Ratio")
    for name, (model, make_env) in cases.items():

        def theirs(model=model, make_env=make_env):
            lengths = evaluate_policy(model, make_env(), episodes, return_episode_rewards=True)[1]
            # An Atari monitor counts frames, four to a step.
            return [length / (4 if make_env is pong else 1) for length in lengths]

        def ours(model=model):
            return rlxray.evaluate(rlxray.load_agent(model, play="greedy"), episodes).lengths

        turns = [(steps_a_second(theirs), steps_a_second(ours)) for _ in range(3)]
        slow, quick = map(statistics.median, zip(*turns, strict=True))
        print_row(name, f"{slow:,.0f}", f"{quick:,.0f}", f"{quick / slow:.1f}×")


if __name__ == "__main__":
    main()
