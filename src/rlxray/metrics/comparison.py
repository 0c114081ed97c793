"""`compare`: several runs, with the statistics of Agarwal et al. (2021)."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.privacy import HIDDEN, without_places
from rlxray._internal.statistics import Estimate, bootstrap_interval, interquartile_mean
from rlxray._internal.trees import Array, flattened
from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Curve, Run

FEWEST_SEEDS, ENOUGH_SEEDS = 3, 10
MOST_PAIRED = 8
_INCIDENTAL = re.compile(
    r"(?i)(.*[/_-])?(seed|uuid|dir|folder|path|log|logdir|verbose|device|cuda|track|entity|project|"
    r"project_name|run_name|capture_video|threads|env|env_id|gym_id|callbacks)"
)


@dataclass(frozen=True)
class Group:
    """Runs with the same settings, which count as seeds of one experiment."""

    name: str
    """The settings that set it apart, or else the name that its runs share."""
    runs: tuple[str, ...]
    """The names of its runs."""
    settings: dict[str, Any]
    """Its values of the settings in which the groups differ."""
    scores: dict[str, Array]
    """For each environment, (seeds,): each run's mean return over its last tenth."""
    iqm: Estimate | None
    """The interquartile mean of its scores, or None if it has no returns."""


@dataclass(frozen=True)
class Improvement:
    """The probability that a run of one group scores higher than a run of another."""

    better: str
    """The name of the group with the higher interquartile mean."""
    worse: str
    """The name of the other group."""
    probability: Estimate
    """With ties counted half, and averaged over the environments that both were run on."""


@dataclass(frozen=True)
class Comparison(Displayable):
    """What `compare` returns: groups of runs, ranked by their final return.

    Example:
        >>> for name, score in ("ppo", 200), ("dqn", 100):
        ...     rows = [(1, 0), (2, score)]
        ...     np.savetxt(f"{name}.csv", rows, delimiter=",", header="step,return", comments="")
        >>> [found] = rlxray.compare(rlxray.open_runs("dqn.csv", "ppo.csv")).improvements
        >>> found.better, found.worse, found.probability.value
        ('ppo', 'dqn', 1.0)
    """

    groups: tuple[Group, ...]
    """The groups, from the highest interquartile mean to the lowest."""
    improvements: tuple[Improvement, ...]
    """One for each pair of groups with an environment in common.

    With more than 8 groups, only the best is set against each of the others.
    """
    charts: tuple[Chart, ...]
    """For each environment, every group's return over training."""
    normalised: bool
    """True with several environments: `iqm` then scales each from its worst score to its best."""
    notes: tuple[str, ...]
    """Cautions, such as too few seeds or runs of different lengths."""


def probability_of_improvement(ours: Array, theirs: Array) -> Array:
    """Along the last axis: P(X > Y), with ties counted half."""
    return (1 + np.sign(ours[..., :, None] - theirs[..., None, :]).mean((-1, -2))) / 2


