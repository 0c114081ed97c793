"""The only networks that an agent file can name."""

from typing import Any

from torch import nn

from rlxray.errors import InputError
from rlxray.networks.cnn import SmallCnn
from rlxray.networks.mlp import MlpActorCritic

NETWORKS: dict[str, type[nn.Module]] = {"cnn": SmallCnn, "mlp": MlpActorCritic}


def build_network(name: str, options: dict[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(f"There is no network {name!r}. Choose from: {', '.join(NETWORKS)}.")
    return NETWORKS[name](**options)
