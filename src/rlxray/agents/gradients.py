"""A policy as a differentiable function of one flat vector for each state."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from rlxray._internal.batches import Batches
from rlxray._internal.errors import NetworkError, NotApplicable
from rlxray._internal.trees import Tree, from_leaves, named_leaves, split
from rlxray.agents.actions import choice_sizes
from rlxray.agents.agent import Agent
from rlxray.agents.convolutions import ChannelsLastConvolutions
from rlxray.agents.devices import full_precision, widest_float
from rlxray.agents.output_checks import is_layout_error
from rlxray.agents.outputs import Outputs
from rlxray.agents.validation import is_categorical

T = TypeVar("T")
CHUNK_NUMBERS = {"cpu": 1_900_000, "cuda": 30_000_000}
"""On a CPU, a chunk's activations then stay in the cache."""
FEATURE_MAP_BYTES = 5 << 20
"""On a CPU. Larger tensors go back to the system after each chunk, and fresh pages are slow."""
MOST_ROWS = {"cpu": 64, "cuda": 4096}
NO_GRADIENT = (
    "No gradient reaches the observation: the policy detaches it, rounds it or runs outside torch."
)


class FlatPolicy:
    """Categories have no direction, so they stay as they are, like the memory."""

    def __init__(self, agent: Agent, frames: Tree) -> None:
        self.agent = agent
        parts = named_leaves(frames)
        self.shapes = {
            name: part.shape[1:]
            for name, part in parts.items()
            if not is_categorical(agent, name, part)
        }
        self.left_out = [name for name in parts if name not in self.shapes]
        if not self.shapes:
            raise NotApplicable("The observation is a category, which has no direction to move in.")
        self.width = sum(map(prod, self.shapes.values()))
        device = agent.device.type if agent.device.type in MOST_ROWS else "cpu"
        most = MOST_ROWS[device] if self.width > 1000 else 4096
        self._batches = Batches(min(most, CHUNK_NUMBERS[device] // self.width))
        self._convolutions = ChannelsLastConvolutions()
        space = agent.spaces[1]
        self._sizes = None if space is None else list(choice_sizes(space))
        self._channels_last = agent.device.type == "cpu" and any(
            len(s) > 1 for s in self.shapes.values()
        )

    @contextmanager
    def differentiating(self) -> Iterator[None]:
        agent = self.agent
        with agent.analysing(), full_precision(), torch.enable_grad(), _rnn_gradients(agent.module):
            yield

    def in_batches(self, work: Callable[[slice], T], count: int) -> Iterator[tuple[slice, T]]:
        """Each span of `count` states with its result. `work` is repeated if memory runs out."""
        for done in self._batches.map(work, count):
            if self.agent.device.type == "cpu":
                fits = max(1, FEATURE_MAP_BYTES // self._convolutions.row_bytes)
                self._batches.size = min(self._batches.size, fits)
            yield done

    def flat(self, frames: Tree) -> Tensor:
        parts = named_leaves(frames)
        rows = [
            self.agent.as_input(parts[name]).reshape(len(parts[name]), -1) for name in self.shapes
        ]
        return rows[0] if len(rows) == 1 else torch.cat(rows, 1)

    def tree(self, flat: Any, frames: Tree) -> Tree:
        """`frames`, with `flat` in place of its numbers."""
        return from_leaves(frames, named_leaves(frames) | split(flat, self.shapes))

    def __call__(self, flat: Tensor, frames: Tree, memory: Tree) -> Outputs:
        if self._channels_last:
            try:
                with self._convolutions:
                    # Torch stops a write in place to a leaf that needs a gradient, and to no other.
                    safe = flat.is_leaf and flat.requires_grad and torch.is_grad_enabled()
                    return self.agent(self.tree(flat if safe else flat.clone(), frames), memory)
            except NetworkError as error:
                # A `view` that channels-last forbids, or a write to the input.
                if not (is_layout_error(error) or "in-place operation" in str(error)):
                    raise
                self._channels_last = False
        # A copy, since a network may scale its input in place.
        return self.agent(self.tree(flat.clone(), frames), memory)

    def choices(self, outputs: Outputs) -> tuple[Tensor, ...]:
        """The scores of each discrete choice. Those of masked actions are far below the rest."""
        assert outputs.allowed is not None
        scores = outputs.actor.to(widest_float(outputs.actor.device)).masked_fill(
            ~outputs.allowed, -1e30
        )
        return scores.split(self._sizes or scores.shape[1], 1)


@contextmanager
def _rnn_gradients(module: nn.Module) -> Iterator[None]:
    """cuDNN gives them only in training mode, which without dropout is the same function."""
    rnns = [
        (part, part.dropout, part.training)
        for part in module.modules()
        if isinstance(part, nn.RNNBase)
    ]
    try:
        for rnn, _, _ in rnns:
            rnn.dropout, rnn.training = 0.0, True
        yield
    finally:
        for rnn, dropout, training in rnns:
            rnn.dropout, rnn.training = dropout, training


def gradient(
    of: Tensor, flat: Tensor, weights: Tensor | None = None, again: bool = False
) -> Tensor:
    """Each row's gradient of (`of` · `weights`). No weight of the network gets one."""
    # One number, since handing torch the weights makes it import SymPy.
    total = (of if weights is None else of * weights.detach().to(of)).sum()
    found = (
        torch.autograd.grad(total, flat, retain_graph=again, allow_unused=True)[0]
        if of.requires_grad
        else None
    )
    if found is None:
        raise NotApplicable(NO_GRADIENT)
    return found
