"""`saliency_maps`: how much the actor and the critic depend on each part of what they see."""

from contextlib import suppress
from typing import Any

import torch

from rlxray.agents.agent import Agent
from rlxray.agents.steps import answers, checked_steps, full_precision, is_categorical
from rlxray.agents.summarising import DecisionLog, own_labels
from rlxray.allocator import keep_freed_memory
from rlxray.errors import InputError, NotApplicable, require_positive
from rlxray.layouts import image_layout
from rlxray.progress import Progress, silent
from rlxray.saliency.features import feature_scores
from rlxray.saliency.images import image_scores
from rlxray.saliency.jacobian import jacobian_saliency
from rlxray.saliency.maps import SCORES, SaliencyMaps
from rlxray.saliency.memory import memory_saliency
from rlxray.saliency.scoring import Scorer
from rlxray.trees import named_leaves


def saliency_maps(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    stride: int = 5,
    sigma: float = 5.0,
    fast: bool = True,
    companions: bool = False,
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
    frames, memory, count = checked_steps(agent, observations, memory)
    agent = agent.on(device)
    keep_freed_memory()
    parts = named_leaves(frames)
    if count == 1 and not any(image_layout(part.shape[1:]) for part in parts.values()):
        raise InputError(
            "A feature is compared with its mean over the frames, so give two or more."
        )
    scores, method = {}, {}
    with agent.analysing(), full_precision():
        # This also finds bad frames before the long work.
        log = DecisionLog()
        for outputs in answers(agent, frames, memory):
            log.add(outputs)
        decisions = log.decisions_of(agent)
        for index, (name, part) in enumerate(parts.items()):
            scorer = Scorer(agent, frames, memory, name, decisions.sizes)

            def advance(done: int, before: int = index * count) -> None:
                progress("Saliency", before + done, len(parts) * count)

            if layout := image_layout(part.shape[1:]):
                scores[name], method[name] = image_scores(
                    scorer, layout, stride, sigma, fast, advance
                )
            else:
                scores[name] = feature_scores(scorer, is_categorical(agent, name, part), advance)
                method[name] = "features"

    def maps_of(head: int) -> Any:
        return scores[""][head] if "" in scores else {name: s[head] for name, s in scores.items()}

    discrete = decisions.kind != "mean"
    there = (True, decisions.value is not None, discrete, discrete)
    found = {kind: maps_of(k) if there[k] else None for k, kind in enumerate(SCORES)}
    if companions:
        with suppress(NotApplicable):
            found["jacobian"] = jacobian_saliency(agent, frames, memory, stride=stride)
        with suppress(NotApplicable):
            found["memory"] = memory_saliency(agent, frames, memory)
    return SaliencyMaps(
        stride=stride,
        sigma=sigma,
        method=method,
        observations=frames,
        decisions=decisions,
        labels=own_labels(agent),
        **found,
    )
