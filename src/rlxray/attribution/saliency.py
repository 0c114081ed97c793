"""`saliency_maps`: how much the actor and the critic depend on each part of what they see."""

from typing import Any, get_args

import torch

from rlxray._internal.errors import require_choice, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray.agents.agent import Agent
from rlxray.agents.validation import checked_reference, validated
from rlxray.attribution.maps import Baseline, SaliencyMaps
from rlxray.attribution.memory import memory_scores
from rlxray.attribution.method import AttributionRequest, OwnMethods, maps_from
from rlxray.attribution.registry import applicable_maps, methods_with


def saliency_maps(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    baseline: Baseline = "blur",
    reference: Any = None,
    stride: int = 5,
    sigma: float = 5.0,
    fast: bool = True,
    companions: bool = False,
    own: OwnMethods = None,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> SaliencyMaps:
    """Measure how much the actor and the critic depend on each part of the observation.

    This is the perturbation saliency of Greydanus et al. (2018), computed exactly:
    actor = ½‖out(I) − out(Φ)‖² and critic = ½(V(I) − V(Φ))². Here I is the observation, Φ is its
    perturbed copy, and out is the logits, Q-values or mean action. On an image, Φ is blurred around
    one place. On a vector, one feature is moved to its mean over the frames. The action-specific
    score and SARFA come from the same forward passes.

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        baseline: What a place in an image is faded to: "blur", as in the paper, or "background",
            each pixel's median. That invents no new object, but suits a fixed camera only.
        reference: Usual states, as a `Rollout` or with one row for each, which give the background
            and each feature's mean. With it, a frame's map does not depend on the other frames.
        stride: The distance between the centres of the blurs, in pixels.
        sigma: The standard deviation of each blur's Gaussian mask, in pixels.
        fast: False runs the whole network for every blur, where otherwise only what the blur
            changes may be recomputed. The result is the same.
        companions: Whether to add Jacobian, background and memory saliency, where they apply.
        own: Attribution methods of your own: a dict from a name to a function
            `(agent, observations, memory)` that returns a map, or a list of `AttributionMethod`.
        device: Where to run the network. By default it runs where it already is.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        `SaliencyMaps`, which `write_report` can show. Each map, such as `.actor`, has shape
        (frames, ⌈height / stride⌉, ⌈width / stride⌉) on an image, and (frames, features) on a
        vector.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> played = rlxray.rollout(agent, frames=8, film=False)
        >>> maps = rlxray.saliency_maps(agent, played, own={"size": lambda agent, x, memory: x})
        >>> maps.actor.shape, maps.size.shape
        ((8, 4), (8, 4))
        >>> maps.actor.any(axis=0).tolist()  # It ignores the cart, and uses the pole.
        [False, False, True, True]
    """
    require_positive(stride=stride, sigma=sigma)
    require_choice("baseline", baseline, get_args(Baseline))
    methods = methods_with(own, companions)
    inputs = validated(agent, observations, memory).on(device)
    reference = None if reference is None else checked_reference(inputs, reference)
    request = AttributionRequest(inputs, stride, sigma, fast, progress, baseline, reference)
    found = list(applicable_maps(request, methods))
    return maps_from(request, found, memory_scores(inputs) if companions else None)
