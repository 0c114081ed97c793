"""From a sweep's TOML file to its jobs. Nothing here needs torch."""

import glob
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from rlxray._internal.errors import InputError, blaming, require_choice
from rlxray._internal.files import PathLike
from rlxray._internal.privacy import without_places, without_secrets
from rlxray._internal.unique_names import told_apart
from rlxray._internal.user_code import names_code
from rlxray.agents.labels import PLAY_STYLES
from rlxray.training.settings import choose_settings

MOST_BYTES, MOST_JOBS = 4_000_000, 100_000
ANALYSES = ("evaluate", "explain")
_LEAST = {"episodes": 1, "max_steps": 1, "frames": 1, "seed": 0, "replay_episodes": 0}
_LOADING = ("env", "play", "agent", "device", "activation", "normalizer")
_NAMED = ("games", "networks", "seeds", "algorithm")
_KEYS = ("agents", "analyses", "output", "train", *_LEAST, *_LOADING)


@dataclass(frozen=True)
class TrainingJob:
    algorithm: str
    game: str
    preset: str
    settings: Mapping[str, Any]
    """With `network` and `seed`."""


@dataclass(frozen=True)
class Job:
    """One row of the results: an agent to open or to train, and what to do with it."""

    name: str
    source: str | TrainingJob
    output: Path
    analyses: tuple[str, ...]
    loading: Mapping[str, str] = field(default_factory=dict)
    episodes: int = 10
    max_steps: int = 108_000
    frames: int = 300
    seed: int = 0
    replay_episodes: int = 3
    label: str = ""
    """Its name on pages, which show no folders of this machine. No two jobs share one."""


def read_config(path: PathLike, output: PathLike | None = None) -> list[Job]:
    """Paths in the file start from its folder. `output` takes the place of the file's."""
    file = Path(path).expanduser().absolute()
    with blaming(f"Cannot read {path}", "It must be a TOML file in UTF-8."):
        if file.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is over the limit of {MOST_BYTES:,} bytes.")
        config = tomllib.loads(file.read_text("utf-8-sig"))
    config = _lower_keys(config)
    for key in config:
        require_choice("sweep setting", key, _KEYS)
    analyses = [name.lower() for name in _many(config, "analyses", str, ["evaluate"])]
    if not analyses and "agents" in config:
        raise InputError('analyses is empty. Give "evaluate", "explain" or both.')
    if isinstance(config.get("agent"), list):
        raise InputError("Write agents = [...]. `agent` names a function that makes your network.")
    require_choice("way to play", config.get("play", "greedy"), PLAY_STYLES)
    for name in analyses:
        require_choice("analysis", name, ANALYSES)
    shared: dict[str, Any] = {key: _one(config, key, int) for key in _LEAST.keys() & config.keys()}
    for key, number in shared.items():
        if number < _LEAST[key]:
            raise InputError(f"{key} must be at least {_LEAST[key]}, but it is {number}.")
    loading = {key: _from(file.parent, _one(config, key, str)) for key in _LOADING if key in config}
    if loading.get("normalizer", "none").lower() != "none":
        loading["normalizer"] = str(file.parent / Path(loading["normalizer"]).expanduser())
    if output is None:
        named = _one(config, "output", str) if "output" in config else f"{file.stem}-results"
        output = file.parent / Path(named).expanduser()
    shared |= {
        "output": Path(output).expanduser().absolute(),
        "analyses": tuple(name for name in ANALYSES if name in analyses),
    }

    sources: dict[str, str | TrainingJob] = {}
    for pattern in _many(config, "agents", str, []):
        sources |= _agents(file.parent, pattern)
    grids = [_lower_keys(grid) for grid in _many(config, "train", dict, [])]
    for grid in grids:
        # Rows of different tables are told apart by the settings in which the tables differ.
        own = {k: v for k, v in grid.items() if any(other.get(k) != v for other in grids)}
        mark = "".join(f", {key} {own[key]}" for key in own if key not in _NAMED)
        for name, training in _trainings(file.parent, grid, len(sources)):
            sources[name + mark] = training
    if not sources:
        raise InputError(f'{path} names no work. Add agents = ["runs/*"], or a [train] table.')
    _within_limit(len(sources))
    return [
        Job(name, source, loading=loading, label=label, **shared)
        for (name, source), label in zip(sources.items(), _labels(list(sources)), strict=True)
    ]


