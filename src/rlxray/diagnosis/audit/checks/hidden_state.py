"""The check on whether the observation holds all that the next step depends on."""

import numpy as np

from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.columns import Columns
from rlxray.diagnosis.audit.experiments import TOO_SLOW, Experiments, Steps
from rlxray.diagnosis.audit.policies import HELD, RANDOM
from rlxray.diagnosis.audit.trial import Trial
from rlxray.diagnosis.check import CheckResult, Passed, check, problem
from rlxray.diagnosis.evidence import NoData

SHARE, EPISODE_STEPS, MOST_EPISODES = 0.12, 60, 600
FEWEST_ROWS, FEWEST_EPISODES = 1000, 18
MOST_INPUTS, MOST_ONE_HOT, MOST_MULTIPLIED, MOST_BOOSTED = 64, 64, 40, 3
SMALLEST_TERM = 0.15
"""Of the reward's standard deviation."""
FEW_FEATURES = 12
DELAYS = (2, 3, 4)
"""Earlier actions that the history holds too."""
WELL_PREDICTED, GAIN, LARGE_GAIN = 0.8, 0.2, 0.55
"""Shares of a target's variance, on held-out episodes."""


@check("hidden-state", order=55)
def hidden_state(lab: Experiments) -> CheckResult:
    """Whether the last step tells something about the next that the observation does not."""
    columns, _ = lab.env.observations, lab.played
    if columns.image.any():
        raise NoData("It is not tested on images. One frame shows no motion, so stack several.")
    if len(columns.names) > MOST_INPUTS:
        raise NoData(f"It is tested on at most {MOST_INPUTS} features.")
    lab.freeze_normalisers()
    steps = Steps.of(trials := _short_episodes(lab))
    actions = _encoded(steps.actions, lab.env.actions)
    now = np.hstack([_encoded(steps.before, columns), actions])
    named = {"the reward": steps.rewards}
    for name, paid in lab.terms_of(trials).values.items():
        if np.nanstd(paid) > SMALLEST_TERM * np.nanstd(steps.rewards):
            named[f"the reward term `{name}`"] = paid
    # A few thousand steps do not teach a model the whole motion of a robot.
    needed = [GAIN] * len(named)
    needed += [GAIN if len(columns.names) <= FEW_FEATURES else LARGE_GAIN] * len(columns.names)
    for c in np.flatnonzero(~columns.discrete):
        named[f"the change of {columns.names[c]}"] = steps.after[:, c] - steps.before[:, c]
    targets = np.column_stack(list(named.values()))
    last = np.roll(np.hstack([targets, actions]), 1, axis=0)
    for lag in DELAYS:
        same_episode = np.roll(steps.trial, lag) == steps.trial
        last = np.hstack([last, np.roll(actions, lag, axis=0) * same_episode[:, None]])
    usable = np.diff(steps.trial, prepend=-1) == 0
    usable &= (steps.endings == "") & np.isfinite(np.hstack([now, last, targets])).all(1)
    rows = np.flatnonzero(usable)
    if len(rows) < FEWEST_ROWS or len(np.unique(steps.trial[rows])) < FEWEST_EPISODES:
        short = np.mean(steps.endings != "") > 0.3
        raise NoData("Its episodes are too short to have a history." if short else TOO_SLOW)

    now, last, targets = now[rows], last[rows], targets[rows]
    # A rare bonus would be all of the variance.
    targets = targets.clip(*np.quantile(targets, [0.005, 0.995], axis=0))
    held_out = np.unique(steps.trial[rows], return_inverse=True)[1] % 3 == 1
    scores = _scores(now, np.hstack([now, last]), targets, held_out)
    clear = [k for k, (without, knowing) in scores.items() if knowing - without > needed[k]]
    if not clear:
        return Passed("Knowing the steps before did not help to predict the next one.")
    what = list(named)[k := clear[0]]
    return problem(
        "warning",
        f"On held-out episodes of random actions, the observation and the action explain "
        f"{scores[k][0]:.0%} of the variance of {what}. With the steps before too, they explain "
        f"{scores[k][1]:.0%}. So it depends on something that the agent cannot see.",
        "Add what is missing to the observation: often a goal, a velocity or a delayed action. "
        "If it must stay hidden, stack frames or use a recurrent policy.",
        evidence={"target": what, "without": scores[k][0], "with_history": scores[k][1]},
    )


