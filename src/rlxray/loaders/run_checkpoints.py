"""Finding the checkpoints of a recorded run, and what the agent scored at each."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlxray._internal.errors import InputError
from rlxray.agents.agent import Agent
from rlxray.envs.make import open_env
from rlxray.runs.file_cache import FileCache
from rlxray.runs.logged_scores import TrainingScores, scores_before
from rlxray.runs.reader import is_run_folder, read_run_folder
from rlxray.runs.run import Checkpoint, Run
from rlxray.runs.schema import CHECKPOINT_FILE
from rlxray.runs.trainings import choose, numbered, split_address


def earlier_checkpoints(source: Any, count: int) -> list[Path]:
    """Up to `count` of a recorded run, evenly spread before its last. Empty for anything else."""
    folder, number = split_address(source)
    if not is_run_folder(folder):
        return []
    kept = training_in(folder, number)[0].current.checkpoints
    targets = [kept[-1].step * share / count for share in range(count)] if kept[:-1] else []
    nearest = [min(kept[:-1], key=lambda c: abs(c.step - step)).path for step in targets]
    return list(dict.fromkeys(nearest))


def training_in(folder: Path, number: int | None) -> tuple[Run, tuple[str, ...]]:
    trainings = numbered(read_run_folder(folder, FileCache()))
    run = choose(trainings, number, folder)
    return run, run.notes[:1] if number is None and trainings[1:] else ()


def run_of_checkpoint(path: Path) -> tuple[Run, Checkpoint] | None:
    folder, named = path.resolve().parent.parent, CHECKPOINT_FILE.fullmatch(path.name)
    if not (named and is_run_folder(folder)):
        return None
    checkpoint = Checkpoint(int(named[1]), int(named[2]), path)
    runs = (each.run for each in numbered(read_run_folder(folder, FileCache())))
    return next(((run, checkpoint) for run in runs if checkpoint.start in run.starts), None)


def scores_at(run: Run, checkpoint: Checkpoint) -> TrainingScores | None:
    rows = run.episodes.select(["start", "step", "return", "length"]).drop_null()
    starts, steps, returns, lengths = (column.to_numpy() for column in rows.columns)
    # Earlier starts count up to where the next one took over.
    own = starts <= checkpoint.start
    for later, first_step in run.starts.items():
        own &= (starts >= later) | (steps <= first_step) | (later > checkpoint.start)
    return scores_before(
        checkpoint.step, steps[own], returns[own], lengths[own], "its recorded episodes"
    )


def own_states_if_needed(agent: Agent, source: str) -> tuple[Agent, str | None]:
    """For a recorded run whose environment cannot be made: its agent without it, and the run."""
    folder, _ = split_address(source)
    if CHECKPOINT_FILE.fullmatch(folder.name):
        folder, source = folder.parent.parent, str(folder.parent.parent)
    if not is_run_folder(folder):
        return agent, None
    try:
        open_env(agent.make_env).close()
    except InputError as error:
        why = f" {error}" if agent.make_env else ""
        note = f"Its environment cannot be made here, so the agent does not play.{why}"
        return replace(agent, make_env=None, notes=(*agent.notes, note)), source
    return agent, None
