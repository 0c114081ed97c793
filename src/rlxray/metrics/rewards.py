"""The reward views of RLInspect (Kalra et al., 2024), with formulas of our own."""

import numpy as np

from rlxray._internal.trees import Array
from rlxray.metrics.charts import Chart, Line
from rlxray.metrics.reward_terms import ending_chart, term_charts
from rlxray.runs.run import Curve, Run

FEWEST_LEVELS = 3
NO_RETURNS = (
    "No episode has finished yet, and no mean return was logged. In SB3, wrap the environment in a "
    "Monitor with a file name, or record with rlxray."
)


def rolling(curve: Curve, window: int) -> tuple[Array, Array, Array]:
    """The step, mean and standard deviation of each `window` consecutive finite points."""
    steps, values = curve.finite()
    if len(values) < window:
        return steps[:0], values[:0], values[:0]
    centre = np.median(values)
    sums, squares = (np.append(0, np.cumsum((values - centre) ** power)) for power in (1, 2))
    mean, square = ((total[window:] - total[:-window]) / window for total in (sums, squares))
    return steps[window - 1 :], mean + centre, np.sqrt(np.maximum(square - mean**2, 0))


def outliers(values: Array, stretches: int = 20) -> Array:
    """Beyond 1.5 IQR of their own stretch, and in the curve's outermost percent.

    Against the whole run, early learning would count. A curve of two levels, such as a reward of
    0 or 1, has none: its rare level is what matters.
    """
    levels = np.sort(values)
    if np.count_nonzero(np.diff(levels)) < FEWEST_LEVELS - 1:
        return np.zeros(len(values), bool)
    count = max(1, min(stretches, len(values) // 20))
    width = len(values) // count
    parts = np.sort(values[: count * width].reshape(count, width))
    stretch = np.minimum(np.arange(len(values)) // width, count - 1)
    low, high = parts[stretch, width // 4], parts[stretch, -1 - width // 4]
    rare = 1 + len(values) // 100
    return ((values < low - 1.5 * (high - low)) & (values < levels[rare % len(levels)])) | (
        (values > high + 1.5 * (high - low)) & (values > levels[-1 - rare % len(levels)])
    )


def reward_charts(run: Run, replaced: Curve | None = None) -> list[Chart]:
    returns, episodic = run.returns, run.returns_are_episodes
    lines = (
        []
        if returns is None
        else [
            Line(
                "Score of each episode" if episodic else "Mean return, as logged", *returns, "noisy"
            )
        ]
    )
    if evaluation := run.meaning("evaluation"):
        lines.append(Line("Evaluation", *evaluation))
    if replaced and len(replaced.steps):
        lines.append(Line("Replaced by a restart", *replaced, "noisy"))
    lead = "The environment's own score. It should rise, and stay up."
    charts = [Chart("Return", lead, lines, "return", id="return", missing=NO_RETURNS)]

    learner = run.episode_curve("reward")
    if len(learner.steps) and not (returns and learner.matches(returns)):
        lead = (
            "After shaping, clipping and normalising. "
            "If it rises while the return falls, the agent exploits it."
        )
        charts.append(
            Chart(
                "The learner's reward",
                lead,
                [Line("Each episode", *learner, "noisy")],
                "reward an episode",
                id="reward",
            )
        )
    for meaning, title, lead, unit in (
        (
            "success",
            "Success",
            "The share of episodes that the environment called a success.",
            "share",
        ),
        (
            "length",
            "Episode length",
            "A length that never varies is usually the time limit.",
            "steps",
        ),
    ):
        each = run.episode_curve(meaning)
        if curve := each if len(each.steps) else run.meaning(meaning):
            charts.append(Chart(title, lead, [Line(title, *curve, "noisy")], unit, id=meaning))
    charts += [*term_charts(run), *ending_chart(run)]
    if returns is None:
        return charts

    window = int(np.clip(len(returns.steps) // 20, 5, 500))
    steps, mean, deviation = rolling(returns, window)
    risk = np.divide(deviation, np.abs(mean), out=np.full(len(mean), np.nan), where=mean != 0)
    span, few = (
        f"over {window} {'episodes' if episodic else 'points'}",
        f"It needs {window} episodes.",
    )
    return [
        *charts,
        Chart(
            "Volatility",
            f"The return's standard deviation {span}. Lower is more dependable.",
            [Line("σ", steps, deviation)],
            "σ of return",
            id="volatility",
            missing=few,
        ),
        Chart(
            "Risk and reward",
            f"Volatility over the size of the mean, {span}. It spikes where the mean crosses zero.",
            [Line("σ / |mean|", steps, risk)],
            "σ / |mean|",
            id="risk",
            missing=few,
        ),
    ]
