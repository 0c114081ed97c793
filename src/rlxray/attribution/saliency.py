"""`saliency_maps`: how much the actor and the critic depend on each part of what they see."""

from typing import Any

import torch

from rlxray._internal.errors import require_positive
from rlxray._internal.progress import Progress, silent
from rlxray.agents.agent import Agent
from rlxray.agents.validation import validated
from rlxray.attribution.maps import SaliencyMaps
from rlxray.attribution.memory import memory_scores
from rlxray.attribution.method import AttributionRequest, OwnMethods, maps_from
from rlxray.attribution.registry import applicable_maps, methods_with


def saliency_maps(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    stride: int = 5,
    sigma: float = 5.0,
    fast: bool = True,
    companions: bool = False,
    own: OwnMethods = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> SaliencyMaps:
    """Perturbation saliency (Greydanus et al., 2018), exactly.

    actor = ½‖out(I) − out(Φ)‖², where out is the logits, Q-values or mean action;
    critic = ½(V(I) − V(Φ))². On an image, Φ is blurred under a Gaussian mask of width `sigma`,
    placed every `stride` pixels. On a vector, one feature is moved to its mean.
    The action-specific score and SARFA come from the same forward passes.

    Args:
        observations: One row for each frame, in the environment's units.
        memory: The memory before each frame, as in `rollout(...).memory`.
        fast: False skips the local path. The answer is the same.
        companions: Add Jacobian saliency and memory saliency, where they apply.
    """
    require_positive(stride=stride, sigma=sigma)
    methods = methods_with(own, companions)
    inputs = validated(agent, observations, memory).on(device)
    request = AttributionRequest(inputs, stride, sigma, fast, progress)
    found = list(applicable_maps(request, methods))
    return maps_from(request, found, memory_scores(inputs) if companions else None)
