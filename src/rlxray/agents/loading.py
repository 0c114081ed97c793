"""`load_agent`: open an agent from wherever it is kept."""

from dataclasses import replace
from pathlib import Path

import torch

from rlxray.agents.agent import Agent, PlayStyle
from rlxray.agents.agent_file import read_agent_file
from rlxray.agents.wrapping import playing
from rlxray.envs.making import MakeEnv, env_maker
from rlxray.errors import InputError, blaming
from rlxray.files import PathLike
from rlxray.user_code import find_function, names_code


def load_agent(
    source: PathLike,
    env: str | MakeEnv | None = None,
    *,
    play: PlayStyle | None = None,
    device: str | torch.device | None = None,
) -> Agent:
    """Open an rlxray agent file, or call `file.py:function`, the only source that runs code.

    `env` (a Gymnasium id, `file.py:function` or a function) and `play` override the agent's own.
    """
    with torch.random.fork_rng([]):
        agent = _from_code(str(source), env) if names_code(str(source)) else _from_path(source, env)
    return playing(agent, play).on(device)


def _from_code(source: str, env: str | MakeEnv | None) -> Agent:
    function = find_function(source)
    name = source.rpartition(":")[2]
    with blaming(f"Calling {name}() failed", "It must take no arguments and return an agent."):
        agent = function()
    if not isinstance(agent, Agent):
        raise InputError(
            f"{name}() returned {type(agent).__name__}, not an agent. "
            "Return rlxray.wrap(module, outputs=(...), make_env=...)."
        )
    unnamed = agent.name == type(agent.module).__name__
    make_env = agent.make_env if env is None else env_maker(env)
    return replace(agent, name=name if unnamed else agent.name, make_env=make_env)


def _from_path(source: PathLike, env: str | MakeEnv | None) -> Agent:
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {path}. Give an agent's path, or file.py:function.")
    if path.suffix.lower() == ".safetensors":
        return read_agent_file(path, env)
    raise InputError(
        f"rlxray does not know which network {path} holds. Load it in a function that returns "
        "rlxray.wrap(...), and pass that as file.py:function."
    )
