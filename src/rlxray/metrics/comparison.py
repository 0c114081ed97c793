"""`compare`: several runs, with the statistics of Agarwal et al. (2021)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, combinations
from math import comb
from typing import Any

import numpy as np

from rlxray._internal.notebook import Displayable
from rlxray._internal.statistics import Estimate, bootstrap_interval, interquartile_mean
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.metrics.charts import Chart, Line
from rlxray.metrics.experiments import experiments_in
from rlxray.runs.run import Curve, Run

FEWEST_SEEDS, TRIMMED_SEEDS, ENOUGH_SEEDS = 3, 4, 10
SHUFFLES, SIGNIFICANT = 4000, 0.05
MOST_PAIRED, CURVE_POINTS = 8, (25, 60)
GROUP_LEAD = (
    "Each line is the interquartile mean over a group's seeds, and its shade a 95% interval."
)
UNNAMED, FINAL_RETURN = "unnamed environment", "Final return"
FINISHED = 0.9
"""A seed that got under this share of the way that its group's median did is unfinished."""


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
    """For each environment, (seeds,): each finished run's mean return over its last tenth."""
    iqm: Estimate | None
    """The interquartile mean of its scores. None without returns, or if they cannot be pooled."""
    by_environment: dict[str, Estimate]
    """For each environment, the interquartile mean of its real returns there."""

    @property
    def seeds(self) -> int:
        """The number of its runs that have a score."""
        return sum(map(len, self.scores.values()))

    @property
    def statistic(self) -> str:
        """What `iqm` comes to, in words. Of under 4 scores, none is left out."""
        return "interquartile mean" if self.seeds >= TRIMMED_SEEDS else "mean"


@dataclass(frozen=True)
class Improvement:
    """The probability that a run of one group scores higher than a run of another."""

    better: str
    """The name of the group with the higher interquartile mean."""
    worse: str
    """The name of the other group."""
    probability: Estimate
    """With ties counted half, and averaged over the environments that both have two seeds on."""
    p_value: float
    """How often shuffling the seeds between the two groups sets them as far apart, either way."""


