"""What each term of the reward did over training, and how episodes ended."""

import numpy as np

from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Curve, Run

STRETCHES, ENDING_STRETCHES = 20, 60
MOST_NAMED, MOST_DRAWN = 3, 12
REAL_SHARE = 0.15
"""Of the largest change. A term that changed by less is not named."""


def term_changes(
    run: Run, before: tuple[float, float], after: tuple[float, float]
) -> dict[str, float]:
    """How much each term's mean changed between two spans of steps, with the largest first."""
    changes = {
        name: mean_in(curve, after) - mean_in(curve, before)
        for name, curve in run.reward_terms.items()
    }
    known = {name: change for name, change in changes.items() if np.isfinite(change)}
    return dict(sorted(known.items(), key=lambda pair: -abs(pair[1])))


def who_made_it(changes: dict[str, float], rise: bool) -> str:
    """A sentence on the terms that made a rise or a fall, or nothing if none did."""
    sign = 1 if rise else -1
    along = {name: sign * change for name, change in changes.items() if sign * change > 0}
    if not along:
        return ""
    most = max(along.values())
    named = [name for name in along if along[name] > REAL_SHARE * most][:MOST_NAMED]
    said = listed([f"`{name}` by {changes[name]:+.3g}" for name in named]).replace(
        "` by", "` changed by", 1
    )
    name, change = min(changes.items(), key=lambda pair: sign * pair[1])
    against = f", while `{name}` went the other way, by {change:+.3g}"
    return said + against * (-sign * change > REAL_SHARE * most) + "."


def term_charts(run: Run) -> list[Chart]:
    """Empty if the run has no terms."""
    terms = {name: curve.finite() for name, curve in run.reward_terms.items()}
    terms = {name: curve for name, curve in terms.items() if len(curve.steps)}
    if not terms:
        return []
    names = sorted(terms, key=lambda name: -np.abs(terms[name].values).mean())

    def lines(curves: dict[str, Curve]) -> list[Line]:
        """Many terms are shown a dozen at a time, from the largest down."""
        paged = len(names) > MOST_DRAWN
        return [
            Line(name, *curves[name], "noisy", choice=_page(k, len(names)) if paged else None)
            for k, name in enumerate(names)
        ]

    recorded = run.episodes["info_sums"].null_count < len(run.episodes)
    unit = "reward an episode" if recorded else "as logged"
    lead = f"What each term adds to the return. {_history(run)}".replace("`", "").strip()
    charts = [Chart("Reward terms", lead, lines(terms), unit, id="terms", palette="terms")]
    lengths = run.episode_curve("length") if recorded else run.meaning("length")
    if lengths and len((lengths := lengths.finite()).steps):
        per_step = {name: _per_step(curve, lengths) for name, curve in terms.items()}
        lead = (
            "Each term over the episode's length. One that grows only with survival is flat here."
        )
        unit = "reward a step" if recorded else "as logged, over the length"
        charts.append(
            Chart(
                "Reward terms for each step",
                lead,
                lines(per_step),
                unit,
                id="step-terms",
                palette="terms",
            )
        )
    return charts


def ending_chart(run: Run) -> list[Chart]:
    """Empty unless episodes ended in several ways."""
    endings = {name: curve for name, curve in run.endings.items() if curve.values.any()}
    if len(endings) < 2:
        return []
    lines = []
    for name, (steps, shares) in endings.items():
        parts = np.array_split(np.c_[steps, shares], np.clip(len(steps) // 5, 1, ENDING_STRETCHES))
        centres, means = np.transpose([part.mean(0) for part in parts])
        lines.append(Line(name, centres, means, "share"))
    lead = "Shorter episodes are good news only if they end at the goal."
    return [
        Chart("Why episodes end", lead, lines, "share of episodes", id="endings", palette="endings")
    ]


def _history(run: Run) -> str:
    """Which terms made the rise to the best stretch, and any fall from it."""
    if run.returns is None or len((returns := run.returns.finite()).steps) < 6:
        return ""
    parts = np.array_split(np.arange(len(returns.steps)), min(STRETCHES, len(returns.steps) // 2))
    spans = [(returns.steps[rows[0]], returns.steps[rows[-1]]) for rows in parts]
    means = np.array([returns.values[rows].mean() for rows in parts])
    errors = [returns.values[rows].std() / np.sqrt(len(rows)) for rows in parts]
    best, said = int(means.argmax()), []
    least = max(5 * float(np.median(errors)), 0.2 * np.ptp(means))
    for first, last in ((0, best), (best, len(parts) - 1)):
        if abs(change := means[last] - means[first]) > least:
            said += [
                "The mean return was {:.4g} in {unit} {:,.0f} to {:,.0f}, and {:.4g} in {unit} "
                "{:,.0f} to {:,.0f}:".format(
                    means[first], *spans[first], means[last], *spans[last], unit=run.step_unit
                ),
                who_made_it(term_changes(run, spans[first], spans[last]), change > 0)
                or "no term changed that way.",
            ]
    return " ".join(said)


def _page(index: int, count: int) -> str:
    first = index // MOST_DRAWN * MOST_DRAWN
    return f"Terms {first + 1} to {min(count, first + MOST_DRAWN)}, by size"


def _per_step(term: Curve, lengths: Curve) -> Curve:
    own: Array = (
        lengths.values
        if np.array_equal(term.steps, lengths.steps)
        else np.interp(term.steps, *lengths)
    )
    return Curve(term.steps, term.values / np.maximum(own, 1))


def mean_in(curve: Curve, span: tuple[float, float]) -> float:
    steps, values = curve.finite()
    inside = values[(span[0] <= steps) & (steps <= span[1])]
    return float(inside.mean()) if len(inside) else float("nan")
