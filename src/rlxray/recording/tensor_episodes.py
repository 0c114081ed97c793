"""The episodes of thousands of environments, summed where their tensors are.

A step only queues a few operations. Nothing is read back to the host before `read_back`.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import batched
from math import log
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlxray._internal.trees import Array, Tree, named_leaves
from rlxray.envs.reward_terms import MOST_ENTRIES
from rlxray.envs.step_info import BOOKKEEPING, SUCCESS, TERMINATED, TIME_LIMIT
from rlxray.runs.writer import RunWriter

READ_SECONDS, MOST_WAITING_STEPS, MOST_WAITING_NUMBERS = 3.0, 512, 1 << 24
PER_E_FOLD = 10_000
"""Episodes kept while the step count grows by a factor of e: about 130,000 in a billion steps."""
FEWEST_STEPS_A_POINT = 24
SAMPLED = "There are too many episodes to keep each, so those shown are an even sample."
_LOGS = ("log", "episode")
_NOT_TERMS = BOOKKEEPING | {*_LOGS, "time_outs", "observations", "images"}
_LAST_REWARD, _TERMINATED, _TRUNCATED, _SUCCESS, _REWARD, _LENGTH, _ENTRIES = range(7)


class _Step(NamedTuple):
    step: int
    time: float
    rows: Tensor
    """(_ENTRIES + entries, envs)."""
    totals: dict[str, Tensor]
    """Of each part of the observation. A NaN anywhere shows in them."""
    logged: dict[str, Any]


class TensorEpisodes:
    def __init__(self, writer: RunWriter, envs: int, first_step: int) -> None:
        self._writer, self._envs, self._first_step = writer, envs, first_step
        self._sums: Tensor | None = None
        """(2 + entries, envs): the reward, the length, and each of `_keys`."""
        self._keys: list[str] = []
        self._waiting: list[_Step] = []
        self._began = self._read_at = time.monotonic()
        self._seen = envs
        self._reported: set[str] = set()

    @property
    def due(self) -> bool:
        numbers = len(self._waiting) * self._envs * (_ENTRIES + len(self._keys))
        full = len(self._waiting) >= MOST_WAITING_STEPS or numbers >= MOST_WAITING_NUMBERS
        return full or time.monotonic() > self._read_at + READ_SECONDS

    def restart(self, ages: Tensor | None = None) -> None:
        """An episode that is already `ages` steps old has no known return, so it is left out."""
        self._sums = None
        if ages is not None:
            unknown = torch.where(ages.reshape(-1) > 0, -torch.inf, 0.0)
            self._sums = torch.stack([torch.zeros_like(unknown), unknown])

    def add(
        self,
        step: int,
        observations: Tree,
        rewards: Tensor,
        terminated: Tensor,
        truncated: Tensor,
        extras: Mapping[str, Any],
    ) -> None:
        """It makes new tensors only: the environment reuses its own, in inference mode."""
        entries = dict(self._entries(extras))
        if new := [key for key in entries if key not in self._keys][
            : MOST_ENTRIES - len(self._keys)
        ]:
            self.read_back()
            self._keys += new
        rewards = rewards.detach().reshape(-1).float()
        zeros = torch.zeros_like(rewards)
        success = extras.get("is_success", extras.get("success"))
        success = success if self._is_per_env(success) else zeros + torch.nan
        columns = (
            terminated,
            truncated,
            success,
            rewards,
            zeros + 1,
            *(entries.get(k, zeros) for k in self._keys),
        )
        rows = torch.stack([rewards, *(each.detach().reshape(-1).to(rewards) for each in columns)])
        if self._sums is not None:
            rows[_REWARD : _REWARD + len(self._sums)] += self._sums.to(rows)
        self._sums = rows[_REWARD:].masked_fill(rows[_TERMINATED] + rows[_TRUNCATED] > 0, 0)
        totals = {
            name: leaf.detach().sum(dtype=torch.float32)
            for name, leaf in named_leaves(observations).items()
            if leaf.ndim <= 2 and leaf.is_floating_point()
        }
        logged = {
            key: value.float().mean() if isinstance(value, Tensor) and value.ndim else value
            for key, value in next(
                (extras[k] for k in _LOGS if isinstance(extras.get(k), Mapping)), {}
            ).items()
            if isinstance(value, Tensor | int | float)
        }
        self._waiting.append(_Step(step, time.monotonic() - self._began, rows, totals, logged))

    def read_back(self) -> None:
        steps, self._waiting, self._read_at = self._waiting, [], time.monotonic()
        if not steps:
            return
        rows = torch.stack([step.rows for step in steps])
        ended = (rows[:, _TERMINATED] + rows[:, _TRUNCATED] > 0) & (rows[:, _LENGTH] > 0)
        paid, lengths = rows[:, _LAST_REWARD], rows[:, _LENGTH].where(ended, 0)
        by_step = torch.stack([paid.mean(1), paid.abs().amax(1), ended.sum(1), lengths.sum(1)])
        means, peaks, counts, lived = by_step.numpy(force=True).astype(float)
        self._write_episodes(steps, rows, ended)
        self._check_finite(steps, "reward", means)
        for name in steps[0].totals:
            totals = torch.stack([step.totals[name] for step in steps]).numpy(force=True)
            self._check_finite(steps, f"observation {name}".rstrip(), totals)
        logged = _logged_columns(steps)
        span = max(FEWEST_STEPS_A_POINT, self._seen // self._envs // 200)
        for part in map(list, batched(range(len(steps)), span)):
            scalars = {
                "steps/reward_mean": means[part].mean(),
                "steps/reward_peak": peaks[part].max(),
            }
            if counts[part].any():
                scalars["steps/episode_length"] = lived[part].sum() / counts[part].sum()
            for tag, values in logged.items():
                # Isaac Lab logs means over the episodes just ended, and then repeats them.
                weights = (counts[part] if tag.startswith("Episode") else 1.0) * ~np.isnan(
                    values[part]
                )
                if weights.any():
                    scalars[tag] = np.average(np.nan_to_num(values[part]), weights=weights)
            for tag, value in scalars.items():
                self._writer.add("scalars", steps[part[-1]].step, tag=tag, value=float(value))

    def _write_episodes(self, steps: list[_Step], rows: Tensor, ended: Tensor) -> None:
        places, seen = ended.nonzero(), steps[-1].step - self._first_step
        room, self._seen = max(1, round(PER_E_FOLD * log(seen / self._seen))), seen
        if len(places) > room:
            places = places[((torch.arange(room) + 0.5) * (len(places) / room)).long()]
            self._report(steps[-1].step, "note", SAMPLED)
        found = rows[places[:, 0], :, places[:, 1]].tolist()
        for index, row in zip(places[:, 0].tolist(), found, strict=True):
            success = None if np.isnan(row[_SUCCESS]) else row[_SUCCESS]
            self._writer.add(
                "episodes",
                steps[index].step,
                **{"return": row[_REWARD]},
                length=int(row[_LENGTH]),
                reward=row[_REWARD],
                terminated=bool(row[_TERMINATED]),
                truncated=bool(row[_TRUNCATED]),
                success=success,
                time=steps[index].time,
                last_reward=row[_LAST_REWARD],
                ending=(SUCCESS if success else TERMINATED) if row[_TERMINATED] else TIME_LIMIT,
                info_sums=list(zip(self._keys, row[_ENTRIES:], strict=True)) or None,
            )

    def _entries(self, extras: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        for key, value in extras.items():
            if key in _NOT_TERMS:
                continue
            if self._is_per_env(value):
                yield f"{prefix}{key}", value
            elif isinstance(value, dict) and not prefix:
                yield from self._entries(value, f"{key}/")

    def _is_per_env(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.shape in ((self._envs,), (self._envs, 1))

    def _check_finite(self, steps: list[_Step], what: str, values: Array) -> None:
        for index in np.flatnonzero(~np.isfinite(values))[:1]:
            self._report(steps[index].step, "non-finite", what)

    def _report(self, step: int, kind: str, text: str) -> None:
        if text not in self._reported:
            self._reported.add(text)
            self._writer.add_event(step, kind, text)


def _logged_columns(steps: list[_Step]) -> dict[str, Array]:
    """For each tag, as rsl_rl names them: its value at each step, or NaN."""
    columns: defaultdict[str, Array] = defaultdict(lambda: np.full(len(steps), np.nan))
    tensors, places = [], []
    for index, step in enumerate(steps):
        for key, value in step.logged.items():
            tag = key if "/" in key else f"Episode/{key}"
            if isinstance(value, Tensor):
                tensors.append(value.detach().to(step.rows))
                places.append((tag, index))
            else:
                columns[tag][index] = value
    for (tag, index), value in zip(
        places, torch.stack(tensors).tolist() if tensors else [], strict=True
    ):
        columns[tag][index] = value
    return columns
