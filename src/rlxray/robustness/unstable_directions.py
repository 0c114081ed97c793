"""`unstable_directions`: RA-NLD (Korkmaz, 2024), with the formulas of docs/stability.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.errors import NotApplicable, require_positive
from rlxray._internal.progress import Progress, silent
from rlxray._internal.trees import Array, take
from rlxray.agents.agent import Agent
from rlxray.agents.gradients import FlatPolicy, gradient
from rlxray.agents.output_checks import check_finite
from rlxray.agents.outputs import Outputs
from rlxray.agents.validation import validated
from rlxray.robustness.directions import UnstableDirections
from rlxray.robustness.sketch import RowSketch

EIGENVALUES = 8
CERTAIN = 1e-12
"""A choice with less doubt than this counts as having no gradient. Its square would underflow."""
CLOSE = 0.9


def unstable_directions(
    agent: Agent,
    observations: Any,
    memory: Any = None,
    *,
    temperature: float = 1.0,
    device: str | torch.device | None = None,
    progress: Progress = silent,
) -> UnstableDirections:
    """Find the direction in which a small change of the observation moves the policy most.

    This is RA-NLD (Korkmaz, 2024). In each state s, g = ∇ₛ −log softmax(scores / temperature)[a*],
    where the scores are logits or Q-values, a* is the greedy action and the memory is held fixed. A
    continuous policy gives one g for each action dimension: the rows of (∂mean/∂s) / std. The
    direction is the top eigenvector of L = mean(g gᵀ).

    Args:
        agent: The agent, from `wrap` or `load_agent`.
        observations: A `Rollout`, or observations with one row for each frame, in the environment's
            units.
        memory: A recurrent agent's memory before each frame. A rollout brings its own.
        temperature: The softmax temperature for discrete actions. Raise it if the policy is so sure
            that its gradients vanish.
        device: Where to run the network. By default it runs where it already is.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        `UnstableDirections`, which `write_report` can show. Its `.direction` is a unit vector with
        the shape of one observation.

    Examples:
        >>> net = torch.nn.Linear(4, 2, bias=False)  # It pushes the way that the pole falls.
        >>> net.weight.data = torch.tensor([[0.0, 0, 0, 0], [0, 0, 1, 1]])
        >>> agent = rlxray.wrap(net, "q", make_env="CartPole-v1")
        >>> found = rlxray.unstable_directions(agent, rlxray.rollout(agent, frames=20, film=False))
        >>> [round(abs(x), 2) for x in found.direction.tolist()]  # Only the pole matters.
        [0.0, 0.0, 0.71, 0.71]
    """
    require_positive(temperature=temperature)
    inputs = validated(agent, observations, memory)
    frames, memory, count = inputs.observations, inputs.memory, len(inputs)
    policy = FlatPolicy(agent.on(device), frames)

    def gradients_in(span: slice) -> Tensor:
        """(states, gradients of each, width)."""
        states = take(frames, span)
        flat = policy.flat(states).requires_grad_()
        outputs = policy(flat, states, take(memory, span))
        check_finite(outputs, states, f"in frames {span.start} to {span.stop - 1}")
        each = [g.float() for g in _gradients(policy, outputs, flat, temperature)]
        return each[0][:, None] if len(each) == 1 else torch.stack(each, 1)

    lengths, sketch = [], None
    with policy.differentiating():
        for span, rows in policy.in_batches(gradients_in, count):
            per_state = rows.shape[1]
            lengths.append(torch.linalg.vector_norm(rows.flatten(1), dim=1))
            sketch = sketch or RowSketch(count * per_state, policy.width, rows.device)
            sketch.add(rows.flatten(0, 1))
            progress("Stability", span.stop, count)
    assert sketch is not None
    trace = np.square(torch.cat(lengths).numpy(force=True), dtype=float)
    if not np.isfinite(trace).all():
        raise NotApplicable(
            f"The gradient is NaN or infinite in frame {np.isfinite(trace).argmin()}. Look in the "
            "network for a root, logarithm or division at zero."
        )
    factor, sample = sketch.result()
    values, vectors = factor.top_eigenpairs(EIGENVALUES)
    return UnstableDirections(
        vectors[0] * trace.any(),
        np.pad(values, (0, min(EIGENVALUES, policy.width) - len(values))) / count,
        trace,
        tuple(_cautions(values, trace, policy.left_out)),
        policy.shapes,
        agent.spaces[0],
        frames,
        inputs.labels,
        factor,
        sample,
        np.arange(0, count * per_state, sketch.every) // per_state,
    )


def _gradients(
    policy: FlatPolicy, outputs: Outputs, flat: Tensor, temperature: float
) -> Iterator[Tensor]:
    if outputs.kind == "mean":
        mean, log_std = outputs.gaussian or (outputs.actor, torch.zeros_like(outputs.actor))
        for action in range(mean.shape[1]):
            weights = (-log_std[:, action].detach()).exp()
            yield gradient(mean[:, action], flat, weights, again=True)
        return
    grads = []
    for scores in policy.choices(outputs):
        # π − onehot(a*). Taking 1 from π(a*) would round a sure policy's gradient away.
        probs, best = (scores.detach() / temperature).softmax(1), scores.argmax(1, keepdim=True)
        doubt = probs.scatter_(1, best, 0).sum(1, keepdim=True)
        grads.append(probs.scatter_(1, best, -doubt) * (doubt > CERTAIN) / temperature)
    yield gradient(outputs.actor, flat, torch.cat(grads, 1))


def _cautions(values: Array, trace: Array, left_out: list[str]) -> Iterator[str]:
    remedy = (
        "the policy is saturated, or ignores its input. "
        "If it is only very sure, raise the temperature."
    )
    if not trace.any():
        yield f"There is no direction, since every gradient is zero: {remedy}"
    elif (flat := np.mean(trace == 0)) > 0.5:
        yield f"The gradient is zero in {flat:.0%} of states, where {remedy}"
    if len(values) > 1 and values[1] > CLOSE * values[0]:
        yield (
            f"The second eigenvalue is {values[1] / values[0]:.0%} of the first, so no single "
            "direction stands out. Other states would give another one."
        )
    if len(trace) <= 10:
        yield f"It rests on only {len(trace)} state(s), so it says little of the policy as a whole."
    elif trace.max() > 0.5 * trace.sum():
        yield (
            f"One state, number {trace.argmax()}, "
            "holds over half of all sensitivity and sets the direction."
        )
    if left_out:
        yield f"Categories have no direction, and are left out: {', '.join(left_out)}."
