"""Which earlier start of a run folder a network comes from. Its weights tell."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.runs.reader import checkpoints_in, read_start
from rlxray.runs.run import Checkpoint

MOST_CHECKPOINTS, MOST_LAYERS, ROWS = 256, 6, 16
UNRELATED = 0.7
"""A distance, over the weights' own size. Two independent networks are 1.4 apart."""


class Ancestor(NamedTuple):
    start: int | None
    """None for weights from elsewhere, which another start began with too."""
    step: int
    offset: int
    """From an SB3 model's count of steps to the run's, in that start."""


def ancestor_of(folder: Path, weights: Mapping[str, Tensor], before: int | None) -> Ancestor | None:
    """None unless `weights` lie as near to it as its neighbours do. Its start began by `before`."""
    matrices = [name for name, w in weights.items() if w.ndim > 1 and w.is_floating_point()]
    names = matrices[:: -(-len(matrices) // MOST_LAYERS) or 1] or list(weights)[:MOST_LAYERS]
    ours = _numbers([weights[name] for name in names])
    by_start: dict[int, list[tuple[Checkpoint, Array]]] = defaultdict(list)
    for checkpoint in checkpoints_in(folder)[-MOST_CHECKPOINTS:]:
        # It may be of another network, or be thinned away by another process just now.
        with suppress(safetensors.SafetensorError, OSError):
            with safetensors.safe_open(checkpoint.path, "pt") as file:
                theirs = _numbers([file.get_tensor(name) for name in names])
            if theirs.shape == ours.shape:
                by_start[checkpoint.start].append((checkpoint, theirs))
    near = []
    for kept in by_start.values():
        numbers = np.array([each for _, each in kept])
        strides = np.linalg.norm(np.diff(numbers, axis=0), axis=1)
        reach = min(UNRELATED * np.linalg.norm(ours), 2 * strides.max() if len(strides) else np.inf)
        # A start's first checkpoint still holds the weights of the start before it.
        for (checkpoint, _), distance in zip(
            kept, np.linalg.norm(numbers - ours, axis=1), strict=True
        ):
            if distance <= reach and (before is None or kept[0][0].step <= before):
                near.append((distance, checkpoint is kept[0][0], -checkpoint.start, checkpoint))
    if not near:
        return None
    distance, is_first, _, found = min(near)
    record = read_start(folder, found.start)
    if distance == 0 and is_first and len(by_start[found.start]) > 1:
        # Both begin from the same weights, as two fine-tunings do, so they share their parent.
        parent = None if record.continues == "unknown" else record.continues
        return Ancestor(parent, record.first_step, record.offset)
    # The last checkpoint stands one step after the last step that was played.
    return Ancestor(found.start, min(found.step, record.last_step or found.step), record.offset)


def step_of_run(ancestor: Ancestor, count: int) -> int:
    """For an SB3 model that comes from `ancestor`, and has counted `count` steps, or 0 anew."""
    if not count:
        return ancestor.step
    # Its count may be of a later call of `learn`, which began `offset` steps into the run.
    return min((count, count + ancestor.offset), key=lambda step: abs(step - ancestor.step))


def _numbers(tensors: list[Tensor]) -> Array:
    parts = [t.detach().reshape(len(t) if t.ndim else 1, -1)[:ROWS, :256] for t in tensors]
    return np.concatenate([np.empty(0), *(p.float().numpy(force=True).ravel() for p in parts)])
