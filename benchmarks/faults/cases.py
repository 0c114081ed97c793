"""Which trainings the suite runs, and which of them the checks may be tuned on."""

import re
from collections import defaultdict
from dataclasses import dataclass

import calibration_envs
import held_out_envs
from plants import PLANTS
from stable_baselines3 import A2C, DQN, PPO, SAC

_PPO = {"n_envs": 8, "n_steps": 128, "batch_size": 256, "learning_rate": 1e-3, "n_epochs": 8}
_DQN = {
    "learning_rate": 2e-3,
    "batch_size": 64,
    "learning_starts": 500,
    "target_update_interval": 250,
    "train_freq": 16,
    "gradient_steps": 6,
    "exploration_fraction": 0.2,
    "n_envs": 4,
}
_SAC = {
    "learning_rate": 2e-3,
    "batch_size": 128,
    "gamma": 0.97,
    "policy_kwargs": {"net_arch": [64, 64]},
}
_SDE = {"use_sde": True, "sde_sample_freq": 4, "gamma": 0.9, "n_epochs": 10, "batch_size": 128}

TASKS = {
    "ppo-cartpole": (PPO, "CartPole-v1", 30_000, _PPO | {"gamma": 0.98, "gae_lambda": 0.9}),
    "a2c-cartpole": (A2C, "CartPole-v1", 40_000, {"n_envs": 8}),
    "dqn-cartpole": (DQN, "CartPole-v1", 40_000, _DQN | {"train_freq": 8}),
    "sac-pendulum": (SAC, "Pendulum-v1", 5_000, _SAC),
    "ppo-pendulum": (PPO, "Pendulum-v1", 50_000, _PPO | _SDE),
    "dqn-mountaincar": (DQN, "MountainCar-v0", 40_000, _DQN | {"gamma": 0.98}),
    "ppo-acrobot": (PPO, "Acrobot-v1", 40_000, _PPO),
    "dqn-acrobot": (DQN, "Acrobot-v1", 40_000, _DQN),
    "ppo-lander": (PPO, "LunarLander-v3", 50_000, _PPO),
    "ppo-inverted": (PPO, "InvertedPendulum-v5", 30_000, _PPO),
    "a2c-inverted": (A2C, "InvertedPendulum-v5", 40_000, {"n_envs": 8}),
    "sac-inverted": (SAC, "InvertedPendulum-v5", 5_000, _SAC),
    "ppo-double": (PPO, "InvertedDoublePendulum-v5", 40_000, _PPO),
    "a2c-double": (A2C, "InvertedDoublePendulum-v5", 40_000, {"n_envs": 8}),
    "ppo-hopper": (PPO, "Hopper-v5", 30_000, _PPO),
    "ppo-reacher": (PPO, "Reacher-v5", 30_000, _PPO),
    "sac-reacher": (SAC, "Reacher-v5", 4_000, _SAC),
    "ppo-walker": (PPO, "Walker2d-v5", 40_000, _PPO),
    "a2c-walker": (A2C, "Walker2d-v5", 30_000, {"n_envs": 8}),
    "a2c-hopper": (A2C, "Hopper-v5", 30_000, {"n_envs": 8}),
    "ppo-pusher": (PPO, "Pusher-v5", 30_000, _PPO),
    "ppo-humanoid": (PPO, "Humanoid-v5", 25_000, _PPO),
    "a2c-reacher": (A2C, "Reacher-v5", 30_000, {"n_envs": 8}),
    "ppo-cheetah": (PPO, "HalfCheetah-v5", 40_000, _PPO | {"n_envs": 4}),
    "dqn-lander": (DQN, "LunarLander-v3", 40_000, _DQN),
    "ppo-ant": (PPO, "Ant-v5", 25_000, _PPO),
    "a2c-swimmer": (A2C, "Swimmer-v5", 30_000, {"n_envs": 8}),
    "ppo-biped": (PPO, "BipedalWalker-v3", 30_000, _PPO),
    "ppo-catch": (PPO, "rlxray/Catch-v0", 15_000, _PPO | {"n_epochs": 3, "learning_rate": 3e-4}),
    "a2c-catch": (A2C, "rlxray/Catch-v0", 20_000, {"n_envs": 8}),
}
OWN_TASKS = {
    task: module for module in (calibration_envs, held_out_envs) for task in module.VARIANTS
}
"""Small tasks whose mistakes are in the environment. PPO trains each of their variants."""
TASKS |= {f"ppo-{task}": (PPO, task, 40_000, _PPO) for task in OWN_TASKS}
TASKS["ppo-pixels"] = (PPO, "pixels", 20_000, _PPO | {"n_epochs": 4})
UNTRAINABLE = ("env-raises", "never-ends")

