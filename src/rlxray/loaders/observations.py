"""Logged observations, from a file or a recorded run, in the shape that an agent takes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rlxray._internal.archives import MAX_UNPACKED_BYTES, open_archive
from rlxray._internal.errors import InputError, blaming
from rlxray._internal.files import PathLike
from rlxray._internal.trees import (
    Array,
    Tree,
    from_leaves,
    lone_or_by_name,
    map_leaves,
    named_leaves,
    parts_of,
    take,
)
from rlxray.agents.agent import Agent
from rlxray.envs.spaces import space_parts, unpacked
from rlxray.loaders.observation_columns import (
    EPISODE,
    OBSERVATION,
    columns_of_part,
    observation_columns,
)
from rlxray.loaders.run_checkpoints import training_in
from rlxray.runs.importers.csv_reader import SEPARATORS, read_table
from rlxray.runs.reader import is_run_folder
from rlxray.runs.run import Run, rows_of
from rlxray.runs.trainings import split_address

MOST_GAPS = 0.05
_SPACE_BETWEEN_CELLS = re.compile(rb"(?<=[^\s#]) +(?=\S)")


@dataclass(frozen=True)
class Logged:
    observations: Tree
    """With one row for each step, in order."""
    names: Sequence[str] = ()
    firsts: Array = field(default_factory=lambda: np.zeros(1, int))
    """The rows at which an episode begins."""
    notes: tuple[str, ...] = ()


def logged_observations(agent: Agent, given: Any) -> Logged:
    """From a path, a data frame, or arrays."""
    if isinstance(given, str | Path):
        logged, name = _read(agent, given), str(given)
    elif hasattr(given, "columns"):
        logged, name = _from_arrow(agent, pa.table(given), "The table"), "The table"
    else:
        logged, name = _from_arrays(agent, parts_of(given), "The array"), "The array"
    return _without_gaps(logged, name)


def _without_gaps(logged: Logged, name: str) -> Logged:
    """A few rows with an empty cell are left out. Many mean that a column is broken."""
    parts = named_leaves(logged.observations)
    if any(rows.dtype.kind not in "biuf" or not rows.size for rows in parts.values()):
        raise InputError(f"{name} holds no numbers to use as observations.")
    for part, rows in parts.items():
        gaps = ~np.isfinite(rows.reshape(len(rows), -1))
        if not gaps.any():
            continue
        (row, column), kept = np.argwhere(gaps)[0], np.flatnonzero(~gaps.any(1))
        place = logged.names[column] if logged.names else f"{part or 'feature'} {column}"
        lost = len(rows) - len(kept)
        said = (
            f"{name} lacks a finite number in {lost:,} of {len(rows):,} observations, first for "
            f"{place} in observation {row + 1:,}."
        )
        if lost > MOST_GAPS * len(rows):
            raise InputError(f"{said} Fill them in, or delete those rows.")
        firsts = np.unique(np.searchsorted(kept, logged.firsts))
        notes = (*logged.notes, f"{said} They are left out.")
        return _without_gaps(
            Logged(take(logged.observations, kept), logged.names, firsts, notes), name
        )
    return logged


def states_of(agent: Agent, run: Run) -> Logged:
    """The newest half of a run's sampled states, which its last policy would meet too."""
    states = run.current.states
    if not len(states) or states["picture"].null_count < len(states):
        raise InputError(
            f"{run.name} holds no whole observations, since images are kept only as thumbnails. "
            "Pass --env, or --observations FILE."
        )
    states = states.filter(states["step"].to_numpy() >= np.median(states["step"].to_numpy()))
    logged = _from_arrays(agent, rows_of(states["features"]), f"The run {run.name}")
    note = f"These are {len(states):,} states that {run.name} visited late in its training."
    return replace(logged, firsts=np.arange(len(states)), notes=(note,))


def _read(agent: Agent, given: PathLike) -> Logged:
    path, number = split_address(given)
    if is_run_folder(path):
        return states_of(agent, training_in(path, number)[0])
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a .npy, .npz, CSV or Parquet file.")
    if path.stat().st_size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
    with blaming(f"Cannot read {path}", "Save it as plain numbers, in .npy, .npz, CSV or Parquet."):
        with path.open("rb") as file:
            head = file.read(6)
        if head == b"\x93NUMPY":
            return _from_arrays(agent, np.load(path, mmap_mode="r"), path.name)
        if head.startswith(b"PAR1"):
            return _from_arrow(agent, pq.read_table(path), path.name)
        if head.startswith(b"PK"):
            with open_archive(path, str(path)), np.load(path) as arrays:
                if not all(name.endswith(".npy") for name in arrays.zip.namelist()):
                    raise InputError(f"{path} is no .npz file. Save a spreadsheet as CSV.")
                return _from_arrays(agent, arrays, path.name)
        numbered = [f"feature {k}" for k in range(_width(agent) or 0)]
        data = path.read_bytes()
        if not any(each.encode() in data for each in SEPARATORS):  # As numpy.savetxt writes it.
            data = _SPACE_BETWEEN_CELLS.sub(b",", data)
        table = read_table(data, path.name, numbered)
    if not table.columns:
        raise InputError(f"{path.name} holds no table of numbers. Save it as 'CSV UTF-8'.")
    columns = {name: np.where(c.present, c.values, np.nan) for name, c in table.columns.items()}
    filled = np.isfinite(np.array([*columns.values()])).any(0)
    logged = _from_columns(agent, {name: each[filled] for name, each in columns.items()}, path.name)
    names = () if logged.names == numbered else logged.names
    return replace(logged, names=names, notes=(*table.notes, *logged.notes))


