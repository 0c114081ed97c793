"""`open_run`: a run of ours, or the logs of another tool."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from rlxray.errors import InputError, blaming
from rlxray.files import PathLike
from rlxray.runs.following import Follower
from rlxray.runs.importers.finding import Source, find_sources
from rlxray.runs.importers.long_tables import RUN_MARK
from rlxray.runs.importers.merging import import_run
from rlxray.runs.reader import read_run_folder
from rlxray.runs.run import Run

_WHAT_IS_READ = (
    "rlxray reads its own runs, TensorBoard events, SB3's, CleanRL's and RLlib's logs, and CSV."
)


def open_run(path: PathLike, step: str | None = None) -> Run:
    """Open a folder or one file. `step` names a table's step column, if its name is unusual."""
    sources = _sources(path)
    own = [source for source in sources if source.path == Path(path).expanduser()]
    names = [source.path.name for source in own or sources]
    if len(names) == 1:
        runs = _parts(read_source((own or sources)[0], Follower(), step))
        names = [run.name for run in runs]
    if len(names) > 1:
        some = ", ".join(names[:8]) + ", …" * (len(names) > 8)
        raise InputError(f"{path} holds {len(names)} runs ({some}). Name one, or use open_runs.")
    return runs[0]


def open_runs(*paths: PathLike, step: str | None = None) -> list[Run]:
    """Every run in or under `paths`, each with a name of its own."""
    sources = list(dict.fromkeys(source for path in paths for source in _sources(path)))
    return named_apart((source, read_source(source, Follower(), step)) for source in sources)


def read_source(source: Source, follower: Follower, step: str | None) -> Run:
    with blaming(f"Cannot read {source.path}", "Check that it is a log, and that you may read it."):
        return (
            import_run(source, follower, step)
            if source.files
            else read_run_folder(source.path, follower)
        )


def named_apart(opened: Iterable[tuple[Source, Run]]) -> list[Run]:
    """Runs whose folders share a name are told apart by the folders above."""
    pairs = [(source.path.resolve(), part) for source, run in opened for part in _parts(run)]
    names = [run.name for _, run in pairs]
    for level in range(8):
        counts = Counter(names)
        names = [
            f"{path.parents[level].name}/{name}"
            if counts[name] > 1 and level < len(path.parents)
            else name
            for (path, _), name in zip(pairs, names, strict=True)
        ]
    return [
        run if run.name == name else replace(run, name=name)
        for (_, run), name in zip(pairs, names, strict=True)
    ]


def _parts(run: Run) -> list[Run]:
    """One table can hold several runs."""
    parts = []
    for owner in run.about.get("parts", ()):
        own = run.scalars.filter(pc.starts_with(run.scalars["tag"], owner + RUN_MARK))
        tags = pc.utf8_slice_codeunits(own["tag"], len(owner) + 1)
        scalars = own.set_column(own.schema.get_field_index("tag"), "tag", tags)
        parts.append(replace(run, name=owner, scalars=scalars))
    if not parts:
        return [run]
    # Other logs may lie beside such a table.
    unmarked = pc.invert(pc.match_substring(run.scalars["tag"], RUN_MARK))
    beside = replace(run, scalars=run.scalars.filter(unmarked))
    return [*parts, beside] if beside.returns else parts


def _sources(path: PathLike) -> list[Source]:
    place = Path(path).expanduser()
    if not place.exists():
        raise InputError(f"There is no file or folder {place}. Check the path.")
    if place.suffix.lower() in (".zip", ".xlsx", ".xls", ".safetensors") and place.is_file():
        remedy = (
            "Save it as CSV."
            if "xls" in place.suffix.lower()
            else "For an agent, use `rlxray explain`."
        )
        raise InputError(f"{place} is not a log. {remedy} {_WHAT_IS_READ}")
    with blaming(f"Cannot search {place}", "Check its permissions."):
        sources = find_sources(place)
    if not sources:
        raise InputError(f"{place} holds no logs. {_WHAT_IS_READ}")
    return sources
