"""The top eigenpairs of AᵀA, without ever building it.

In torch, since NumPy's threads would fight torch's for the cores.
"""

import torch
from torch import Tensor

from rlxray.trees import Array

SMALL_SIDE = 160
"""Up to here, the smaller Gram matrix costs less than iterating."""
TOLERANCE = 1e-3
MOST_STEPS = 40


def top_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """At most `count` eigenvalues, largest first, and their unit eigenvectors as rows.

    Each vector's largest entry is positive. That of a zero eigenvalue may be zero.
    """
    rows = torch.from_numpy(matrix)
    if rows.shape[1] <= min(SMALL_SIDE, len(rows)):
        values, vectors = _descending(rows.T.double() @ rows.double(), count)
    else:
        exact = len(rows) <= max(SMALL_SIDE, 4 * count)
        values, mixes = _descending(rows @ rows.T, count) if exact else _krylov(rows, count)
        vectors = (rows.T @ mixes.T.to(rows)).T.contiguous()
    signs = vectors.gather(1, vectors.abs().argmax(1, keepdim=True)).sign()
    units = torch.nn.functional.normalize(vectors.double() * signs, eps=1e-300)
    return values.numpy(), units.float().numpy()


def _descending(symmetric: Tensor, count: int) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(symmetric.double())
    return values.flip(0)[:count].clamp(0), vectors.T.flip(0)[:count]


def _krylov(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Block Lanczos on AAᵀ. A block reads A as few times as one vector would."""
    block = torch.randn(len(rows), count + 8, generator=torch.Generator().manual_seed(0)).double()
    # A few states usually hold most of the gradient, so the search starts near them.
    block *= torch.linalg.vector_norm(rows, dim=1, keepdim=True)
    basis = images = block[:, :0]
    for _ in range(min(MOST_STEPS, len(rows) // block.shape[1])):
        block = torch.linalg.qr(torch.hstack([basis, block])).Q[:, basis.shape[1] :]
        basis = torch.hstack([basis, block])
        block = (rows @ (rows.T @ block.to(rows))).double()
        images = torch.hstack([images, block])
        values, mixes = _descending(basis.T @ images, count)
        residuals = (images @ mixes.T - basis @ mixes.T * values).norm(dim=0)
        # A vector's error goes with its residual, and a value's with the square of that.
        if (
            residuals[0] <= TOLERANCE * values[0]
            and (residuals**2 <= TOLERANCE * values[0] * values / 10).all()
        ):
            break
    return values, mixes @ basis.T
