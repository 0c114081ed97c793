"""Commands use a GPU by themselves where it pays, and say so."""

from collections.abc import Sequence

import torch

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.image_layout import image_parts
from rlxray.agents.agent import Agent
from rlxray.agents.validation import validated
from rlxray.cli.console import say
from rlxray.rollouts.collect import rollout

FEWEST_FRAMES = 200
"""With fewer frames of an image to explain, a CPU is done before CUDA has started."""


def chosen_gpu(purpose: str, agents: Sequence[Agent] = ()) -> str | None:
    """The card, if there is one and the agents see images and run on it. Otherwise None."""
    if not torch.cuda.is_available():
        return None
    samples = [rollout(agent, frames=2, film=False) for agent in agents]
    inputs = list(map(validated, agents, samples))
    if agents and not any(image_parts(each.observations) for each in inputs):
        return None
    try:
        with blaming("The GPU does not work with this torch", "Check its driver."):
            torch.ones(1, device="cuda").item()
        for agent, sample in zip(agents, samples, strict=True):
            validated(agent.on("cuda"), sample)
    except InputError as error:
        say(f"The GPU is not used. {error}", err=True)
        return None
    say(
        f"Using {torch.cuda.get_device_name()} for {purpose}. --device cpu turns that off.",
        err=True,
    )
    return "cuda"
