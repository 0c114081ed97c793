"""Which trainings the suite runs, and which of them the checks may be tuned on."""

from dataclasses import dataclass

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
}

# Tasks, by plant. The held-out half has other seeds, and also environments and plants of its own.
CALIBRATION = {
    "healthy": "ppo-cartpole*3 a2c-cartpole*3 dqn-cartpole*3 sac-pendulum*2 ppo-pendulum*3 dqn-mountaincar*2",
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
HELD_OUT = {
    "healthy": "ppo-cartpole*4 a2c-cartpole*4 dqn-cartpole*3 sac-pendulum*2 ppo-pendulum*3 ppo-acrobot*4 "
    "dqn-acrobot*3 ppo-lander*3 ppo-inverted*4 a2c-inverted*4 sac-inverted*2",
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


@dataclass(frozen=True)
class Case:
    split: str
    task: str
    plant: str
    seed: int

    @property
    def name(self):
        return f"{self.split}/{self.task}.{self.plant}.{self.seed}"


def cases(split):
    table, first_seed = (CALIBRATION, 0) if split == "calibration" else (HELD_OUT, 100)
    return [
        Case(split, task, plant, first_seed + seed)
        for plant, tasks in table.items()
        for task, _, copies in (entry.partition("*") for entry in tasks.split())
        for seed in range(int(copies or 1))
    ]
