"""What an agent scored in training, around the step at which it was saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rlxray.errors import blaming
from rlxray.runs.importers.evaluations import is_evaluations, read_evaluations
from rlxray.runs.importers.monitor import is_monitor, merge_monitors, read_monitor
from rlxray.trees import Array

RECENT_EPISODES = 50


@dataclass(frozen=True)
class Logged:
    source: str
    mean: float
    deviation: float
    episodes: int
    length: float
    """Of an episode, or infinity if the log does not say."""


@dataclass(frozen=True)
class TrainingScores:
    recent: tuple[Logged, ...]
    """One for each kind of log. Evaluations play greedily and training explores, so they differ."""
    span: float
    """From the worst stretch of training to the best: the scale on which a shortfall is large."""


def scores_before(
    step: int, steps: Array, returns: Array, lengths: Array, source: str
) -> TrainingScores | None:
    """From the episodes that ended at `steps`."""
    end = int(np.searchsorted(steps, step, side="right"))
    last = slice(max(0, end - min(RECENT_EPISODES, max(5, end // 10))), end)
    if not (end and np.isfinite(returns).all()):
        return None
    recent = returns[last]
    logged = Logged(source, recent.mean(), recent.std(), len(recent), lengths[last].mean())
    return TrainingScores((logged,), float(np.ptp(_levels(returns))))


def _levels(returns: Array) -> list[float]:
    return [part.mean() for part in np.array_split(returns, min(20, len(returns)))]


def training_scores(
    files: Mapping[str, bytes], step: int, frames_a_step: int
) -> TrainingScores | None:
    """From SB3's logs by file name. Atari monitors count `frames_a_step` frames for each step."""
    recent: list[Logged] = []
    levels: list[float] = []
    if monitors := [read_monitor(files[name], name) for name in sorted(files) if is_monitor(name)]:
        log = merge_monitors(monitors).columns
        returns, lengths = log["return"], log["length"] / frames_a_step
        if found := scores_before(step, lengths.cumsum(), returns, lengths, "monitor.csv"):
            recent += found.recent
            levels += _levels(returns)
    for name in filter(is_evaluations, files):
        tests = read_evaluations(files[name], name)
        nearest = np.abs(tests.steps - step).argmin()
        row = tests.returns[nearest]
        if abs(tests.steps[nearest] - step) <= step / 4:
            recent.append(
                Logged(name, row.mean(), row.std(), len(row), tests.lengths[nearest].mean())
            )
        levels += list(tests.returns.mean(1))
    if "results.json" in files:
        with blaming("Cannot read results.json", "Mend it, or move it away."):
            card = json.loads(files["results.json"])
            if "mean_reward" in card:
                mean, deviation = float(card["mean_reward"]), float(card.get("std_reward", 0))
                count = max(1, int(card.get("n_eval_episodes", 10)))
                recent.append(Logged("results.json", mean, deviation, count, np.inf))
                levels += [] if levels else [0, mean]
    recent = [logged for logged in recent if np.isfinite(logged.mean)]
    return (
        TrainingScores(tuple(recent), float(np.nanmax(levels) - np.nanmin(levels)))
        if recent
        else None
    )
