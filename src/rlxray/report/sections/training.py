"""One run: its reward, states, actions, network, scalars and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypedDict, Unpack

import numpy as np

from rlxray._internal.privacy import shareable
from rlxray._internal.trees import Array, flattened
from rlxray.agents.labels import Labels
from rlxray.metrics.charts import Chart
from rlxray.metrics.overview import analyse
from rlxray.metrics.states import StateMap
from rlxray.report.contents import Results
from rlxray.report.downsample import ChartGrid, drawable
from rlxray.report.evidence_charts import evidence_charts, shaded_stretches
from rlxray.report.section import SUMMARY, Section
from rlxray.runs.run import Run

ORDER = 40
MOST_WITH_STATES = 10
CROWDED = (
    f"A page of more than {MOST_WITH_STATES} runs leaves the states out, to stay small. Report on "
    "this run alone, or use rlxray view."
)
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


def build(results: Results) -> Iterator[Section]:
    shown = [run for run in results.all(Run) if results.shows(results.subject_of(run))]
    for run in shown:
        yield from _run_sections(run, results, len(shown))
    if charts := results.all(Chart):
        drawn = [drawable(chart, results.line_styles) for chart in charts]
        data: ChartGrid = {"prefix": "own", "unit": "steps", "charts": drawn}
        yield Section("own", "Your charts", "From your own analysers.", data, plots=True)


def _run_sections(run: Run, results: Results, count: int) -> Iterator[Section]:
    crowded = count > MOST_WITH_STATES and len(run.states) > 0
    views = analyse(replace(run, states=run.states.slice(0, 0)) if crowded else run)
    subject, findings = results.subject_of(run), results.findings_of(run)
    shared: RunData = {
        "charts": [],
        "prefix": subject.id,
        "run": run.name,
        "unit": run.step_unit,
        "last": run.last_step,
        "restarts": [*run.restarts, *list(run.starts.values())[1:]],
        "shaded": shaded_stretches(findings, run.last_step),
    }

    def section(
        name: str, lead: str, charts: list[Chart], **extras: Unpack[SectionExtras]
    ) -> Section:
        drawn = [drawable(chart, results.line_styles, count) for chart in charts]
        data: RunData = {**shared, **extras, "charts": drawn}
        tab = SUMMARY if name == "Reward" else name
        return Section(
            f"{subject.id}-{name.lower()}-section", name, lead, data, subject, tab, plots=True
        )

    playable = bool(run.current.checkpoints)
    yield section(
        "Reward",
        "How well the agent does as training goes on.",
        [*evidence_charts(findings), *views.reward],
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
    elif crowded:
        yield section("States", "The states that the agent visited.", [], notes=[CROWDED])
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
