"""The top eigenpairs of AᵀA, without ever building it.

In torch, since NumPy's threads would fight torch's for the cores. Products with A run on its
device, and the small factorisations on the CPU, where they are quicker.
"""

import torch
from torch import Tensor

from rlxray._internal.trees import Array
from rlxray.agents.devices import float64_device

SMALL_SIDE = 160
"""Up to here, the smaller Gram matrix costs less than iterating."""
TOLERANCE = 1e-2
MOST_STEPS = 40


def top_eigenpairs(matrix: Array | Tensor, count: int) -> tuple[Array, Array]:
    """At most `count` eigenvalues, largest first, and their unit eigenvectors as rows.

    Each vector's largest entry is positive. That of a zero eigenvalue may be zero.
    """
    rows = torch.as_tensor(matrix)
    if rows.shape[1] <= min(SMALL_SIDE, len(rows)):
        wide = rows.to(float64_device(rows.device)).double()
        values, vectors = _descending(wide.T @ wide, count)
    elif len(rows) <= max(SMALL_SIDE, 4 * count):
        values, mixes = _descending(rows @ rows.T, count)
        vectors = mixes.to(rows) @ rows
    else:
        values, vectors = _krylov(rows, count)
    vectors = vectors.to(float64_device(vectors.device))
    signs = vectors.gather(1, vectors.abs().argmax(1, keepdim=True)).sign()
    units = torch.nn.functional.normalize(vectors.double() * signs, eps=1e-300)
    return values.numpy(), units.float().numpy(force=True)


def _descending(symmetric: Tensor, count: int) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(symmetric.cpu().double())
    return values.flip(0)[:count].clamp(0), vectors.T.flip(0)[:count]


def _krylov(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Block Lanczos on AAᵀ, from the longest rows. A block reads A as few times as a vector."""
    size = count + 8
    longest = torch.linalg.vector_norm(rows, dim=1).topk(3 * size // 4).indices
    # The rest is random, or a direction that only many short rows share would never be found.
    noise = rows.new_empty(size - len(longest), rows.shape[1])
    noise.normal_(generator=torch.Generator(rows.device).manual_seed(0))
    block = (rows @ torch.cat([rows[longest], noise]).T).cpu().double()
    basis, sides = block[:, :0], rows.new_empty(rows.shape[1], 0)
    before = torch.zeros(count)
    for _ in range(min(MOST_STEPS, len(rows) // size)):
        block = torch.linalg.qr(torch.hstack([basis, block])).Q[:, basis.shape[1] :]
        basis, sides = torch.hstack([basis, block]), torch.hstack([sides, rows.T @ block.to(rows)])
        values, mixes = _descending(sides.T @ sides, count)
        # Each step gains far more than all later ones together. Close values need longer.
        change, gap = values - before, values[0] - (values[1] if count > 1 else 0)
        if change.max() <= TOLERANCE * values[0] and change[0] <= TOLERANCE * gap:
            break
        before, block = values, (rows @ sides[:, -size:]).cpu().double()
    return values, mixes.to(rows) @ sides.T
