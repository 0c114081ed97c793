"""A TorchRL actor and critic, described to rlxray.

rlxray explain examples/torchrl_policy.py:agent
"""

from tensordict import TensorDict
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torch import nn
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator

import rlxray


def networks():
    """Untrained. Load your weights into them."""
    body = nn.Sequential(MLP(3, 2, num_cells=[64]), NormalParamExtractor())
    actor = ProbabilisticActor(
        TensorDictModule(body, ["observation"], ["loc", "scale"]),
        in_keys=["loc", "scale"],
        distribution_class=TanhNormal,
        distribution_kwargs={"low": -2.0, "high": 2.0},
    )
    return nn.ModuleDict({"actor": actor, "critic": ValueOperator(MLP(3, 1, num_cells=[64]))})


def agent():
    def forward(nets, x):
        batch = TensorDict({"observation": x}, len(x))
        return nets["actor"].get_dist(batch), nets["critic"](batch)["state_value"]

    return rlxray.wrap(
        networks(), ("distribution", "value"), forward=forward, make_env="Pendulum-v1"
    )
