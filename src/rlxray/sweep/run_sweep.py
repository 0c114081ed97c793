"""`run_sweep`: do what is missing, and write the table and the index page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import loky
import pyarrow as pa
import pyarrow.parquet as pq

from rlxray._internal.errors import InputError, blaming, require_positive
from rlxray._internal.files import PathLike, replacing
from rlxray._internal.progress import Progress, silent
from rlxray.metrics.charts import Chart, Line
from rlxray.report.sweep_index import SweepIndex, SweepRow
from rlxray.report.write_report import write_report
from rlxray.sweep.cluster import on_ray
from rlxray.sweep.config import Job, TrainingJob, read_config
from rlxray.sweep.pool import on_pool

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
COLUMNS = pa.schema(
    {
        **dict.fromkeys(("agent", "environment", "network"), _TEXT),
        **dict.fromkeys(("seed", "steps"), _WHOLE),
        **dict.fromkeys(("mean_return", "standard_error", "human_normalised"), _REAL),
        **dict.fromkeys(("episodes", "cut_episodes"), _WHOLE),
        **dict.fromkeys(("mean_length", "faithfulness", "random_faithfulness"), _REAL),
        **dict.fromkeys(("attention_on_objects", "oscillation"), _REAL),
        **dict.fromkeys(("findings", "run", "report", "film", "error", "notes"), _TEXT),
    }
)
PAGE, TABLE = "index.html", "results.parquet"
INTERRUPTED = "Not done, since the sweep was interrupted. Run it again to go on."
_STEP_IN_NAME = re.compile(r"(.*?)([0-9]+)(_steps)?\.(zip|safetensors)")


@dataclass(frozen=True)
class Sweep:
    """What `run_sweep` returns: a table with a row for each agent.

    Examples:
        >>> with open("sweep.toml", "w") as file:
        ...     print('agents = ["missing.zip"]', file=file)
        >>> sweep = rlxray.run_sweep("sweep.toml")  # A broken agent costs only its own row.
        >>> sweep.folder.name, sweep.failed, sweep.results["mean_return"].to_pylist()
        ('sweep-results', 1, [None])
    """

    results: pa.Table
    """An Arrow table like results.parquet, in the order of the configuration.

    docs/sweeps.md describes its columns, such as `agent`, `mean_return` and `error`.
    """
    folder: Path
    """The output folder, which holds results.parquet and index.html."""
    reused: int
    """The number of rows that an earlier call had finished already."""

    @property
    def failed(self) -> int:
        """The number of rows that have an `error`."""
        return len(self.results) - self.results["error"].null_count


def run_sweep(
    config: PathLike,
    output: PathLike | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> Sweep:
    """Score, explain or train many agents in parallel, as a TOML file describes.

    It writes results.parquet and index.html. A second call does only what is missing, has changed
    or has failed.

    Args:
        config: The TOML file, whose keys docs/sweeps.md lists. Paths in it start from its folder.
        output: The folder to write to, in place of the one that the file names. With neither, it is
            `NAME-results` beside the file.
        workers: The most jobs to run at a time. The default is one for each core.
        ray: The address of a Ray cluster, or "local" to start one. By default Ray is not used.
        progress: Called as `progress(stage, done, total)` while the work goes on.

    Returns:
        A `Sweep`, whose `.results` has a row for each agent.

    Examples:
        >>> small = {"total_steps": 8, "n_envs": 2, "centre": False, "buffer_size": 100}
        >>> trained = rlxray.train("rainbow", "rlxray/Catch-v0", "run", **small)
        >>> with open("sweep.toml", "w") as file:
        ...     print('agents = ["run"]', file=file)
        >>> rlxray.run_sweep("sweep.toml").results.select(["agent", "mean_length"]).to_pylist()
        [{'agent': 'run', 'mean_length': 13.0}]
    """
    require_positive(workers=workers)
    jobs = read_config(config, output)
    folder = jobs[0].output
    page, table = folder / PAGE, folder / TABLE
    if not (folder / "jobs").is_dir() and (page.exists() or table.exists()):
        raise InputError(
            f"{folder} holds an {page.name} or {table.name} that is no sweep's. "
            "Give another output."
        )
    with blaming(f"Cannot make {folder}", "Choose an output that you may write to."):
        (folder / "jobs").mkdir(parents=True, exist_ok=True)

    rows = [_described(job) for job in jobs]
    progress("Sweeping", 0, len(jobs))
    runner: Any = on_ray(jobs, workers, ray) if ray else on_pool(jobs, workers or loky.cpu_count())
    waiting = set(range(len(jobs)))
    try:
        with closing(runner):
            for number, row in runner:
                rows[number] |= row
                waiting.remove(number)
                progress("Sweeping", len(jobs) - len(waiting), len(jobs))
    except (KeyboardInterrupt, SystemExit):
        # With nothing new to show, an earlier index is worth more.
        if len(waiting) < len(jobs) or not page.exists():
            for number in waiting:
                rows[number]["error"] = INTERRUPTED
            _write_results(rows, jobs, Path(config).stem)
        raise
    results = _write_results(rows, jobs, Path(config).stem)
    return Sweep(results, folder, sum(not row["worked"] for row in rows))


def _write_results(rows: list[SweepRow], jobs: Sequence[Job], title: str) -> pa.Table:
    results = pa.Table.from_pylist(rows, COLUMNS)
    with replacing(jobs[0].output / TABLE) as draft:
        pq.write_table(results, draft)
    shown: list[SweepRow] = [
        {**row, "agent": job.label} for row, job in zip(rows, jobs, strict=True)
    ]
    index = SweepIndex(pa.Table.from_pylist(shown, COLUMNS).to_pylist(), list(_curves(shown)))
    write_report(jobs[0].output / PAGE, index, title=title)
    return results


def _described(job: Job) -> SweepRow:
    if isinstance(job.source, TrainingJob):
        settings = job.source.settings
        return {"agent": job.name, "network": settings["network"], "seed": settings["seed"]}
    return {"agent": job.name}


def _curves(rows: Sequence[SweepRow]) -> Iterator[Chart]:
    trained = [
        Line(row["agent"], curve[0], curve[1], choice=row.get("environment"))
        for row in rows
        if (curve := row.get("curve"))
    ]
    if trained:
        yield Chart(
            "Training", "The return in training.", trained, "return", "steps", id="training"
        )

    series: dict[tuple[str, str | None], dict[int, float]] = defaultdict(dict)
    for row in rows:
        if row.get("mean_return") is not None and (named := _STEP_IN_NAME.fullmatch(row["agent"])):
            series[named[1], row["environment"]][int(named[2])] = row["mean_return"]
    lines = [
        Line(
            f"{name}*",
            sorted(points),
            [points[n] for n in sorted(points)],
            "points",
            choice=game,
        )
        for (name, game), points in series.items()
        if len(points) > 1
    ]
    if lines:
        lead = "The mean return of files whose names differ only in their last number."
        yield Chart("Checkpoints", lead, lines, "return", "number in the name", id="checkpoints")
