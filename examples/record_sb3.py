"""Record a Stable-Baselines3 training. Then: rlxray report runs/sb3-ppo -o run.html"""

from stable_baselines3 import PPO

import rlxray


def train(folder="runs/sb3-ppo", steps=50_000):
    model = PPO("MlpPolicy", "CartPole-v1", seed=0)
    return model.learn(steps, callback=rlxray.sb3.Callback(folder))


if __name__ == "__main__":
    train()