@dataclass(frozen=True)
class Comparison(Displayable):
    """What `compare` returns: groups of runs, ranked by their final return.

    Examples:
        >>> for name, score in ("ppo_1", 200), ("ppo_2", 180), ("dqn_1", 100), ("dqn_2", 120):
        ...     rows = [(1, 0), (2, score)]
        ...     np.savetxt(f"{name}.csv", rows, delimiter=",", header="step,return", comments="")
        >>> [found] = rlxray.compare(rlxray.open_runs(".")).improvements
        >>> found.better, found.worse, found.probability.value
        ('ppo', 'dqn', 1.0)
    """

    groups: tuple[Group, ...]
    """The groups, from the highest interquartile mean to the lowest."""
    improvements: tuple[Improvement, ...]
    """One for each pair of groups that have two seeds or more on the same environment.

    With more than 8 groups, only the best is set against each of the others.
    """
    charts: tuple[Chart, ...]
    """For each environment, every group's return over training."""
    normalised: bool
    """Whether `iqm` scales each environment from its worst score to its best, to pool them."""
    notes: tuple[str, ...]
    """Cautions, such as too few seeds or runs of different lengths."""
    unit: str = "steps"
    """What the x axes of `charts` count."""

    @property
    def environments(self) -> list[str]:
        """The environments on which some group has a score."""
        return list(dict.fromkeys(task for group in self.groups for task in group.scores))

    def __str__(self) -> str:
        best = self.groups[0]
        if best.iqm is None or (len(self.environments) > 1 and not self.normalised):
            where = [f"{g.name} on {listed(list(g.scores))}" for g in self.groups if g.scores]
            if not where:
                return "The runs cannot be ranked, since none has a return."
            return f"The groups cannot be ranked across their environments: {'; '.join(where[:6])}."
        score = f"{'a' if best.statistic == 'mean' else 'an'} {best.statistic} of {best.iqm:.4g}"
        score += " (scaled)" * self.normalised
        if len(self.groups) == 1:
            return f"The {len(best.runs)} runs count as seeds of one experiment, with {score}."
        said = f"{best.name} scores highest, with {score}."
        pair = next((each for each in self.improvements if each.better == best.name), None)
        if pair is None:
            return f"{said} There are too few seeds to tell whether that is chance."
        odds = f"A seed of it beats a seed of {pair.worse} {pair.probability.value:.0%} of the time"
        p_value = f"p = {pair.p_value:.2g}" if pair.p_value >= 1e-3 else "p < 0.001"
        doubt = ", which could be chance" * (pair.p_value > SIGNIFICANT)
        return f"{said} {odds}{doubt} ({p_value})."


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

    Examples:
        >>> scores = {"ppo_1": 190, "ppo_2": 210, "dqn_1": 90, "dqn_2": 110}
        >>> for name, score in scores.items():
        ...     rows = [(1, 0), (2, score)]
        ...     np.savetxt(f"{name}.csv", rows, delimiter=",", header="step,return", comments="")
        >>> runs = rlxray.open_runs(*(f"{name}.csv" for name in scores))
        >>> [(group.name, group.iqm.value) for group in rlxray.compare(runs).groups]
        [('ppo', 200.0), ('dqn', 100.0)]
    """
    rng = np.random.default_rng(seed)
    experiments = experiments_in(runs)
    curves: list[dict[str, dict[str, Curve]]] = [defaultdict(dict) for _ in experiments]
    # Runs that count different things are all put in steps, if their settings allow that.
    units = {run.step_unit for run in runs}
    in_steps = len(units) > 1 and all(run.steps_per_unit for run in runs)
    units = {"steps"} if in_steps else units
    notes = []
    for own, experiment in zip(curves, experiments, strict=True):
        for run in experiment.runs:
            curve = run.returns and run.returns.finite()
            if curve and len(curve.steps):
                steps = curve.steps * (round(run.steps_per_unit or 1) if in_steps else 1)
                own[run.env.environment or UNNAMED][run.name] = Curve(steps, curve.values)
            else:
                notes.append(f"{run.name} has no returns, and is left out of the scores.")
    scores = [{task: _final_scores(seeds, notes) for task, seeds in own.items()} for own in curves]
    tasks = list(dict.fromkeys(task for own in scores for task in own))
    # Scaling an environment takes two different scores on it, and pooling takes a group on two.
    normalised = any(len(own) > 1 for own in scores) and all(
        np.ptp(_pooled(scores, t)) for t in tasks
    )
    scaled = _normalised(scores, tasks) if normalised else scores

    groups = []
    for (name, group, differing), raw, even in zip(experiments, scores, scaled, strict=True):
        real = {task: _estimate(interquartile_mean, [seeds], rng) for task, seeds in raw.items()}
        iqm = next(iter(real.values())) if len(real) == 1 else None
        if raw and normalised:
            iqm = _estimate(_pooled_iqm, list(even.values()), rng)
        groups.append(Group(name, tuple(run.name for run in group), differing, raw, iqm, real))
    groups.sort(key=lambda group: -group.iqm.value if group.iqm else np.inf)
    pairs = (
        combinations(groups, 2)
        if len(groups) <= MOST_PAIRED
        else ((groups[0], g) for g in groups[1:])
    )
    improvements = [found for pair in pairs if (found := _improvement(*pair, rng))]
    charts = [
        Chart(
            "Return" if tasks == [UNNAMED] else f"Return on {task}",
            GROUP_LEAD,
            group_curves(
                {
                    each.name: list(own[task].values())
                    for each, own in zip(experiments, curves, strict=True)
                    if task in own
                },
                rng,
            ),
            "return",
            # Runs on other environments are of other lengths, and cannot share a timeline.
            min(units) if len(tasks) > 1 else None,
            id=f"return-{index}",
            palette="groups",
        )
        for index, task in enumerate(tasks)
    ]
    return Comparison(
        tuple(groups),
        tuple(improvements),
        tuple(charts),
        normalised,
        (*_cautions(scores, curves, tasks, units), *notes),
        min(units, default="steps"),
    )


def _finish_line(seeds: Iterable[Curve]) -> float:
    return float(np.quantile([curve.steps[-1] for curve in seeds], 0.5, method="higher"))


def _final_scores(seeds: Mapping[str, Curve], notes: list[str]) -> Array:
    """Of the seeds that finished. The others get a note."""
    end, scores = _finish_line(seeds.values()), []
    for name, (steps, values) in seeds.items():
        if steps[-1] >= FINISHED * end:
            scores.append(values[steps >= 0.9 * steps[-1]].mean())
        else:
            notes.append(
                f"{name} stops at {steps[-1]:,} of its group's {end:,.0f}, so it is not scored."
            )
    return np.array(scores)


def _pooled(scores: list[dict[str, Array]], task: str) -> Array:
    return np.concatenate([own[task] for own in scores if task in own])


def _normalised(scores: list[dict[str, Array]], tasks: list[str]) -> list[dict[str, Array]]:
    pooled = {task: _pooled(scores, task) for task in tasks}
    return [
        {t: (s - pooled[t].min()) / np.ptp(pooled[t]) for t, s in own.items()} for own in scores
    ]


def _pooled_iqm(*strata: Array) -> Array:
    return interquartile_mean(np.concatenate(strata, -1))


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
        if min(len(first.scores[task]), len(second.scores.get(task, ()))) > 1
        for group in (first, second)
    ]

    def chance(*parts: Array) -> Array:
        return np.mean(list(map(probability_of_improvement, parts[::2], parts[1::2])), axis=0)

    if not strata:
        return None
    found = _estimate(chance, strata, rng)
    if found.low == found.high:  # Groups that do not overlap give every resample the same answer.
        found = Estimate(found.value, None, None)
    shuffled = _shuffled(strata, rng)
    as_far = np.abs(chance(*shuffled) - 0.5) >= abs(found.value - 0.5) - 1e-9
    return Improvement(first.name, second.name, found, float(as_far.mean()))


def _shuffled(strata: list[Array], rng: np.random.Generator) -> list[Array]:
    """Each pair of strata, with its seeds dealt anew in each row: in every way, if they are few."""
    dealt: list[Array] = []
    for ours, theirs in batched(strata, 2, strict=True):
        pooled, places = np.r_[ours, theirs], range(len(ours) + len(theirs))
        if len(strata) == 2 and comb(len(pooled), len(ours)) <= SHUFFLES:
            ways = combinations(places, len(ours))
            rows = pooled[[[*way, *(k for k in places if k not in way)] for way in ways]]
        else:
            rows = rng.permuted(np.tile(pooled, (SHUFFLES, 1)), axis=1)
        dealt += np.hsplit(rows, [len(ours)])
    return dealt


def group_curves(groups: Mapping[str, list[Curve]], rng: np.random.Generator) -> list[Line]:
    """All are smoothed alike, so that a point averages several episodes of a usual seed."""
    lengths = [len(curve.steps) for seeds in groups.values() for curve in seeds]
    points = int(np.clip(np.median(lengths or 0) // 5, *CURVE_POINTS))
    return [_group_curve(name, seeds, rng, points) for name, seeds in groups.items()]


def _group_curve(name: str, seeds: list[Curve], rng: np.random.Generator, points: int) -> Line:
    """Of the seeds that finished, so that the line never changes whom it averages."""
    end = _finish_line(seeds)
    seeds = [curve for curve in seeds if curve.steps[-1] >= FINISHED * end]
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


def _cautions(
    scores: list[dict[str, Array]],
    curves: list[dict[str, dict[str, Curve]]],
    tasks: list[str],
    units: set[str],
) -> list[str]:
    fewest = min((len(seeds) for own in scores for seeds in own.values()), default=ENOUGH_SEEDS)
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
            + " With 3, they run from the worst seed to the best."
            * (fewest == FEWEST_SEEDS)
        )
    if any(own and len(own) < len(tasks) for own in curves):
        notes.append(
            "The groups were not all run on the same environments, so "
            "their overall scores are not comparable."
        )
    for task in tasks:
        ends = [round(_finish_line(own[task].values())) for own in curves if task in own]
        if max(ends) > 1.5 * min(ends):
            notes.append(
                f"The groups on {task} differ in length, from {min(ends):,} to "
                f"{max(ends):,}. Each is scored at its own end."
            )
    if len(units) > 1:
        notes.append(
            f"The runs count different things along their x axis: {', '.join(sorted(units))}."
        )
    return notes
