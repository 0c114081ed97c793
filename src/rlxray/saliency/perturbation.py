"""`saliency_maps`: how much the actor and the critic depend on each part of what they see."""

from math import prod
from typing import Any

import torch

from rlxray.agents.agent import Agent
from rlxray.agents.checking import check_finite, check_rows_independent
from rlxray.agents.choosing import choice_sizes
from rlxray.agents.results import Decisions
from rlxray.agents.steps import checked_steps, full_precision, is_categorical
from rlxray.agents.summarising import DecisionLog, own_labels
from rlxray.errors import InputError, require_positive
from rlxray.layouts import image_layout
from rlxray.progress import Progress, silent
from rlxray.saliency.features import feature_scores
from rlxray.saliency.images import image_scores
from rlxray.saliency.maps import SaliencyMaps
from rlxray.saliency.scoring import Scorer
from rlxray.trees import Tree, named_leaves, take


def saliency_maps(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    stride: int = 5,
    sigma: float = 5.0,
    fast: bool = True,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> SaliencyMaps:
    """Perturbation saliency (Greydanus et al., 2018), exactly.

    actor = ½‖out(I) − out(Φ)‖², where out is the logits, Q-values or mean action;
    critic = ½(V(I) − V(Φ))². On an image, Φ is blurred under a Gaussian mask of width `sigma`,
    placed every `stride` pixels. On a vector, one feature is moved to its mean.

    Args:
        observations: One row for each frame, in the environment's units.
        memory: The memory before each frame, as in `rollout(...).memory`.
        fast: False skips the local path. The answer is the same.
    """
    require_positive(stride=stride, sigma=sigma)
    frames, memory, count = checked_steps(agent, observations, memory)
    agent = agent.on(device)
    parts = named_leaves(frames)
    if count == 1 and not any(image_layout(part.shape[1:]) for part in parts.values()):
        raise InputError(
            "A feature is compared with its mean over the frames, so give two or more."
        )
    scores, method = {}, {}
    with agent.analysing(), full_precision():
        check_rows_independent(agent, frames, memory)
        decisions = _clean_pass(agent, frames, memory, count)
        for index, (name, part) in enumerate(parts.items()):
            scorer = Scorer(agent, frames, memory, name)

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

    critic = None if decisions.value is None else maps_of(1)
    return SaliencyMaps(
        maps_of(0), critic, stride, sigma, method, frames, decisions, own_labels(agent)
    )


def _clean_pass(agent: Agent, frames: Tree, memory: Tree, count: int) -> Decisions:
    """Finds bad frames before the long work, and keeps what the agent said."""
    numbers = sum(prod(leaf.shape[1:]) for leaf in named_leaves(frames).values())
    step = max(1, min(1024, (1 << 20) // numbers))
    log = DecisionLog()
    for start in range(0, count, step):
        span = slice(start, start + step)
        outputs = agent(take(frames, span), take(memory, span))
        where = f"in frames {start} to {min(start + step, count) - 1}"
        check_finite(outputs, take(frames, span), where)
        log.add(outputs)
    space = agent.spaces[1]
    return log.decisions(None if space is None else choice_sizes(space))
