"""A sample of the states that the agent visits. It thins as the run goes on."""

from collections import deque
from collections.abc import Iterable, Sequence
from math import prod
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from rlxray._internal.image_layout import ImageLayout, image_layout
from rlxray._internal.trees import Array, Tree, map_leaves, named_leaves, stack
from rlxray.envs.camera import encode_png
from rlxray.runs.writer import RunWriter

PROBES, FEWEST_PROBES = 128, 4
PROBED_NUMBERS, PROBED_WEIGHTS = 1 << 22, 1 << 30
"""Large observations and large networks get fewer probes, so that these products stay bounded."""
USUAL_NUMBERS = 1 << 15
"""States that are larger than this are kept less often, in proportion."""
PER_E_FOLD = 1500
"""States kept while the step count grows by a factor of e: about 10,000 in ten million steps."""
SMALLEST_GAP = 32
JUDGED_ALONE_GAP = 256
"""States are judged before the next update. Where each needs a call of its own, the gap grows to
this, at 1% of the steps so far."""
THUMBNAIL, FEATURE_SIDE, MOST_FEATURES = 96, 16, 512
_HASHED_NUMBERS = 1024


class SampledState(NamedTuple):
    step: int
    observation: Tree
    action: Array


class StateSampler:
    def __init__(self, writer: RunWriter) -> None:
        self._writer = writer
        self.due = 0
        """The number of steps seen at which to keep the next state."""
        self.waiting: list[SampledState] = []
        self.probes: list[Tree] = []
        self.recent: deque[Tree] = deque(maxlen=PROBES)
        self.most_probes = PROBES
        self.groups: Sequence[str] = ()
        self._thinning = 0
        self._kept = self._written = 0
        self._judged_alone = False
        self._untrained: dict[int, list[int]] = {}
        self._batches: list[Any] = []
        self._gpu_marks: list[torch.Tensor] = []
        self._gpu_weights = torch.empty(0)
        self._weights = np.random.default_rng(0).integers(1 << 62, size=_HASHED_NUMBERS) | 1

    def fit_network(self, weights: int) -> None:
        self._probe_at_most(PROBED_WEIGHTS // max(1, weights))

    def picks(self, seen: int, envs: Array, observations: Tree) -> list[int]:
        """Which of `envs` to keep, at the step that brings the count of steps to `seen`."""
        if not self._thinning:
            numbers = sum(prod(leaf.shape[1:]) for leaf in named_leaves(observations).values())
            self._thinning = max(1, numbers // USUAL_NUMBERS)
            self._probe_at_most(PROBED_NUMBERS // numbers)
        picked: list[int] = []
        while self.due <= seen and len(picked) < len(envs):
            picked.append(int(envs[(self._kept + self._kept // len(envs)) % len(envs)]))
            self._kept += 1
            self.due = max(self.due, seen - len(envs)) + self._gap(seen)
        return picked

    def keep(self, step: int, observations: Tree, actions: Array, rows: Iterable[int]) -> None:
        for row in rows:
            observation = map_leaves(lambda leaf, row=row: np.array(leaf[row]), observations)
            self.waiting.append(SampledState(step, observation, np.array(actions[row])))
            self.recent.append(observation)
            if len(self.probes) < self.most_probes:
                self.probes.append(observation)

    def _probe_at_most(self, count: int) -> None:
        self.most_probes = max(FEWEST_PROBES, min(self.most_probes, count))
        self.recent = deque(self.recent, self.most_probes)

    def write(self, values: Array | None, exploring: Array | None) -> None:
        waiting, self.waiting = self.waiting, []
        self._judged_alone = len(waiting) < 4
        marks = self._hashes(_thinned(stack([kept.observation for kept in waiting])))
        for row, kept in enumerate(waiting):
            features, picture = _features(self._shown(kept.observation))
            self._writer.add(
                "states",
                kept.step,
                id=self._written,
                features=features,
                picture=picture,
                action=kept.action.astype(np.float32).ravel(),
                value=None if values is None else float(values[row]),
                exploring=None if exploring is None else bool(exploring[row]),
            )
            self._untrained.setdefault(int(marks[row]), []).append(self._written)
            self._written += 1

    def trained_on(self, observations: Tree, ours: bool) -> int:
        """Returns how many batches wait for `match`."""
        if ours and type(observations) is torch.Tensor and observations.nbytes < 1 << 15:
            self._batches.append(observations)
        elif isinstance(rows := _thinned(observations), torch.Tensor):
            self._gpu_marks.append(self._hashes_on_gpu(rows))
        else:
            self._batches.append(rows)
        return len(self._batches) + len(self._gpu_marks)

    def match(self, step: int) -> None:
        """Marks the kept states that were in a batch, by their contents."""
        batches, self._batches = self._batches, []
        if batches and isinstance(batches[0], torch.Tensor):
            batches = [_thinned(torch.cat(batches).cpu())]
        found = [self._hashes(np.concatenate(batches))] if batches else []
        if self._gpu_marks:
            found.append(torch.cat(self._gpu_marks).numpy(force=True))
            self._gpu_marks = []
        if found:
            marks = np.concatenate(found)
            # A table of the marks' high bits rules most rows out at once.
            maybe = np.zeros(1 << 16, bool)
            maybe[np.fromiter(self._untrained, np.int64) >> 48] = True
            for mark in self._untrained.keys() & marks[maybe[marks >> 48]].tolist():
                for number in self._untrained.pop(mark):
                    self._writer.add("trained", step, id=number)

    def all_trained(self, step: int) -> None:
        for numbers in self._untrained.values():
            for number in numbers:
                self._writer.add("trained", step, id=number)
        self._untrained = {}

    def _shown(self, observation: Tree) -> Tree:
        groups = observation if isinstance(observation, dict) else {}
        return {key: groups[key] for key in self.groups if key in groups} or observation

    def _gap(self, seen: int) -> int:
        if self._kept < self.most_probes:
            return 1 if self._kept < self.most_probes // 4 else 8
        alone = min(seen // 100, JUDGED_ALONE_GAP) if self._judged_alone else 0
        return max(SMALLEST_GAP, alone, self._thinning * seen // PER_E_FOLD)

    def _hashes(self, rows: Array) -> Array:
        bits = np.ascontiguousarray(rows, np.float32).view(np.int32)
        return bits @ self._weights[: bits.shape[1]]

    def _hashes_on_gpu(self, rows: torch.Tensor) -> torch.Tensor:
        """The same numbers. Reading the rows back would make training wait for the card."""
        if self._gpu_weights.device != rows.device:
            self._gpu_weights = torch.from_numpy(self._weights).to(rows.device)
        return (rows.float().view(torch.int32) * self._gpu_weights[: rows.shape[1]]).sum(1)


def _thinned(observations: Tree) -> Any:
    """Enough numbers of each row to tell it from the others. They stay on CUDA if all are there."""
    leaves = [leaf for _, leaf in sorted(named_leaves(observations).items())]
    parts = []
    for leaf in leaves:
        rows = leaf.reshape(len(leaf), -1)
        share = _HASHED_NUMBERS // len(leaves)
        parts.append(rows[:, :: -(-rows.shape[1] // share) | 1])
    if all(getattr(part, "is_cuda", False) for part in parts):
        return torch.hstack([part.detach().float() for part in parts])
    return np.hstack([p.numpy(force=True) if isinstance(p, torch.Tensor) else p for p in parts])


def _features(observation: Tree) -> tuple[Array, bytes | None]:
    """The numbers that place a state on the map, and a picture of its first image."""
    numbers: list[Any] = []
    picture = None
    for leaf in named_leaves(observation).values():
        layout = image_layout(leaf.shape)
        if layout is None:
            numbers.append(leaf.ravel()[:MOST_FEATURES])
            continue
        stride = max(1, max(layout.size) // (2 * THUMBNAIL))
        leaf = leaf.reshape(layout.shape)[:, ::stride, ::stride]
        layout = ImageLayout(*leaf.shape)
        shown = np.ascontiguousarray(layout.pictures(leaf[None])[0])
        small = cv2.resize(shown, (FEATURE_SIDE, FEATURE_SIDE), interpolation=cv2.INTER_AREA)
        numbers.append(small.mean(2).ravel())
        scale = min(1, THUMBNAIL / max(shown.shape))
        picture = picture or encode_png(
            cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )
    return np.concatenate(numbers, dtype=np.float32), picture