# Tasks, by plant. Each table has seeds of its own, and adds environments and plants.
FIRST_CALIBRATION = {
    "healthy": (
        "ppo-cartpole*3 a2c-cartpole*3 dqn-cartpole*3 "
        "sac-pendulum*2 ppo-pendulum*3 dqn-mountaincar*2"
    ),
    "relu": "ppo-cartpole a2c-cartpole",
    "helpful-shaping": "ppo-cartpole",
    "nan-reward": "ppo-cartpole dqn-cartpole",
    "inf-observation": "a2c-cartpole",
    "speed-bonus": "ppo-cartpole a2c-cartpole ppo-pendulum",
    "flipped-reward": "dqn-cartpole ppo-cartpole",
    "tiny-rate": "ppo-cartpole dqn-cartpole sac-pendulum",
    "reinitialised": "ppo-cartpole a2c-cartpole ppo-pendulum",
    "action-bias": "ppo-cartpole a2c-cartpole",
    "entropy-penalty": "ppo-cartpole",
    "wild-updates": "ppo-cartpole ppo-pendulum",
    "no-value-loss": "ppo-cartpole a2c-cartpole ppo-pendulum",
    "huge-reward": "ppo-cartpole dqn-cartpole ppo-pendulum",
    "huge-feature": "ppo-cartpole a2c-cartpole",
    "discount-1.05": "dqn-cartpole sac-pendulum",
    "deep-sigmoid": "ppo-cartpole a2c-cartpole dqn-cartpole",
    "detached": "a2c-cartpole ppo-pendulum",
    "sgd-unclipped": "a2c-cartpole dqn-cartpole ppo-cartpole",
    "adam-unclipped": "dqn-cartpole a2c-cartpole",
    "dead-relus": "ppo-cartpole dqn-cartpole",
    "flattened-features": "ppo-cartpole a2c-cartpole",
    "no-epsilon": "dqn-mountaincar dqn-cartpole",
    "tiny-noise": "ppo-pendulum",
    "wide-noise": "ppo-pendulum",
    "timeout-ends": "ppo-pendulum sac-pendulum",
}
SECOND_CALIBRATION = {
    "healthy": "ppo-cartpole*4 a2c-cartpole*4 dqn-cartpole*3 sac-pendulum*2 ppo-pendulum*3 "
    "ppo-acrobot*4 dqn-acrobot*3 ppo-lander*3 ppo-inverted*4 a2c-inverted*4 sac-inverted*2",
    "small-rewards": "ppo-cartpole ppo-acrobot a2c-inverted",
    "relu": "ppo-inverted ppo-acrobot",
    "helpful-shaping": "a2c-cartpole",
    "nan-reward": "ppo-acrobot sac-inverted",
    "inf-observation": "ppo-inverted dqn-acrobot",
    "inf-weight": "a2c-cartpole ppo-lander",
    "speed-bonus": "ppo-inverted a2c-inverted",
    "flipped-reward": "ppo-inverted ppo-lander",
    "ending-bonus": "ppo-cartpole a2c-inverted dqn-cartpole",
    "action-bonus": "ppo-inverted",
    "tiny-rate": "ppo-acrobot a2c-inverted",
    "zero-schedule": "ppo-lander dqn-acrobot",
    "tiny-clip": "ppo-inverted a2c-cartpole",
    "reinitialised": "ppo-inverted ppo-acrobot dqn-acrobot",
    "negated": "ppo-cartpole a2c-inverted sac-pendulum",
    "action-bias": "ppo-acrobot ppo-lander",
    "entropy-penalty": "a2c-cartpole ppo-acrobot",
    "sharp-start": "ppo-cartpole a2c-cartpole",
    "wild-updates": "ppo-inverted ppo-acrobot",
    "no-clipping": "ppo-cartpole ppo-lander ppo-inverted",
    "no-value-loss": "ppo-inverted ppo-acrobot",
    "frozen-critic": "ppo-cartpole a2c-inverted",
    "shuffled-returns": "ppo-inverted ppo-lander",
    "huge-reward": "ppo-inverted ppo-acrobot a2c-inverted",
    "huge-feature": "ppo-inverted ppo-lander",
    "offset-features": "ppo-cartpole dqn-acrobot a2c-inverted",
    "discount-1.05": "dqn-acrobot sac-inverted",
    "discount-1.3": "dqn-cartpole dqn-acrobot sac-pendulum",
    "deep-sigmoid": "ppo-inverted dqn-acrobot",
    "detached": "ppo-acrobot a2c-inverted",
    "leaky-detach": "a2c-cartpole ppo-inverted",
    "sgd-unclipped": "a2c-inverted dqn-acrobot",
    "adam-unclipped": "dqn-acrobot a2c-inverted",
    "dead-relus": "ppo-acrobot sac-inverted",
    "dead-second-layer": "a2c-cartpole dqn-acrobot",
    "saturated-tanh": "ppo-inverted ppo-cartpole",
    "flattened-features": "ppo-inverted ppo-acrobot",
    "truncated-features": "ppo-cartpole a2c-inverted",
    "no-epsilon": "dqn-acrobot dqn-cartpole",
    "tiny-noise": "ppo-inverted a2c-inverted",
    "wide-noise": "ppo-inverted a2c-inverted",
    "pinned-mean": "ppo-pendulum sac-pendulum ppo-inverted",
    "timeout-ends": "ppo-pendulum",
    "own-time-limit": "ppo-pendulum sac-pendulum",
}
THIRD_CALIBRATION = {
    "healthy": "ppo-cartpole*4 a2c-cartpole*4 dqn-cartpole*4 sac-pendulum*3 ppo-pendulum*3 "
    "ppo-acrobot*3 dqn-acrobot*3 ppo-lander*3 ppo-double*4 a2c-double*4 ppo-hopper*4 "
    "ppo-reacher*4 sac-reacher*3",
    "small-rewards": "ppo-double ppo-hopper",
    "relu": "ppo-hopper a2c-double ppo-reacher",
    "helpful-shaping": "dqn-cartpole",
    "nan-reward": "ppo-hopper sac-reacher",
    "inf-observation": "ppo-reacher dqn-cartpole",
    "inf-weight": "a2c-double ppo-double",
    "speed-bonus": "ppo-double ppo-reacher ppo-cartpole",
    "flipped-reward": "ppo-hopper sac-reacher a2c-cartpole",
    "ending-bonus": "ppo-double ppo-hopper",
    "action-bonus": "ppo-reacher a2c-double",
    "late-flip": "ppo-cartpole ppo-double a2c-cartpole",
    "tiny-rate": "ppo-hopper sac-reacher",
    "zero-schedule": "ppo-double dqn-cartpole",
    "tiny-clip": "ppo-reacher a2c-double",
    "reinitialised": "ppo-hopper ppo-double dqn-cartpole",
    "negated": "ppo-acrobot a2c-double sac-pendulum",
    "random-weights": "ppo-cartpole ppo-hopper dqn-acrobot",
    "action-bias": "ppo-lander a2c-cartpole",
    "entropy-penalty": "ppo-lander ppo-cartpole ppo-double",
    "sharp-start": "ppo-acrobot ppo-lander",
    "wild-updates": "ppo-hopper ppo-double ppo-lander",
    "no-clipping": "ppo-reacher ppo-acrobot ppo-double",
    "no-value-loss": "ppo-double ppo-hopper",
    "frozen-critic": "ppo-lander a2c-double ppo-acrobot",
    "shuffled-returns": "ppo-cartpole ppo-hopper",
    "huge-reward": "ppo-double ppo-hopper ppo-lander",
    "huge-feature": "ppo-reacher a2c-double dqn-cartpole",
    "offset-features": "ppo-hopper sac-reacher ppo-lander",
    "discount-1.05": "dqn-cartpole sac-reacher sac-pendulum",
    "discount-1.3": "dqn-acrobot sac-reacher",
    "deep-sigmoid": "ppo-double ppo-hopper dqn-cartpole",
    "detached": "ppo-reacher a2c-double ppo-lander",
    "leaky-detach": "ppo-double ppo-hopper",
    "sgd-unclipped": "a2c-double ppo-hopper",
    "adam-unclipped": "dqn-cartpole a2c-double",
    "fast-sgd": "a2c-cartpole ppo-reacher dqn-acrobot",
    "dead-relus": "ppo-hopper sac-reacher",
    "dead-second-layer": "ppo-double dqn-cartpole",
    "saturated-tanh": "a2c-double ppo-lander",
    "flattened-features": "ppo-double ppo-hopper ppo-cartpole",
    "truncated-features": "ppo-acrobot a2c-double",
    "no-epsilon": "dqn-acrobot*2 dqn-cartpole*2",
    "tiny-noise": "ppo-double ppo-hopper a2c-double",
    "wide-noise": "ppo-hopper ppo-reacher a2c-double",
    "pinned-mean": "ppo-double sac-reacher",
    "timeout-ends": "ppo-reacher sac-reacher",
    "own-time-limit": "ppo-pendulum sac-reacher",
}
FOURTH_CALIBRATION = {
    "healthy": "ppo-cartpole*4 a2c-cartpole*4 dqn-cartpole*4 sac-pendulum*3 ppo-pendulum*3 "
    "ppo-acrobot*3 ppo-inverted*3 ppo-hopper*3 ppo-walker*4 a2c-walker*4 a2c-hopper*4 "
    "ppo-pusher*4 dqn-lander*3",
    "small-rewards": "ppo-walker a2c-hopper",
    "relu": "ppo-walker a2c-hopper ppo-pusher",
    "helpful-shaping": "a2c-cartpole",
    "nan-reward": "ppo-walker sac-pendulum",
    "inf-observation": "a2c-hopper dqn-lander",
    "inf-weight": "a2c-walker ppo-pusher",
    "speed-bonus": "ppo-walker a2c-hopper ppo-inverted",
    "flipped-reward": "ppo-walker sac-pendulum dqn-lander",
    "ending-bonus": "a2c-walker ppo-inverted",
    "action-bonus": "ppo-pusher a2c-hopper",
    "late-flip": "ppo-walker ppo-inverted",
    "drift-bonus": "ppo-cartpole a2c-cartpole",
    "tiny-rate": "ppo-walker dqn-lander",
    "zero-schedule": "ppo-pusher sac-pendulum",
    "tiny-clip": "a2c-hopper",
    "frozen-actor": "ppo-walker a2c-cartpole",
    "reinitialised": "ppo-walker a2c-hopper dqn-cartpole",
    "negated": "ppo-inverted a2c-walker dqn-lander",
    "random-weights": "ppo-pusher ppo-acrobot sac-pendulum",
    "action-bias": "ppo-acrobot a2c-cartpole",
    "entropy-penalty": "ppo-cartpole ppo-acrobot ppo-walker",
    "sharp-start": "ppo-cartpole ppo-acrobot",
    "wild-updates": "ppo-walker ppo-pusher ppo-acrobot",
    "no-clipping": "ppo-walker ppo-hopper ppo-cartpole",
    "no-value-loss": "ppo-walker a2c-hopper",
    "frozen-critic": "ppo-pusher a2c-walker ppo-inverted",
    "shuffled-returns": "ppo-walker ppo-acrobot",
    "huge-reward": "ppo-walker a2c-hopper ppo-pusher",
    "huge-feature": "ppo-walker a2c-hopper dqn-lander",
    "offset-features": "ppo-pusher a2c-walker sac-pendulum",
    "discount-1.05": "dqn-lander dqn-cartpole sac-pendulum",
    "discount-1.3": "dqn-lander sac-pendulum",
    "deep-sigmoid": "ppo-walker a2c-hopper dqn-lander",
    "detached": "ppo-pusher a2c-walker ppo-pendulum",
    "leaky-detach": "ppo-walker ppo-cartpole",
    "sgd-unclipped": "a2c-walker ppo-pusher",
    "adam-unclipped": "dqn-lander a2c-hopper",
    "fast-sgd": "a2c-hopper ppo-walker dqn-cartpole",
    "dead-relus": "ppo-walker sac-pendulum",
    "dead-second-layer": "a2c-hopper dqn-lander",
    "saturated-tanh": "a2c-walker ppo-pusher",
    "flattened-features": "ppo-walker a2c-hopper ppo-acrobot",
    "truncated-features": "ppo-hopper a2c-walker",
    "no-epsilon": "dqn-lander*2 dqn-cartpole*2",
    "tiny-noise": "ppo-walker ppo-pusher a2c-hopper",
    "wide-noise": "ppo-walker ppo-pusher a2c-hopper",
    "pinned-mean": "ppo-walker sac-pendulum",
    "timeout-ends": "ppo-pusher sac-pendulum",
    "own-time-limit": "ppo-pusher ppo-pendulum",
}


