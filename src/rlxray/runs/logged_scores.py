"""What an agent scored in training, around the step at which it was saved."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.trees import Array
from rlxray.envs.spec import EnvSpec
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.sb3_evaluations import is_evaluations, read_evaluations
from rlxray.runs.importers.sb3_monitor import is_monitor, monitor_logs, read_monitor
from rlxray.runs.importers.sb3_monitor_steps import counted_per_step
from rlxray.runs.meanings import names_evaluation

RECENT_EPISODES = 50
_REAL_CLOCK = 1e9


@dataclass(frozen=True)
class LoggedScore:
    source: str
    mean: float
    deviation: float
    episodes: int
    length: float
    """Of an episode, or infinity if the log does not say."""


@dataclass(frozen=True)
class TrainingScores:
    recent: tuple[LoggedScore, ...]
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
    logged = LoggedScore(source, recent.mean(), recent.std(), len(recent), lengths[last].mean())
    return TrainingScores((logged,), float(np.ptp(_levels(returns))))


def _levels(returns: Array) -> list[float]:
    return [part.mean() for part in np.array_split(returns, min(20, len(returns)))]


class SaveInfo(NamedTuple):
    """What an SB3 zip says of when it was saved."""

    step: int
    first_step: int
    """Of the `learn` call that it was saved in, or after."""
    began: float
    """When that call began, in seconds since 1970; 0 if it never trained."""
    final: bool


def training_scores(
    files: Mapping[str, bytes], saving: SaveInfo, spec: EnvSpec
) -> TrainingScores | None:
    """From SB3's logs by file name. Monitors of evaluations and of other trainings are left out."""
    recent: list[LoggedScore] = []
    levels: list[float] = []
    step = saving.step
    names = [name for name in sorted(files) if is_monitor(name)]
    names = [name for name in names if not names_evaluation(name)] or names
    if logs := monitor_logs([read_monitor(files[name], name) for name in names]):
        log = _log_of(saving, logs)
        returns, lengths = log.episodes["return"], log.episodes["length"]
        # A monitor that was made for this call of `learn` knows nothing of earlier steps.
        anew = log.span and log.episodes["time"][0] > saving.began
        own = step - (saving.first_step if anew else 0)
        reached = (own, own) if saving.final else None
        lengths = lengths / counted_per_step(spec, lengths.sum(), reached)[0]
        if found := scores_before(own, lengths.cumsum(), returns, lengths, "monitor.csv"):
            recent += found.recent
            levels += _levels(returns)
    for name in filter(is_evaluations, files):
        tests = read_evaluations(files[name], name)
        nearest = np.abs(tests.steps - step).argmin()
        row = tests.returns[nearest]
        if abs(tests.steps[nearest] - step) <= step / 4:
            recent.append(
                LoggedScore(name, row.mean(), row.std(), len(row), tests.lengths[nearest].mean())
            )
        levels += list(tests.returns.mean(1))
    if "results.json" in files:
        with blaming("Cannot read results.json", "Mend it, or move it away."):
            card = json.loads(files["results.json"])
            if "mean_reward" in card:
                mean, deviation = float(card["mean_reward"]), float(card.get("std_reward", 0))
                count = max(1, int(card.get("n_eval_episodes", 10)))
                recent.append(LoggedScore("results.json", mean, deviation, count, np.inf))
                levels += [] if levels else [0, mean]
    recent = [logged for logged in recent if np.isfinite(logged.mean)]
    return (
        TrainingScores(tuple(recent), float(np.nanmax(levels) - np.nanmin(levels)))
        if recent
        else None
    )


def _log_of(saving: SaveInfo, logs: list[Log]) -> Log:
    """The monitors that were open when the agent's training began."""
    timed = [(log.span, log) for log in logs if log.span and log.span.began > _REAL_CLOCK]
    if not timed or saving.began < _REAL_CLOCK:
        possible = logs
    else:
        possible = [log for span, log in timed if span.began - 1 <= saving.began <= span.ended]
        # A last, short call of `learn` may end no episode.
        ended = [
            (saving.began - span.ended, log) for span, log in timed if span.ended < saving.began
        ]
        if not possible and saving.first_step and len(ended) == len(timed):
            possible = [min(ended, key=lambda pair: pair[0])[1]]
    if len(possible) != 1:
        whose = "several trainings" if possible else "another training"
        raise InputError(f"The monitor files there are of {whose}.")
    return possible[0]
