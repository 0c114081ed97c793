"""A sample of the states that the agent visits. It thins as the run goes on."""

from collections import deque
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array, Tree, map_leaves, named_leaves, stack
from rlxray.envs.camera import encode_png
from rlxray.runs.writer import RunWriter

PROBES = RECENT = 128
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
        self.recent: deque[Tree] = deque(maxlen=RECENT)
        self._kept = self._written = 0
        self._judged_alone = False
        self._untrained: dict[int, list[int]] = {}
        self._batches: list[Any] = []
        self._gpu_marks: list[torch.Tensor] = []
        self._gpu_weights = torch.empty(0)
        self._weights = np.random.default_rng(0).integers(1 << 62, size=_HASHED_NUMBERS) | 1

    def keep(self, seen: int, step: int, observations: Tree, actions: Array, envs: Array) -> None:
        """From one step of the environments `envs`, which brought the count of steps to `seen`."""
        for _ in envs:
            if self.due > seen:
                break
            env = envs[(self._kept + self._kept // len(envs)) % len(envs)]
            observation = map_leaves(lambda leaf, env=env: np.array(leaf[env]), observations)
            self.waiting.append(SampledState(step, observation, np.array(actions[env])))
            self.recent.append(observation)
            if len(self.probes) < PROBES:
                self.probes.append(observation)
            self._kept += 1
            self.due = max(self.due, seen - len(envs)) + self._gap(seen)

    def write(self, values: Array | None, exploring: Array | None) -> None:
        waiting, self.waiting = self.waiting, []
        self._judged_alone = len(waiting) < 4
        marks = self._hashes(_thinned(stack([kept.observation for kept in waiting])))
        for row, kept in enumerate(waiting):
            features, picture = _features(kept.observation)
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

    def _gap(self, seen: int) -> int:
        if self._kept < PROBES:
            return 1 if self._kept < PROBES // 4 else 8
        alone = min(seen // 100, JUDGED_ALONE_GAP) if self._judged_alone else 0
        return max(SMALLEST_GAP, alone, seen // PER_E_FOLD)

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
        shown = np.ascontiguousarray(layout.pictures(leaf[None])[0])
        small = cv2.resize(shown, (FEATURE_SIDE, FEATURE_SIDE), interpolation=cv2.INTER_AREA)
        numbers.append(small.mean(2).ravel())
        scale = min(1, THUMBNAIL / max(shown.shape))
        picture = picture or encode_png(
            cv2.resize(shown, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        )
    return np.concatenate(numbers, dtype=np.float32), picture
