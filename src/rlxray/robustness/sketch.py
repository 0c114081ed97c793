"""Holding any number of gradient rows in bounded memory."""

import numpy as np
import torch
from torch import Tensor

from rlxray.robustness.gradient_rows import GradientRows

EXACT_BYTES = 540 << 20
"""Rows that fit are kept as they are: 5,000 of Atari's 4 × 84 × 84."""
KEPT, PROBES = 24, 8
FOLDED_ROWS = 1024


class RowSketch:
    """Gives a matrix F with FᵀF = Σ g gᵀ: exactly, if the rows fit.

    Beyond that, each full buffer M is split as QQᵀM + R. The strong part QᵀM is carried on whole.
    The rows of the weak rest R are added up with random signs, which keeps RᵀR on average.
    """

    def __init__(self, total: int, width: int, device: torch.device) -> None:
        room = max(4 * (KEPT + PROBES), EXACT_BYTES // (4 * width))
        self._folded = 0 if total <= room else min(FOLDED_ROWS, room // 2)
        shape = min(total, room), width
        if device.type == "cpu":  # NumPy asks for huge pages, which are quicker to fill.
            self._buffer = torch.from_numpy(np.empty(shape, np.float32))
        else:
            self._buffer = torch.empty(shape, dtype=torch.float32, device=device)
        self._buffer[: self._folded] = 0
        self._filled, self._carried = self._folded, 0
        self._generator = torch.Generator().manual_seed(0)
        self._sample: list[Tensor] = []
        self._seen = 0
        self.every = -(-total // (room // 3)) if self._folded else 1
        """The sample holds every so many rows."""

    def add(self, rows: Tensor) -> None:
        if self._folded:
            self._sample.append(rows[-self._seen % self.every :: self.every].clone())
            self._seen += len(rows)
        while len(rows):
            if self._filled == len(self._buffer):
                self._compress()
            count = min(len(rows), len(self._buffer) - self._filled)
            self._buffer[self._filled : self._filled + count] = rows[:count]
            self._filled, rows = self._filled + count, rows[count:]

    def result(self) -> tuple[GradientRows, GradientRows]:
        """F, and a sample of the rows themselves."""
        factor = GradientRows(self._buffer[: self._filled])
        return factor, GradientRows(torch.cat(self._sample)) if self._folded else factor

    def _compress(self) -> None:
        folded, rows = self._buffer[: self._folded], self._buffer[self._folded :]
        # What was strong so far, and the largest newcomers.
        lengths = torch.linalg.vector_norm(rows, dim=1)
        lengths[: min(self._carried, KEPT)] = torch.inf
        strong = rows[lengths.topk(KEPT + PROBES).indices]
        for _ in range(1 if self._carried else 3):
            basis = torch.linalg.qr((rows @ strong.T).cpu()).Q.to(rows)
            strong = (rows.T @ basis).T
        signs = 2 * torch.randint(2, (len(rows), 1), generator=self._generator).to(rows) - 1
        mixed = rows.new_zeros(len(folded), len(strong))
        for start in range(0, len(rows), len(folded)):
            part = slice(start, start + len(folded))
            folded[: len(rows[part])].addcmul_(rows[part], signs[part])
            mixed[: len(rows[part])].addcmul_(basis[part], signs[part])
        folded.addmm_(mixed, strong, alpha=-1)
        order = torch.linalg.eigh((strong @ strong.T).cpu().double()).eigenvectors.T.flip(0)
        rows[: len(strong)] = order.to(strong) @ strong
        self._carried = len(strong)
        self._filled = self._folded + self._carried
