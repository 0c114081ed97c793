"""One run: its reward, states, actions, network, scalars and settings."""

from collections.abc import Iterator, Sequence
from typing import TypedDict, Unpack

import numpy as np

from rlxray._internal.privacy import shareable
from rlxray._internal.trees import Array, flattened
from rlxray.agents.labels import Labels
from rlxray.diagnosis.finding import Finding
from rlxray.metrics.charts import Chart
from rlxray.metrics.overview import analyse
from rlxray.metrics.states import StateMap
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.section import Section
from rlxray.runs.run import Run

ORDER = 40
NOT_RECORDED = (
    "These need a run that rlxray recorded with its network. Pass "
    'callback=rlxray.sb3.Callback("runs/name") to learn(), or use rlxray.Recorder in your own loop.'
)


class StateMapData(TypedDict):
    steps: Array
    explained: Array
    values: Array
    exploring: Array
    trained: Array
    left_out: int
    points: Array
    actions: Array
    action_names: Sequence[str]
    continuous: bool
    features: Array | None
    feature_names: list[str]
    pictures: bytes | None
    ends: Array | None


class SectionExtras(TypedDict, total=False):
    facts: list[tuple[str, object]]
    notes: Sequence[str]
    playable: bool
    map: StateMapData
    settings: dict[str, str]


class RunData(ChartGrid, SectionExtras):
    run: str
    restarts: list[int]
    findings: list[Finding]


def build(results: Results) -> Iterator[Section]:
    for run in results.detailed_runs():
        yield from _run_sections(run, results)
    if charts := results.all(Chart):
        data: ChartGrid = {"prefix": "own", "unit": "steps", "charts": list(map(drawable, charts))}
        yield Section("own", "Your charts", "From your own analysers.", data, plots=True)


def _run_sections(run: Run, results: Results) -> Iterator[Section]:
    views, prefix = analyse(run), results.prefix_of(run.name)
    several = len(results.all(Run)) > 1
    restarts = [*run.restarts, *list(run.starts.values())[1:]]
    shared: RunData = {
        "charts": [],
        "prefix": prefix,
        "run": run.name,
        "unit": run.step_unit,
        "last": run.last_step,
        "restarts": restarts,
        "findings": [f for f in results.findings_of(run) if f.steps and f.severity != "info"],
    }

    def section(
        name: str, lead: str, charts: list[Chart], **extras: Unpack[SectionExtras]
    ) -> Section:
        title = f"{name}: {run.name}" if several else name
        data: RunData = {**shared, **extras, "charts": list(map(drawable, charts))}
        return Section(
            f"{prefix}-{name.lower()}-section",
            title,
            lead,
            data,
            None if several else run.name,
            run.name if several else None,
            plots=True,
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


def _facts(run: Run) -> list[tuple[str, object]]:
    current, algorithm = run.current, run.settings.get("algorithm") or run.settings.get("algo")
    return [
        ("Environment", run.env.environment),
        (
            "Algorithm",
            algorithm.get("class_name") or algorithm.get("name")
            if isinstance(algorithm, dict)
            else algorithm,
        ),
        (run.step_unit.capitalize(), f"{current.last_step:,}"),
        ("Episodes logged", f"{len(current.episodes):,}" if len(current.episodes) else None),
        ("Checkpoints", len(current.checkpoints) or None),
        ("Protocol", run.env.protocol),
    ]


def _map(found: StateMap, run: Run) -> StateMapData:
    pictures, width = found.pictures, found.features.shape[1]
    names = Labels("", features={"": run.env.features}).names_of("", (width,))
    return {
        "steps": found.steps,
        "explained": found.explained,
        "values": found.values,
        "exploring": found.exploring,
        "trained": found.trained,
        "left_out": found.left_out,
        "points": found.points.astype(np.float32),
        "actions": found.actions,
        "action_names": run.env.actions,
        "continuous": bool(run.env.continuous),
        "features": None if pictures else found.features[:, :24].astype(np.float32),
        "feature_names": names[:24],
        "pictures": b"".join(pictures) if pictures else None,
        "ends": np.cumsum([0, *map(len, pictures)]) if pictures else None,
    }
