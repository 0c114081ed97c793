"""Which runs are seeds of one experiment, and what to call it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from rlxray._internal.privacy import HIDDEN, without_places
from rlxray._internal.trees import flattened
from rlxray.runs.run import Run

_INCIDENTAL = re.compile(
    r"(?i)(.*[/_-])?(seed|uuid|dir|folder|path|log|logdir|verbose|device|cuda|track|entity|project|"
    r"project_name|run_name|capture_video|threads|env|env_id|gym_id|env_name|map_name|task|game|environment|"
    r"task_name|callbacks|directory|run_id|repeat_id|checkpoint|time|timestamp|date|token|"
    r"experiment|experiment_name|command_line)|.*wandb.*"
)
_DATED = re.compile(r"20\d\d[-_/.]?\d\d[-_/.]?\d\d[-_T /]?\d\d")


class Experiment(NamedTuple):
    name: str
    runs: list[Run]
    settings: dict[str, Any]
    """Its values of the settings in which the experiments differ."""


def experiments_in(runs: Sequence[Run]) -> list[Experiment]:
    members: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        key = json.dumps(_settings(run) or _unseeded(run), sort_keys=True, default=str)
        members[key].append(run.current)
    members = {
        f"{key}{name}": part
        for key, group in members.items()
        for name, part in _split_by_name(group).items()
    }
    settings = [_settings(group[0]) for group in members.values()]
    keys = [
        k
        for k in dict.fromkeys(k for s in settings for k in s)
        if len({str(s.get(k)) for s in settings}) > 1
    ]
    names = _names(list(members.values()), settings, keys)
    return [
        Experiment(name, group, {key: own.get(key) for key in keys})
        for name, group, own in zip(names, members.values(), settings, strict=True)
    ]


def _settings(run: Run) -> dict[str, Any]:
    return {
        key: value
        for key, value in flattened(run.settings)
        if not _INCIDENTAL.fullmatch(key) and str(value) != HIDDEN and not _DATED.search(str(value))
    }


def _split_by_name(runs: list[Run]) -> dict[str, list[Run]]:
    """Settings miss some differences, such as a wrapper. Names that each have seeds show them."""
    named: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        named[_unseeded(run)].append(run)
    trials = [(run.env.environment, run.settings.get("seed")) for run in runs]
    seeded = [trial for trial in trials if trial[1] is not None]
    one_task = len({task for task, _ in trials}) == 1
    if len(set(map(str, seeded))) < len(seeded) or (one_task and min(map(len, named.values())) > 1):
        return named
    return {"": runs}


def _unseeded(run: Run) -> str:
    """ppo_seed3, ppo-3 and PPO/run 3 are seeds of one experiment. lr0.1 and lr0.3 are not."""
    return re.sub(r"(?i)([_/ -]+(seed|run|s)?|seed|run|^s?)[_ =-]?\d+$", "", run.name) or "runs"


def _names(groups: list[list[Run]], settings: list[dict[str, Any]], keys: list[str]) -> list[str]:
    """By the few settings that differ, or else by the runs' own names."""
    algorithms = [str(own.get("algorithm") or own.get("algo") or "") for own in settings]
    options = [
        algorithms if len(keys) > 3 else [],
        [without_places(", ".join(f"{key}={own.get(key)}" for key in keys)) for own in settings]
        if len(keys) <= 3
        else [],
        [" / ".join(dict.fromkeys(map(_unseeded, group))) for group in groups],
    ]
    for names in options:
        if all(0 < len(name) < 80 for name in names) and len(set(names)) == len(groups):
            return names
    return [
        group[0].name + (f" and {len(group) - 1} more" if len(group) > 1 else "")
        for group in groups
    ]
