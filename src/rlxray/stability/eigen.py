"""The top eigenpairs of AᵀA, without ever building it."""

import numpy as np

from rlxray.trees import Array

SMALL_SIDE = 160
"""Up to here, the smaller Gram matrix costs less than iterating."""
TOLERANCE = 2e-4
MOST_STEPS = 40


def top_eigenpairs(rows: Array, count: int) -> tuple[Array, Array]:
    """At most `count` eigenvalues, largest first, and their unit eigenvectors as rows.

    Each vector's largest entry is positive. That of a zero eigenvalue may be zero.
    """
    if rows.shape[1] <= min(SMALL_SIDE, len(rows)):
        values, vectors = _descending(rows.T.astype(float) @ rows, count)
    else:
        exact = len(rows) <= max(SMALL_SIDE, 4 * count)
        values, mixes = _descending(rows @ rows.T, count) if exact else _krylov(rows, count)
        vectors = mixes.astype(rows.dtype) @ rows
    lengths = np.linalg.norm(vectors.astype(float), axis=1)
    signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(1)])
    return values, (vectors * (signs / np.where(lengths > 0, lengths, 1))[:, None]).astype("f4")


def _descending(symmetric: Array, count: int) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(symmetric.astype(float))
    return values[::-1][:count].clip(0), vectors.T[::-1][:count]


def _krylov(rows: Array, count: int) -> tuple[Array, Array]:
    """Block Lanczos on AAᵀ. A block reads A as few times as one vector would."""
    block = np.random.default_rng(0).normal(size=(len(rows), count + 8))
    basis = images = np.empty((len(rows), 0))
    before = np.zeros(count)
    for _ in range(min(MOST_STEPS, len(rows) // block.shape[1])):
        block = np.linalg.qr(np.hstack([basis, block]))[0][:, basis.shape[1] :]
        basis = np.hstack([basis, block])
        block = rows @ (block.T.astype(rows.dtype) @ rows).T
        images = np.hstack([images, block])
        values, mixes = _descending(basis.T @ images, count)
        residual = np.linalg.norm((images - values[0] * basis) @ mixes[0])
        if max(np.abs(values - before).max() / 5, residual) <= TOLERANCE * values[0]:
            break
        before = values
    return values, mixes @ basis.T
