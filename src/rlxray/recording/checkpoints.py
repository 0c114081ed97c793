"""Checkpoints spread evenly over a run, however long it turns out to be."""

from collections.abc import Callable
from pathlib import Path

from rlxray._internal.files import remove_unless_open
from rlxray.runs.writer import RunWriter

MOST_FILES = 32
MOST_BYTES = 600_000_000
Save = Callable[[Path], None]


class Checkpoints:
    def __init__(self, writer: RunWriter, save: Save) -> None:
        self._writer, self._save = writer, save
        self._kept: dict[int, Path] = {}
        self._dropped: list[Path] = []
        self._spacing = 4000

    def offer(self, step: int, final: bool = False) -> None:
        if self._kept and step < max(self._kept) + self._spacing and not final:
            return
        path = self._kept[step] = self._writer.checkpoint_path(step)
        self._save(path)
        if len(self._kept) > max(3, min(MOST_FILES, MOST_BYTES // path.stat().st_size)):
            # Drop the one that leaves the smallest gap, but never the first or the last.
            steps = sorted(self._kept)
            gap, dropped = min(
                (steps[k + 1] - steps[k - 1], steps[k]) for k in range(1, len(steps) - 1)
            )
            self._dropped.append(self._kept.pop(dropped))
            self._dropped = [path for path in self._dropped if not remove_unless_open(path)]
            self._spacing = max(self._spacing, gap // 2)