def compare(runs: Sequence[Run], seed: int = 0) -> Comparison:
    """Group runs by their settings, and compare the groups' final returns.

    A run's score is its mean return over its last tenth. Groups get the interquartile mean and the
    probability of improvement of Agarwal et al. (2021), with 95% stratified bootstrap intervals
    where there are 3 seeds or more. Runs without settings are grouped by name.

    Args:
        runs: The runs, as from `open_runs`.
        seed: Seeds the bootstrap.

    Returns:
        A `Comparison`, which `write_report` can show.

    Example:
        >>> scores = {"ppo_1": 190, "ppo_2": 210, "dqn_1": 90, "dqn_2": 110}
        >>> for name, score in scores.items():
        ...     rows = [(1, 0), (2, score)]
        ...     np.savetxt(f"{name}.csv", rows, delimiter=",", header="step,return", comments="")
        >>> runs = rlxray.open_runs(*(f"{name}.csv" for name in scores))
        >>> [(group.name, group.iqm.value) for group in rlxray.compare(runs).groups]
        [('ppo', 200.0), ('dqn', 100.0)]
    """
    rng = np.random.default_rng(seed)
    members: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        key = json.dumps(_settings(run) or _unseeded(run), sort_keys=True, default=str)
        members[key].append(run.current)
    members = {
        f"{key}{name}": part
        for key, group in members.items()
        for name, part in _split_by_name(group).items()
    }
    settings = [_settings(group[0]) for group in members.values()]
    keys = [
        k
        for k in dict.fromkeys(k for s in settings for k in s)
        if len({str(s.get(k)) for s in settings}) > 1
    ]
    names = _names(list(members.values()), settings, keys)

    curves: list[dict[str, list[Curve]]] = [defaultdict(list) for _ in members]
    notes = []
    for own, group in zip(curves, members.values(), strict=True):
        for run in group:
            curve = run.returns and run.returns.finite()
            if curve and len(curve.steps):
                own[run.env.environment or "unnamed environment"].append(curve)
            else:
                notes.append(f"{run.name} has no returns, and is left out of the scores.")
    scores = [
        {task: np.array([_final(c) for c in seeds]) for task, seeds in own.items()}
        for own in curves
    ]
    tasks = list(dict.fromkeys(task for own in scores for task in own))
    scaled = _normalised(scores, tasks) if len(tasks) > 1 else scores

    groups = [
        Group(
            name,
            tuple(run.name for run in group),
            {key: own.get(key) for key in keys},
            raw,
            _estimate(
                lambda *parts: interquartile_mean(np.concatenate(parts, -1)),
                list(even.values()),
                rng,
            )
            if raw
            else None,
        )
        for name, group, own, raw, even in zip(
            names, members.values(), settings, scores, scaled, strict=True
        )
    ]
    groups.sort(key=lambda group: -group.iqm.value if group.iqm else np.inf)
    pairs = (
        combinations(groups, 2)
        if len(groups) <= MOST_PAIRED
        else ((groups[0], g) for g in groups[1:])
    )
    improvements = [found for pair in pairs if (found := _improvement(*pair, rng))]
    units = {run.step_unit for run in runs}
    charts = [
        Chart(
            f"Return on {task}",
            "Each line is the interquartile mean over a group's "
            "seeds, and its shade a 95% interval.",
            [
                _over_time(name, own[task], rng)
                for name, own in zip(names, curves, strict=True)
                if task in own
            ],
            "return",
            # Runs on other environments are of other lengths, and cannot share a timeline.
            min(units) if len(tasks) > 1 else None,
            id=f"return-{index}",
        )
        for index, task in enumerate(tasks)
    ]
    return Comparison(
        tuple(groups),
        tuple(improvements),
        tuple(charts),
        len(tasks) > 1,
        (*_cautions(curves, tasks, units), *notes),
    )


def _settings(run: Run) -> dict[str, Any]:
    return {
        key: value
        for key, value in flattened(run.settings)
        if not _INCIDENTAL.fullmatch(key) and str(value) != HIDDEN
    }


def _split_by_name(runs: list[Run]) -> dict[str, list[Run]]:
    """Settings miss some differences, such as a wrapper. Names that each have seeds show them."""
    named: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        named[_unseeded(run)].append(run)
    trials = [(run.env.environment, run.settings.get("seed")) for run in runs]
    seeded = [trial for trial in trials if trial[1] is not None]
    one_task = len({task for task, _ in trials}) == 1
    if len(set(map(str, seeded))) < len(seeded) or (one_task and min(map(len, named.values())) > 1):
        return named
    return {"": runs}


def _unseeded(run: Run) -> str:
    """ppo_seed3, ppo-3 and PPO/run 3 are seeds of one experiment. lr0.1 and lr0.3 are not."""
    return re.sub(r"(?i)([_/ -]+(seed|run|s)?|seed|run|^)[_ =-]?\d+$", "", run.name) or "runs"


