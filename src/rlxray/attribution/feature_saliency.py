"""Saliency on a vector: replace one feature at a time with what is typical of the rollout."""

from collections.abc import Callable

import numpy as np

from rlxray._internal.trees import Array
from rlxray.attribution.scorer import SCORES, PerturbationScorer

CHUNK_NUMBERS = 1 << 20
CHUNK_ROWS = 4096
MOST_CATEGORIES = 32


def feature_scores(
    scorer: PerturbationScorer, categorical: bool, advance: Callable[[int], None]
) -> Array:
    """(4, frames, features) for `SCORES`.

    A number moves to its mean. A category has no mean, so it takes each of its commonest values
    in turn, and the scores are averaged by how often those values occur.
    """
    frames = scorer.frames
    table = frames.reshape(len(frames), -1)
    width = table.shape[1]
    if categorical:
        feature, value, weight = _category_swaps(table)
    else:
        feature, value, weight = np.arange(width), table.mean(0, np.float64), np.ones(width)

    scores = np.zeros((len(SCORES), len(table), width), np.float32)
    most_rows = max(1, min(CHUNK_ROWS, CHUNK_NUMBERS // width))
    step = max(1, most_rows // len(feature))
    for start in range(0, len(table), step):
        clean = table[start : start + step].astype(np.float64)
        for first in range(0, len(feature), most_rows):
            swaps = np.arange(first, min(first + most_rows, len(feature)))
            source, swap = np.repeat(np.arange(len(clean)), len(swaps)), np.tile(swaps, len(clean))
            batch = np.concatenate([clean, clean[source]])
            batch[len(clean) + np.arange(len(swap)), feature[swap]] = value[swap]
            inputs = scorer.agent.as_input(batch.reshape(-1, *frames.shape[1:]))
            chunk = scorer(start, len(clean), source, inputs) * weight[swap]
            np.add.at(scores.transpose(1, 2, 0), (start + source, feature[swap]), chunk.T)
        advance(start + len(clean))
    return scores


def _category_swaps(table: Array) -> tuple[Array, Array, Array]:
    swaps = []
    for feature, column in enumerate(table.T):
        values, counts = np.unique(column, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        swaps += [(feature, values[k], counts[k] / counts[common].sum()) for k in common]
    features, values, weights = zip(*swaps, strict=True)
    return np.array(features), np.array(values), np.array(weights)
