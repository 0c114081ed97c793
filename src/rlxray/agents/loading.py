"""`load_agent`: open an agent from wherever it is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch

from rlxray.agents import hub
from rlxray.agents.agent import Agent
from rlxray.agents.agent_file import read_agent_file
from rlxray.agents.file_kinds import require_zip
from rlxray.agents.results import PlayStyle
from rlxray.agents.sb3.finding import zip_in
from rlxray.agents.wrapping import playing
from rlxray.envs.making import MakeEnv, env_maker
from rlxray.envs.retired import retirement_notes
from rlxray.errors import InputError, blaming, require_extra
from rlxray.files import PathLike
from rlxray.runs.following import Follower
from rlxray.runs.reader import is_run_folder, read_run_folder
from rlxray.runs.run import Run
from rlxray.runs.schema import CHECKPOINT_FILE
from rlxray.runs.scores import scores_before
from rlxray.runs.trainings import choose, numbered, split_address
from rlxray.user_code import find_function, names_code


def load_agent(
    source: Any,
    env: str | MakeEnv | None = None,
    *,
    play: PlayStyle | None = None,
    device: str | torch.device | None = None,
    feature_names: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    agent: Any = None,
    normalizer: PathLike | Literal[False] | None = None,
    policy_class: type | None = None,
    policy_kwargs: Mapping[str, Any] | None = None,
) -> Agent:
    """Open an agent. Only `file.py:function` runs code.

    Args:
        source: An SB3 zip, zoo folder or live model; `hf://owner/repo`; an rlxray agent file,
            checkpoint or run folder (`runs/ppo@1` for the first of several trainings in it); or
            `file.py:function` for a function that returns an agent or an SB3 model.
        env: A Gymnasium id, `file.py:function` or a function, in place of the agent's own.
        agent: For a checkpoint of a network of your own: an agent, a module, or a function or
            `file.py:function` that returns one. The weights go into a copy.
        normalizer: A zip's saved VecNormalize, or False for none. By default it is looked for.
        policy_class: For a zip that names a policy class of your own.
        policy_kwargs: For a zip that names an extractor or activation of your own.
    """
    for_zip = {
        "normalizer": normalizer,
        "policy_class": policy_class,
        "policy_kwargs": policy_kwargs,
    }
    for_zip = {name: value for name, value in for_zip.items() if value is not None}
    with torch.random.fork_rng([]):
        path, chosen = _local_path(source)
        ours = path is not None and path.suffix.lower() == ".safetensors"
        if agent is not None and not ours:
            raise InputError("--agent is only for a checkpoint of a recorded run.")
        if path and not ours:
            require_zip(path)
            require_extra("sb3", "Opening a Stable-Baselines3 agent", "stable_baselines3")
            from rlxray.agents.sb3.opening import from_zip

            agent = from_zip(path, env, **for_zip)  # type: ignore[arg-type]
        elif for_zip:
            raise InputError(f"{' and '.join(for_zip)} can only be used with an SB3 zip.")
        elif path:
            agent = _from_agent_file(path, env, _supplied(agent))
        elif isinstance(source, str | Path):
            agent = _from_code(str(source), env)
        else:
            agent = _from_object(source, env, "load_agent was given")
    agent = replace(
        agent,
        notes=tuple(dict.fromkeys(chosen + agent.notes + retirement_notes(env))),
        feature_names=feature_names or agent.feature_names,
        sources=(path, *agent.sources) if path else agent.sources,
    )
    return playing(agent, play).on(device)


def earlier_checkpoints(source: Any, count: int) -> list[Path]:
    """Up to `count` of a recorded run, evenly spread before its last. Empty for anything else."""
    folder, number = split_address(source)
    if not is_run_folder(folder):
        return []
    kept = _training_in(folder, number)[0].current.checkpoints
    targets = [kept[-1].step * share / count for share in range(count)] if kept[:-1] else []
    nearest = [min(kept[:-1], key=lambda c: abs(c.step - step)).path for step in targets]
    return list(dict.fromkeys(nearest))


def _local_path(source: Any) -> tuple[Path | None, tuple[str, ...]]:
    """The file to open, and a note if it was one choice among several."""
    if not isinstance(source, str | Path):
        return None, ()
    if str(source).startswith("hf://"):
        path, number = hub.download(str(source)), None
    elif names_code(str(source)):
        return None, ()
    else:
        path, number = split_address(source)
    if is_run_folder(path):
        run, notes = _training_in(path, number)
        if not run.current.checkpoints:
            raise InputError(
                f"{source} has no checkpoint. The Recorder needs your network to make them; "
                f"if it had it, `rlxray check` says why it stopped. {' '.join(notes)}".rstrip()
            )
        return run.current.checkpoints[-1].path, notes
    path = path if number is None else Path(source).expanduser()
    # SB3 adds the ending when it saves, so people leave it off.
    if not path.exists() and Path(f"{path}.zip").is_file():
        return Path(f"{path}.zip"), ()
    if not path.exists():
        raise InputError(f"There is no file {path}. Give an agent's path, or file.py:function.")
    if path.is_dir():
        ours = path / "agent.safetensors"
        return ours if ours.is_file() else zip_in(path), ()
    return path, ()


def _training_in(folder: Path, number: int | None) -> tuple[Run, tuple[str, ...]]:
    trainings = numbered(read_run_folder(folder, Follower()))
    run = choose(trainings, number, folder)
    return run, run.notes[:1] if number is None and trainings[1:] else ()


def _from_agent_file(path: Path, env: str | MakeEnv | None, supplied: Any) -> Agent:
    """A checkpoint takes its name from its training, and what it scored there."""
    folder, named = path.resolve().parent.parent, CHECKPOINT_FILE.fullmatch(path.name)
    start, step = (int(named[1]), int(named[2])) if named else (0, 0)
    trainings = read_run_folder(folder, Follower()) if named and is_run_folder(folder) else []
    run = next((each.run for each in numbered(trainings) if start in each.run.starts), None)
    if run is None:
        return read_agent_file(path, env, supplied)
    agent = read_agent_file(path, env, supplied, run.about.get("time_limit"))
    rows = run.episodes.select(["start", "step", "return", "length"]).drop_null()
    starts, steps, returns, lengths = (column.to_numpy() for column in rows.columns)
    # Earlier starts count up to where the next one took over.
    own = starts <= start
    for later, first_step in run.starts.items():
        own &= (starts >= later) | (steps <= first_step) | (later > start)
    logged = scores_before(step, steps[own], returns[own], lengths[own], "its recorded episodes")
    if env is None and agent.trained_in and agent.trained_in.reward_wrappers:
        logged = None
    return replace(agent, name=f"{run.name} at step {step:,}", logged=logged)


def _supplied(given: Any) -> Any:
    """What the user's function makes, or else what they gave."""
    function = find_function(given) if isinstance(given, str) else given
    if not callable(function) or isinstance(function, Agent | torch.nn.Module):
        return function
    with blaming(f"Calling {given} failed", "`rlxray --traceback ...` shows where."):
        return function()


def _from_code(source: str, env: str | MakeEnv | None) -> Agent:
    name = source.rpartition(":")[2]
    agent = _from_object(_supplied(source), env, f"{name}() returned")
    return replace(agent, name=name) if agent.name == type(agent.module).__name__ else agent


def _from_object(made: Any, env: str | MakeEnv | None, how: str) -> Agent:
    if isinstance(made, Agent):
        return made if env is None else replace(made, make_env=env_maker(env))
    if hasattr(made, "get_vec_normalize_env"):
        from rlxray.agents.sb3.opening import from_model

        return from_model(made, env)
    raise InputError(
        f"{how} {type(made).__name__}, not an agent or an SB3 model. "
        "Make an agent with rlxray.wrap(module, outputs=(...), make_env=...)."
    )
