"""The only networks that an agent file can name."""

from typing import Any

from torch import nn

from rlxray._internal.errors import require_choice
from rlxray.networks.mlp import MlpActorCritic
from rlxray.networks.names import FRAME_NETWORKS
from rlxray.networks.pixels import PixelNetwork
from rlxray.networks.s3ta import S3ta


def build_network(name: str, options: dict[str, Any]) -> Any:
    require_choice("network", name, (*FRAME_NETWORKS, "mlp"))
    if name == "mlp":
        return MlpActorCritic(**options)
    return (S3ta if name == "s3ta" else PixelNetwork)(name, **options)


def is_catalogued(module: nn.Module) -> bool:
    return type(module) in (MlpActorCritic, PixelNetwork, S3ta)