def in_sweep_words(message: str) -> str:
    """A message with the file's keys in the places of the command line's options."""
    keys = "|".join(key.replace("_", "-") for key in (*_LOADING, *_LEAST, "steps"))
    value = r"(?: (file\.py:\w+|none|sample|greedy|cpu|elu|FILE|ID|\d+|[\w/]+-v\d+))?"

    def as_key(option: re.Match[str]) -> str:
        key, given = option[1].replace("-", "_"), option[2]
        if not given:
            return f"the key {key}"
        return f"{key} = {given}" if given.isdigit() else f'{key} = "{given}"'

    message = re.sub(rf"(?<![\w-])--({keys})(?![\w-]){value}", as_key, message)
    return re.sub(r"\btotal_steps\b", "steps", message)


def _labels(names: list[str]) -> list[str]:
    names = [without_secrets(name.removeprefix("hf://")) for name in names]
    short = [name if without_places(name) == name else Path(name).name for name in names]
    return told_apart(short, [Path(name).parent for name in names])


def _agents(folder: Path, pattern: str) -> dict[str, str]:
    """A path that is missing costs only its row. A pattern that matches nothing is a mistake."""
    path = folder / Path(pattern).expanduser()
    if pattern.startswith("hf://") or names_code(pattern):
        return {pattern: _from(folder, pattern)}
    if path.exists() or not re.search(r"[*?[]", pattern):
        return {pattern: str(path)}
    found = glob.glob(str(Path(pattern).expanduser()), root_dir=folder, recursive=True)  # noqa: PTH207
    # Only code that the user has named may run.
    matches = sorted((name for name in found if not names_code(name)), key=_naturally)
    if not matches:
        raise InputError(f"Nothing matches {pattern!r} from {folder}. Check the pattern.")
    return {name: str(folder / name) for name in matches}


def _naturally(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


def _trainings(
    folder: Path, grid: dict[str, Any], before: int
) -> Iterator[tuple[str, TrainingJob]]:
    games, networks, seeds = (
        _many(grid, "games", str, []),
        _many(grid, "networks", str, ["ife"]),
        _many(grid, "seeds", int, [0]),
    )
    if type(count := grid.get("seeds")) is int and count > 0:
        raise InputError(
            f"seeds = {count} could be a seed or a count. Write a list, as in seeds = [0, 1, 2]."
        )
    if not games:
        raise InputError('[train] needs its games, as in games = ["ALE/Pong-v5"].')
    _within_limit(before + prod(map(len, (games, networks, seeds))))
    settings = {k: v for k, v in grid.items() if k not in ("games", "networks", "seeds")}
    algorithm, preset = settings.pop("algorithm", "rainbow"), settings.pop("preset", "laptop")
    for single in settings.keys() & {"network", "seed", "game"}:
        raise InputError(f"In [train], write {single}s = [...] in place of {single}.")
    if misplaced := settings.keys() & set(_KEYS):
        raise InputError(f"{min(misplaced)} belongs above [train], at the top of the file.")
    if "steps" in settings:
        settings["total_steps"] = settings.pop("steps")
    for game, network, seed in product(games, networks, seeds):
        chosen = {**settings, "network": network, "seed": seed}
        try:
            choose_settings(algorithm, preset, False, chosen)
        except InputError as error:
            raise InputError(f"In [train]: {in_sweep_words(str(error))}") from None
        training = TrainingJob(algorithm, _from(folder, game), preset, chosen)
        yield f"{game} {algorithm} {network} seed {seed}", training


def _within_limit(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise InputError(
            f"That is {jobs:,} jobs, over the limit of {MOST_JOBS:,}. Split the sweep."
        )


def _from(folder: Path, text: str) -> str:
    return str(folder / Path(text).expanduser()) if names_code(text) else text


def _lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    lowered = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError("A setting is given twice, in two spellings. Keep one.")
    return lowered


def _one(table: Mapping[str, Any], key: str, kind: type) -> Any:
    if type(table[key]) is not kind:
        wanted = {int: "a whole number", str: "text in quotes", dict: "a [train] table"}[kind]
        raise InputError(f"{key} needs {wanted}, not {table[key]!r:.80}.")
    return table[key]


def _many(table: Mapping[str, Any], key: str, kind: type, default: list[Any]) -> list[Any]:
    given = table.get(key, default)
    return [_one({key: each}, key, kind) for each in (given if type(given) is list else [given])]