def _short_episodes(lab: Experiments) -> list[Trial]:
    """Many of them, since what is hidden is often drawn once an episode."""
    allowance, trials = lab.allowance(SHARE), []
    for seed in range(lab.seed, lab.seed + MOST_EPISODES):
        if allowance:
            trials.append(lab.play(allowance, (RANDOM, HELD)[seed % 2], seed, EPISODE_STEPS))
    if not any(map(len, trials)):
        raise NoData(TOO_SLOW)
    return [trial for trial in trials if len(trial)]


def _scores(
    now: Array, history: Array, targets: Array, held_out: Array
) -> dict[int, tuple[float, float]]:
    """R² without and with history, for the targets where a linear fit leaves room for a gain."""
    from sklearn.ensemble import HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    def explained(guess: Array, truth: Array) -> Array:
        return (1 - np.mean((guess - truth)[held_out] ** 2, 0) / truth[held_out].var(0)).clip(0)

    def boosted(inputs: Array, linear: Array, truth: Array) -> float:
        trees = HistGradientBoostingRegressor(
            learning_rate=0.2, max_iter=50, max_leaf_nodes=24, max_bins=63, random_state=0
        )
        trees.fit(inputs[~held_out], (truth - linear)[~held_out])
        return float(
            max(explained(linear + trees.predict(inputs), truth), explained(linear, truth))
        )

    fits = [_linear_fit(inputs, targets, ~held_out) for inputs in (now, history)]
    plain, informed = (explained(fit, targets) for fit in fits)
    varied = targets[held_out].std(0) > 1e-6 * np.abs(targets).max(0)
    room = np.flatnonzero(varied & (plain < WELL_PREDICTED)).tolist()
    found = {}
    with threadpool_limits(1):
        for k in sorted(room, key=lambda k: (k > 0, plain[k] - informed[k]))[:MOST_BOOSTED]:
            truth = targets[:, k]
            if (without := boosted(now, fits[0][:, k], truth)) > WELL_PREDICTED:
                continue
            knowing = boosted(history, fits[1][:, k], truth)
            if knowing - without > GAIN:
                # History is also a short cut to smooth physics, such as a Jacobian times a speed.
                products = _linear_fit(_with_products(now), truth[:, None], ~held_out)[:, 0]
                without = max(without, boosted(now, products, truth))
            found[k] = without, knowing
    return {k: pair for k, pair in found.items() if pair[0] < WELL_PREDICTED}


def _with_products(inputs: Array) -> Array:
    centred = (inputs - inputs.mean(0))[:, np.ptp(inputs, axis=0) > 0][:, :MOST_MULTIPLIED]
    rows, columns = np.triu_indices(centred.shape[1])
    return np.hstack([inputs, centred[:, rows] * centred[:, columns]])


def _linear_fit(inputs: Array, targets: Array, rows: Array) -> Array:
    inputs, spread = inputs.clip(inputs[rows].min(0), inputs[rows].max(0)), inputs[rows].std(0)
    scaled = (inputs - inputs[rows].mean(0)) / np.where(spread > 0, spread, np.inf)
    means, ridge = targets[rows].mean(0), 1e-4 * rows.sum() * np.eye(inputs.shape[1])
    gram, moments = scaled[rows].T @ scaled[rows], scaled[rows].T @ (targets[rows] - means)
    return means + scaled @ np.linalg.solve(gram + ridge, moments)


def _encoded(rows: Array, columns: Columns) -> Array:
    """With a small discrete column as one flag for each of its values."""
    parts = [
        rows[:, [k]] == np.arange(low, high + 1)
        if columns.discrete[k] and high - low < MOST_ONE_HOT
        else rows[:, [k]]
        for k, (low, high) in enumerate(zip(columns.low, columns.high, strict=True))
    ]
    return np.hstack(parts, dtype=float)
