"""One run: its reward, states, actions, network, scalars and settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rlxray.agents.results import Labels
from rlxray.analysis.charts import Chart
from rlxray.analysis.overview import analyse
from rlxray.analysis.states import StateMap
from rlxray.privacy import shareable
from rlxray.report.results import Results, Section
from rlxray.report.thinning import drawable
from rlxray.runs.importers.progress import flattened
from rlxray.runs.run import Run

ORDER = 40
PLOTS = True
NOT_RECORDED = (
    "These need a run that rlxray recorded with its network. Pass "
    'callback=rlxray.sb3.Callback("runs/name") to learn(), or use rlxray.Recorder in your own loop.'
)


def build(results: Results) -> Iterator[Section]:
    for run in results.detailed_runs():
        yield from _run_sections(run, results)
    if charts := results.all(Chart):
        data = {"prefix": "own", "unit": "steps", "charts": list(map(drawable, charts))}
        yield Section("own", "Your charts", "From your own analysers.", data)


def _run_sections(run: Run, results: Results) -> Iterator[Section]:
    views, prefix = analyse(run), results.prefix_of(run.name)
    several = len(results.all(Run)) > 1
    restarts = [*run.about.get("restarts", ()), *list(run.starts.values())[1:]]
    shared = {
        "prefix": prefix,
        "run": run.name,
        "unit": run.step_unit,
        "last": run.last_step,
        "restarts": restarts,
        "findings": [f for f in results.findings_of(run) if f.steps and f.severity != "info"],
    }

    def section(name: str, lead: str, charts: list[Chart], **data: Any) -> Section:
        title = f"{name}: {run.name}" if several else name
        data = shared | data | {"charts": list(map(drawable, charts))}
        return Section(
            f"{prefix}-{name.lower()}-section",
            title,
            lead,
            data,
            None if several else run.name,
            run.name if several else None,
        )

    playable = bool(run.current.checkpoints)
    yield section(
        "Reward",
        "How well the agent does as training goes on.",
        views.reward,
        facts=_facts(run),
        notes=run.remarks,
        playable=playable,
    )
    if views.state_map:
        lead = (
            "Each point is a visited state, "
            "and similar states lie together. Point at one to see it."
        )
        yield section("States", lead, views.states, map=_map(views.state_map, run))
    if len(run.layers) or any(chart.lines for chart in views.actions):
        yield section(
            "Actions",
            "How the policy changes, measured on the same states at every snapshot.",
            views.actions,
        )
        yield section("Network", "What changes inside the network, layer by layer.", views.network)
    else:
        yield section(
            "Inside", "The agent's states, actions and network.", [], notes=[NOT_RECORDED]
        )
    settings = shareable(dict(flattened(run.settings)))
    yield section(
        "Trainer",
        "What the training algorithm logged, and its settings.",
        views.trainer,
        settings=settings,
    )


def _facts(run: Run) -> list[tuple[str, Any]]:
    current = run.current
    return [
        ("Environment", run.about.get("environment")),
        ("Algorithm", run.settings.get("algorithm") or run.settings.get("algo")),
        (run.step_unit.capitalize(), f"{current.last_step:,}"),
        ("Episodes", f"{len(current.episodes):,}" if len(current.episodes) else None),
        ("Checkpoints", len(current.checkpoints) or None),
        ("Protocol", run.about.get("protocol")),
    ]


def _map(found: StateMap, run: Run) -> dict[str, Any]:
    pictures, width = found.pictures, found.features.shape[1]
    names = Labels("", features={"": run.about.get("features", ())}).names_of("", (width,))
    return {
        **{
            k: getattr(found, k)
            for k in ("steps", "explained", "values", "exploring", "trained", "left_out")
        },
        "points": found.points.astype(np.float32),
        "actions": found.actions,
        "action_names": run.about.get("actions", ()),
        "continuous": run.about.get("continuous", False),
        "features": None if pictures else found.features[:, :24].astype(np.float32),
        "feature_names": names[:24],
        "pictures": pictures and b"".join(pictures),
        "ends": pictures and np.cumsum([0, *map(len, pictures)]),
    }
