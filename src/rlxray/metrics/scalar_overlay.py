"""Every scalar of several runs, laid over one another."""

from collections import Counter
from collections.abc import Sequence

from rlxray.metrics.charts import Chart, Line
from rlxray.runs.run import Curve, Run

MOST_LINES = 20_000


def overlaid_scalars(runs: Sequence[Run]) -> Chart:
    """A line for each run, and an entry of the menu for each tag."""
    curves = [_curves(run.current) for run in runs]
    counts, tags, lines = Counter(tag for own in curves for tag in own), [], 0
    for tag, count in counts.most_common():
        if (lines := lines + count) <= MOST_LINES:
            tags.append(tag)
    # As in `compare`, runs that count different things are put in steps if they can be.
    convert = len({run.step_unit for run in runs}) > 1 and all(r.steps_per_unit for r in runs)
    some = f" The {len(tags):,} commonest of {len(counts):,} tags are here."
    return Chart(
        "Any scalar",
        "One line for each run. Click a name to switch its run off or on."
        + some * (len(tags) < len(counts)),
        [
            Line(run.name, own[tag].steps * scale, own[tag].values, "noisy", choice=tag)
            for tag in sorted(tags, key=lambda tag: (tag != "return", tag))
            for run, own in zip(runs, curves, strict=True)
            for scale in [round(run.steps_per_unit or 1) if convert else 1]
            if tag in own
        ],
        id="scalars",
        palette="runs",
    )


def _curves(run: Run) -> dict[str, Curve]:
    usual = {"return": run.returns, "episode length": run.episode_curve("length")}
    return {name: curve for name, curve in usual.items() if curve and len(curve.steps)} | {
        tag: run.curve(tag) for tag in run.tags
    }
