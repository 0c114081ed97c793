"""Finding one chart by the name that a user types."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rlxray._internal.errors import InputError, did_you_mean
from rlxray.metrics.charts import Chart
from rlxray.metrics.comparison import (
    FINAL_RETURN,
    GROUP_LEAD,
    Comparison,
    Group,
    compare,
    group_curves,
)
from rlxray.metrics.overview import analyse
from rlxray.metrics.scalar_overlay import overlaid_scalars
from rlxray.runs.run import Curve, Run


def chart_named(name: str, runs: Sequence[Run], own: Sequence[Chart] = ()) -> Chart | Comparison:
    """By its id, its title or a tag, in any letter case. Final returns are a comparison's."""
    groups: Sequence[Group] = ()
    if len(runs) == 1:
        views = analyse(runs[0])
        charts = [*views.reward, *views.states, *views.actions, *views.network, *views.trainer]
    else:
        returns, groups = (found := compare(runs)).charts, found.groups
        if name.lower() == FINAL_RETURN.lower():
            return replace(found, charts=())
        charts = [replace(each, id="return") if len(returns) == 1 else each for each in returns]
    named: dict[str, Chart] = {}
    for chart in (*own, *charts):
        if any(len(line.x) for line in chart.lines):
            named |= {key: chart for key in (chart.id, chart.title) if key and key not in named}
    scalars = overlaid_scalars(runs)
    tags = {meaning: {run.meanings.get(meaning) for run in runs} for meaning in runs[0].meanings}
    tags |= {line.choice: {line.choice} for line in scalars.lines if line.choice}
    known = [*named, *tags]
    key = name if name in known else next((k for k in known if k.lower() == name.lower()), None)
    if key is None:
        hint = did_you_mean(name, known) or f" There are: {', '.join(known[:40])}."
        raise InputError(f"There is no chart or tag {name!r}.{hint}")
    if key in named:
        chart = named[key]
    else:
        lines = [replace(line, choice=None) for line in scalars.lines if line.choice in tags[key]]
        title = " / ".join(sorted(filter(None, tags[key])))
        chart = Chart(title, "One line for each run.", lines, palette="runs")
        if groups and len(returns) == 1:
            chart = _by_group(chart, groups)
    return replace(chart, x_label=chart.x_label or runs[0].step_unit)


def _by_group(chart: Chart, groups: Sequence[Group]) -> Chart:
    """As the return is drawn, and in its colours."""
    curves = {line.name: Curve(line.x, line.y).finite() for line in chart.lines}
    seeds = defaultdict(list)
    for name, curve in curves.items():
        if len(curve.steps):
            seeds[next(group.name for group in groups if name in group.runs)].append(curve)
    lines = group_curves(seeds, np.random.default_rng(0))
    return replace(chart, lead=GROUP_LEAD, lines=lines, palette="groups")
