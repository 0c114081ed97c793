"""How much an unstable direction matters: how often a small push along it changes the action."""

import numpy as np

from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import Array, spread_evenly
from rlxray.agents.validation import Inputs
from rlxray.robustness.attacks.attack import Attacker

FRAMES, ON_IMAGES, ON_VECTORS = 48, 0.003, 0.1


def effect_of(direction: Array, inputs: Inputs, seed: int) -> str:
    """The direction's sign means nothing, so a push counts if either way changes the action."""
    images = bool(image_parts(inputs.observations))
    frames, memory = spread_evenly((inputs.observations, inputs.memory), FRAMES if images else 500)
    attacker = Attacker(inputs.agent, frames, by_spread=True)
    movable, flat = attacker.range.scale > 0, attacker.policy.flat(frames)
    along = direction * movable
    if not along.any():
        return ""
    size = ON_IMAGES if images else ON_VECTORS
    across = np.random.default_rng(seed).normal(size=len(along)) * attacker.range.scale

    def changed(way: Array) -> float:
        push = inputs.agent.as_input(way * size / attacker.size_of(way[None])[0])
        flips = [
            attacker.measure(frames, memory, attacker.inside(flat, p))[1] for p in (push, -push)
        ]
        return float(np.mean(flips[0] | flips[1]))

    how_far = f"{size:.1%} of the pixels' range" if images else f"{size:g} standard deviations"
    return (
        f"A push of {how_far} along it changes the action in {changed(along):.0%} of frames, "
        f"and a random push of that size in {changed(across):.0%}."
    )
