"""`open_run`: a run of ours, or the logs of another tool."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from rlxray._internal.errors import InputError, blaming, did_you_mean, require_choice
from rlxray._internal.files import PathLike
from rlxray._internal.unique_names import told_apart
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.discovery import LogSource, find_sources
from rlxray.runs.importers.import_runs import import_trainings
from rlxray.runs.meanings import USUAL_NAMES
from rlxray.runs.reader import read_run_folder
from rlxray.runs.run import Run
from rlxray.runs.trainings import MOST_LISTED, Training, choose, numbered, split_address

_WHAT_IS_READ = (
    "rlxray reads its own runs, TensorBoard events, W&B's and MLflow's local folders, Sacred's and "
    "TRL's files, SB3's console output, CSV and JSON Lines."
)
_NOT_LOGS = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".parquet"), "Save it as CSV."),
    **dict.fromkeys(
        (".zip", ".safetensors", ".onnx", ".pt", ".pth", ".pkl", ".ckpt"),
        "For an agent, use `rlxray explain`.",
    ),
}


def open_run(
    path: PathLike, step: str | None = None, meanings: Mapping[str, str] | None = None
) -> Run:
    """Open one training: an rlxray run, or the log of any library in docs/logs.md.

    Of several trainings in one folder it takes the newest, or the longest if the newest is under a
    tenth of that, and says so in `run.notes`.

    Args:
        path: A folder or one file. `"runs/ppo@1"` names the first training in a folder.
        step: The name of a table's step column, if it is an unusual one.
        meanings: The tag to take for some meanings, as in `{"return": "my/score"}`. Put "-" before
            a tag to flip its sign.

    Returns:
        The `Run`, for `diagnose`, `analyse` or `write_report`.

    Examples:
        >>> rows = [(100, 10), (200, 30), (300, 50)]
        >>> np.savetxt("log.csv", rows, delimiter=",", header="step,return", comments="")
        >>> run = rlxray.open_run("log.csv")
        >>> run.last_step, run.returns.values.tolist()
        (300, [10.0, 30.0, 50.0])
    """
    place, number = split_address(path)
    sources = _sources(place)
    own = [source for source in sources if source.path == place] or sources
    if len(own) > 1:
        raise InputError(
            f"{place} holds {len(own)} runs ({_names(own)}). Name one by its path, as in "
            f"{own[0].path}. In Python, open_runs gives them all."
        )
    run = choose(read_source(own[0], FileCache(), step), number, own[0].path)
    [run] = with_meanings([run], meanings)
    if below := [source for source in sources if source is not own[0]]:
        note = f"Its subfolders hold other runs ({_names(below)}), which `open_runs` also gives."
        return replace(run, notes=(*run.notes, note))
    return run


def open_runs(
    *paths: PathLike, step: str | None = None, meanings: Mapping[str, str] | None = None
) -> list[Run]:
    """Open every training in or under some paths, in any format that `open_run` reads.

    Args:
        *paths: Folders to search, or single files.
        step: The name of the tables' step column, if it is an unusual one.
        meanings: The tag to take for some meanings, as in `{"return": "my/score"}`. Put "-" before
            a tag to flip its sign.

    Returns:
        A list of `Run`, each with a name of its own, for `compare` or `write_report`.

    Examples:
        >>> for name in "a", "b":
        ...     with rlxray.Recorder(f"runs/{name}") as recorder:
        ...         recorder.log(loss=0.5, step=100)
        >>> [run.name for run in rlxray.open_runs("runs")]
        ['a', 'b']
    """
    opened: dict[tuple[Path, str], Run] = {}
    for path in paths:
        place, number = split_address(path)
        if number is not None:
            run = open_run(path, step)
            opened[place.resolve(), run.name] = run
        else:
            opened |= _runs_under(place, step)
    return with_meanings(named_apart((place, run) for (place, _), run in opened.items()), meanings)


def _runs_under(place: Path, step: str | None) -> dict[tuple[Path, str], Run]:
    """A table that is no log, such as a dataset, costs only a note if there are runs beside it."""
    opened: dict[tuple[Path, str], Run] = {}
    errors = []
    for source in _sources(place):
        try:
            trainings = read_source(source, FileCache(), step)
        except InputError as error:
            if not source.is_any_table or isinstance(error, MemoryError):
                raise
            errors.append(error)
        else:
            opened |= {(source.path.resolve(), each.run.name): each.run for each in trainings}
    if not opened:
        raise errors[0]
    key, first = next(iter(opened.items()))
    skipped = [f"Skipped: {str(error).replace(str(place), '.')}" for error in errors[:MOST_LISTED]]
    return opened | {key: replace(first, notes=(*first.notes, *skipped))} if errors else opened


def with_meanings(
    runs: list[Run], meanings: Mapping[str, str] | None, strict: bool = True
) -> list[Run]:
    """A run that lacks a tag keeps its own meaning. If `strict`, some run must have the tag."""
    tags = list(dict.fromkeys(tag for run in runs for tag in run.tags)) if meanings else []
    for meaning, tag in (meanings or {}).items():
        require_choice("meaning", meaning, USUAL_NAMES)
        if strict and tag not in tags and str(tag).removeprefix("-") not in tags:
            hint = did_you_mean(str(tag), tags) or f" The tags are: {', '.join(tags[:40])}."
            raise InputError(f"There is no tag {tag!r} to take for the {meaning}.{hint}")

    def own(run: Run) -> dict[str, str]:
        return {m: t for m, t in (meanings or {}).items() if {t, t.removeprefix("-")} & {*run.tags}}

    return [replace(run, given_meanings=own(run)) for run in runs] if meanings else runs


def read_source(source: LogSource, file_cache: FileCache, step: str | None) -> list[Training]:
    """Its trainings, in the order that they began. There is at least one."""
    with blaming(f"Cannot read {source.path}", "Check that you may read it.", OSError):
        if source.files:
            trainings = import_trainings(source, file_cache, step)
        else:
            trainings = read_run_folder(source.path, file_cache, source.notes)
    return [
        each._replace(run=replace(each.run, identity=(source.path.resolve(), index)))
        for index, each in enumerate(numbered(trainings))
    ]


def named_apart(opened: Iterable[tuple[Path, Run]]) -> list[Run]:
    """Runs that share a name are told apart by the folders above."""
    pairs = list(opened)
    places = [
        path.parent if run.name.startswith((path.stem, path.name)) else path for path, run in pairs
    ]
    names = told_apart([run.name for _, run in pairs], places)
    return [
        run if run.name == name else replace(run, name=name)
        for (_, run), name in zip(pairs, names, strict=True)
    ]


def _names(sources: list[LogSource]) -> str:
    some = ", ".join(source.path.name for source in sources[:MOST_LISTED])
    return some + ", …" * (len(sources) > MOST_LISTED)


def _sources(place: Path) -> list[LogSource]:
    if not place.exists():
        raise InputError(f"There is no file or folder {place}. Check the path.")
    if place.is_file() and (remedy := _NOT_LOGS.get(place.suffix.lower())):
        raise InputError(f"{place} is not a log. {remedy} {_WHAT_IS_READ}")
    with blaming(f"Cannot search {place}", "Check its permissions.", OSError):
        sources = find_sources(place)
    if not sources:
        raise InputError(
            f"{place} holds no logs. {_WHAT_IS_READ} Links to folders are not followed."
        )
    return sources