def _names(groups: list[list[Run]], settings: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """By the few settings that differ, or else by the runs' own names."""
    algorithms = [str(own.get("algorithm") or own.get("algo") or "") for own in settings]
    options = [
        algorithms if len(keys) > 3 else [],
        [without_places(", ".join(f"{key}={own.get(key)}" for key in keys)) for own in settings]
        if len(keys) <= 3
        else [],
        [" / ".join(dict.fromkeys(map(_unseeded, group))) for group in groups],
    ]
    for names in options:
        if all(0 < len(name) < 80 for name in names) and len(set(names)) == len(groups):
            return names
    return [
        group[0].name + (f" and {len(group) - 1} more" if len(group) > 1 else "")
        for group in groups
    ]


def _final(curve: Curve) -> float:
    return float(curve.values[curve.steps >= 0.9 * curve.steps[-1]].mean())


def _normalised(scores: list[dict[str, Array]], tasks: list[str]) -> list[dict[str, Array]]:
    pooled = {task: np.concatenate([own[task] for own in scores if task in own]) for task in tasks}
    return [
        {
            t: (s - pooled[t].min()) / np.ptp(pooled[t]) if np.ptp(pooled[t]) else s * 0 + 0.5
            for t, s in own.items()
        }
        for own in scores
    ]


def _estimate(
    statistic: Callable[..., Array], strata: list[Array], rng: np.random.Generator
) -> Estimate:
    """Seeds are redrawn within each stratum."""
    value = float(statistic(*strata))
    if min(map(len, strata)) < FEWEST_SEEDS:
        return Estimate(value, None, None)
    low, high = bootstrap_interval(statistic, strata, rng)
    return Estimate(value, float(low), float(high))


def _improvement(first: Group, second: Group, rng: np.random.Generator) -> Improvement | None:
    strata = [
        group.scores[task]
        for task in first.scores
        if task in second.scores
        for group in (first, second)
    ]

    def chance(*parts: Array) -> Array:
        return np.mean(list(map(probability_of_improvement, parts[::2], parts[1::2])), axis=0)

    return Improvement(first.name, second.name, _estimate(chance, strata, rng)) if strata else None


def _over_time(name: str, seeds: list[Curve], rng: np.random.Generator, points: int = 60) -> Line:
    """It ends with the shortest seed, so that the line never changes whom it averages."""
    edges = np.linspace(0, min(curve.steps[-1] for curve in seeds), points + 1)
    middles, rows = (edges[1:] + edges[:-1]) / 2, []
    for steps, values in seeds:
        counts, totals = (
            np.histogram(steps, edges)[0],
            np.histogram(steps, edges, weights=values)[0],
        )
        seen = counts > 0
        rows.append(
            np.interp(middles, middles[seen], totals[seen] / counts[seen])
            if seen.any()
            else np.full(points, values[0])
        )
    table = np.array(rows).T
    enough = len(seeds) >= FEWEST_SEEDS
    bands = [bootstrap_interval(interquartile_mean, [table], rng, 500)] if enough else []
    return Line(name, middles, interquartile_mean(table), bands=bands)


def _cautions(curves: list[dict[str, list[Curve]]], tasks: list[str], units: set[str]) -> list[str]:
    fewest = min((len(seeds) for own in curves for seeds in own.values()), default=ENOUGH_SEEDS)
    notes = []
    if fewest < FEWEST_SEEDS:
        notes.append(
            f"Too few seeds: a group has only {fewest}. It needs {FEWEST_SEEDS} for "
            "an interval, so differences may be chance."
        )
    elif fewest < ENOUGH_SEEDS:
        notes.append(
            f"A group has only {fewest} seeds. With fewer than "
            f"{ENOUGH_SEEDS}, the intervals are too narrow."
        )
    if any(own and len(own) < len(tasks) for own in curves):
        notes.append(
            "The groups were not all run on the same environments, so "
            "their overall scores are not comparable."
        )
    for task in tasks:
        ends = [curve.steps[-1] for own in curves for curve in own.get(task, ())]
        if max(ends) > 1.5 * min(ends):
            notes.append(
                f"Runs on {task} differ in length, from {min(ends):,} to "
                f"{max(ends):,}. Each is scored at its own end."
            )
    if len(units) > 1:
        notes.append(
            f"The runs count different things along their x axis: {', '.join(sorted(units))}."
        )
    return notes
