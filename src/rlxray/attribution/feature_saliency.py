"""Saliency on a vector: replace one feature at a time with what is typical of the rollout."""

from collections.abc import Callable
from functools import partial

import numpy as np

from rlxray._internal.batches import Batches
from rlxray._internal.trees import Array
from rlxray.agents.devices import uploaded
from rlxray.agents.outputs import as_array
from rlxray.attribution.scorer import SCORES, PerturbationScorer, finite_scores

CHUNK_NUMBERS = 1 << 20
CHUNK_ROWS = 4096
MOST_CATEGORIES = 32


def feature_scores(
    scorer: PerturbationScorer, reference: Array, categorical: bool, advance: Callable[[int], None]
) -> Array:
    """(4, frames, features) for `SCORES`.

    A number moves to its mean over `reference`. A category takes each of its commonest values
    in turn, and the scores are averaged by how often those values occur.
    """
    frames = scorer.frames
    table = frames.reshape(len(frames), -1)
    width, usual = table.shape[1], reference.reshape(len(reference), -1)
    if categorical:
        feature, value, weight = _category_swaps(usual)
    else:
        feature, value, weight = np.arange(width), usual.mean(0, np.float64), np.ones(width)

    scores = np.zeros((len(SCORES), len(table), width), np.float32)
    most_rows = max(1, min(CHUNK_ROWS, CHUNK_NUMBERS // width))
    frame_batches, swap_batches = Batches(most_rows // len(feature)), Batches(most_rows)

    def score_swaps(span: slice, swaps: slice) -> Array:
        clean, swap = table[span].astype(np.float64), np.arange(swaps.start, swaps.stop)
        sources = np.append(np.arange(len(clean)), np.repeat(np.arange(len(clean)), len(swap)))
        batch, swap = clean[sources], np.tile(swap, len(clean))
        batch[len(clean) + np.arange(len(swap)), feature[swap]] = value[swap]
        inputs = scorer.agent.as_input(batch.reshape(-1, *frames.shape[1:]))
        found = as_array(scorer(span, uploaded(sources, inputs.device), inputs))
        return found.reshape(len(SCORES), len(clean), -1) * weight[swaps]

    def score_frames(span: slice) -> Array:
        parts = swap_batches.map(partial(score_swaps, span), len(feature))
        return np.concatenate([part for _, part in parts], axis=2)

    first_swaps = np.searchsorted(feature, np.arange(width))
    for span, by_swap in frame_batches.map(score_frames, len(table)):
        scores[:, span] = np.add.reduceat(by_swap, first_swaps, axis=2)
        advance(span.stop)
    return finite_scores(scores)


def _category_swaps(table: Array) -> tuple[Array, Array, Array]:
    swaps = []
    for feature, column in enumerate(table.T):
        values, counts = np.unique(column, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        swaps += [(feature, values[k], counts[k] / counts[common].sum()) for k in common]
    features, values, weights = zip(*swaps, strict=True)
    return np.array(features), np.array(values), np.array(weights)
