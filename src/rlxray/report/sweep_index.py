"""The table of a sweep, as its index page takes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from rlxray.metrics.charts import Chart


class SweepRow(TypedDict, total=False):
    """docs/sweeps.md describes each column."""

    agent: str
    environment: str | None
    network: str
    seed: int
    steps: int
    mean_return: float
    standard_error: float
    human_normalised: float | None
    episodes: int
    cut_episodes: int
    mean_length: float
    faithfulness: float | None
    random_faithfulness: float | None
    attention_on_objects: float | None
    oscillation: float | None
    findings: str
    run: str
    report: str
    film: str
    error: str
    notes: str | None
    curve: list[list[float]] | None
    """The steps and returns of its training. Like `worked`, it is no column."""
    worked: bool
    """Whether anything had to be computed."""


@dataclass(frozen=True)
class SweepIndex:
    rows: Sequence[SweepRow]
    charts: Sequence[Chart]