def _with_tasks(table, new_tasks):
    return {
        plant: re.sub("|".join(new_tasks), lambda task: new_tasks[task[0]], tasks)
        for plant, tasks in table.items()
    }


def _variants_of(module):
    table = defaultdict(str)
    for task, variants in module.VARIANTS.items():
        for variant, code in variants.items():
            if code not in UNTRAINABLE:
                table[variant] += f" ppo-{task}" + "*3" * (variant == "healthy")
    return table


FIFTH_CALIBRATION = _with_tasks(
    FOURTH_CALIBRATION,
    {"ppo-walker": "ppo-humanoid", "a2c-walker": "a2c-reacher", "ppo-pusher": "ppo-cheetah"},
) | {
    "swing-bonus": "ppo-cartpole ppo-inverted",
    "zero-gradient": "ppo-acrobot dqn-cartpole",
    "huge-rate": "ppo-humanoid ppo-cartpole",
    "resumed": "ppo-cartpole ppo-hopper",
    "normaliser-dropped": "ppo-cartpole ppo-hopper ppo-inverted",
    "endless-warm-up": "dqn-cartpole sac-pendulum",
    "shrunken-features": "ppo-cartpole a2c-hopper",
}
HELD_OUT = _with_tasks(
    FOURTH_CALIBRATION,
    {"ppo-walker": "ppo-ant", "a2c-walker": "a2c-swimmer", "ppo-pusher": "ppo-biped"},
) | {
    "resumed": "ppo-inverted ppo-double",
    "normaliser-frozen-anew": "ppo-acrobot ppo-double ppo-inverted",
    "rare-training": "dqn-lander sac-pendulum",
    "entropy-bonus": "ppo-inverted ppo-hopper",
    "features-in-microns": "ppo-acrobot dqn-cartpole",
}
HELD_OUT["healthy"] += " ppo-catch*2 a2c-catch*2 ppo-double*3"
SPLITS = {
    "calibration": {
        450: _variants_of(calibration_envs),
        400: FIFTH_CALIBRATION,
        300: FOURTH_CALIBRATION,
        200: THIRD_CALIBRATION,
        100: SECOND_CALIBRATION,
        0: FIRST_CALIBRATION,
    },
    "held-out": {550: _variants_of(held_out_envs), 500: HELD_OUT},
}


@dataclass(frozen=True)
class Case:
    split: str
    task: str
    plant: str
    seed: int

    @property
    def name(self):
        return f"{self.split}/{self.task}.{self.plant}.{self.seed}"

    @property
    def own_task(self):
        """The name of its environment, if the plant is a variant of that."""
        task = TASKS[self.task][1]
        return task if task in OWN_TASKS else None

    @property
    def code(self):
        """Of the finding that should come first, or None if it is healthy."""
        if task := self.own_task:
            return OWN_TASKS[task].VARIANTS[task][self.plant]
        return PLANTS[self.plant].code


def cases(split, first_seeds=None):
    return [
        Case(split, task, plant, first_seed + seed)
        for first_seed, table in SPLITS[split].items()
        if not first_seeds or first_seed in first_seeds
        for plant, tasks in table.items()
        for task, _, copies in (entry.partition("*") for entry in tasks.split())
        for seed in range(int(copies or 1))
    ]
