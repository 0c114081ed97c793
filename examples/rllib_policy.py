"""An RLlib PPO module, described to rlxray.

    rlxray explain examples/rllib_policy.py:agent

RLlib pins Gymnasium, so give it a virtual environment of its own; `make test-rllib` makes one.
"""

import gymnasium as gym
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

import rlxray


def network():
    """Untrained. For yours, return `algorithm.get_module()` or `RLModule.from_checkpoint(path)`."""
    env = gym.make("CartPole-v1")
    return DefaultPPOTorchRLModule(
        observation_space=env.observation_space,
        action_space=env.action_space,
        model_config=DefaultModelConfig(),
    )


def agent():
    def forward(module, x):
        batch = {"obs": x}
        return module.forward_inference(batch)["action_dist_inputs"], module.compute_values(batch)

    return rlxray.wrap(network(), ("logits", "value"), forward=forward, make_env="CartPole-v1")