def _from_arrow(agent: Agent, table: pa.Table, name: str) -> Logged:
    lists = {f.name: rows_of(table[f.name]) for f in table.schema if hasattr(f.type, "value_field")}
    numbers = {
        field.name: table[field.name].cast(pa.float64(), safe=False).to_numpy()
        for field in table.schema
        if pa.types.is_primitive(field.type) and not pa.types.is_temporal(field.type)
    }
    if lists:
        return replace(_from_arrays(agent, lists, name), firsts=_firsts(numbers))
    return _from_columns(agent, numbers, name)


def _from_columns(agent: Agent, columns: Mapping[str, Array], name: str) -> Logged:
    space = agent.spaces[0]
    if space is not None and space.shape is None:
        parts = {key: columns_of_part(key, list(columns)) for key in space_parts(space)}
    else:
        parts = {
            "": observation_columns(columns, agent.labels.features.get("", ()), _width(agent), name)
        }
    arrays = {
        key: np.column_stack([columns[t] for t in titles])
        for key, titles in parts.items()
        if titles
    }
    used = {title for titles in parts.values() for title in titles}
    left = {title: each for title, each in columns.items() if title not in used}
    notes = (f"These columns are not used: {', '.join(list(left)[:12])}.",) * bool(left)
    rows = _from_arrays(agent, lone_or_by_name(arrays), name)
    return Logged(rows.observations, parts.get("", ()), _firsts(left), notes)


def _from_arrays(agent: Agent, arrays: Any, name: str) -> Logged:
    space = agent.spaces[0]
    shapes = {} if space is None else {k: p.shape or () for k, p in space_parts(space).items()}
    notes: tuple[str, ...] = ()
    if isinstance(arrays, Mapping) and ("" in shapes or (space is None and hasattr(arrays, "zip"))):
        keys = next(
            filter(
                None,
                (list(filter(test, arrays)) for test in (OBSERVATION.fullmatch, OBSERVATION.match)),
            ),
            list(arrays),
        )
        if len(keys) != 1:
            raise InputError(f"{name} holds {', '.join(keys[:8])}. Call the observations 'obs'.")
        notes = (f"The observations are {keys[0]!r}.",) * (len(arrays) > 1)
        arrays = arrays[keys[0]]
    if space is None:
        return Logged(map_leaves(_as_array, arrays), notes=notes)
    leaves = named_leaves(arrays)
    if missing := [key for key in shapes if key not in leaves]:
        raise InputError(f"The agent's observation has a part {missing[0]!r}, and {name} has none.")
    rows, firsts = {}, np.zeros(1, int)
    for key, shape in shapes.items():
        array = _as_array(leaves[key])
        if array.ndim == len(shape) + 2 and array.shape[2:] == shape:
            notes += (
                "Its axes are taken as {:,} steps of {:,} environments.".format(*array.shape),
            )
            firsts = np.arange(array.shape[1]) * len(array)
            array = array.swapaxes(0, 1).reshape(-1, *shape)
        if array.shape[1:] not in (shape, (prod(shape),)):
            raise InputError(
                f"{name} has the shape {array.shape}, but the agent takes one row of shape {shape} "
                "for each step."
            )
        rows[key] = array.reshape(len(array), *shape)
    return Logged(
        from_leaves(unpacked(space), rows), firsts=firsts, notes=tuple(dict.fromkeys(notes))
    )


def _as_array(leaf: Any) -> Array:
    return leaf.numpy(force=True) if hasattr(leaf, "detach") else np.asarray(leaf)


def _width(agent: Agent) -> int | None:
    space = agent.spaces[0]
    return None if space is None or space.shape is None else prod(space.shape)


def _firsts(columns: Mapping[str, Array]) -> Array:
    episode = next((each for title, each in columns.items() if EPISODE.fullmatch(title)), [0])
    return np.flatnonzero(np.diff(episode, prepend=np.nan))
