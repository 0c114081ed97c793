"""`load_agent`: open an agent from wherever it is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import torch

from rlxray._internal.errors import InputError, blaming, require_choice
from rlxray._internal.files import PathLike
from rlxray._internal.user_code import find_function, names_code
from rlxray.agents.agent import Agent
from rlxray.agents.labels import PlayStyle
from rlxray.agents.wrap import with_play_style
from rlxray.envs.make import MakeEnv, env_maker
from rlxray.envs.retired import retirement_notes
from rlxray.loaders.arguments import arguments_for
from rlxray.loaders.folders import agent_in
from rlxray.loaders.hub import download
from rlxray.loaders.loader import HEAD_BYTES, Loader, LoadOptions
from rlxray.loaders.registry import LOADERS
from rlxray.loaders.run_checkpoints import training_in
from rlxray.loaders.unknown_files import unknown_file
from rlxray.runs.reader import is_run_folder
from rlxray.runs.trainings import split_address

DEMO = "demo://"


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
    activation: str | None = None,
    outputs: str | Sequence[str] | None = None,
) -> Agent:
    """Open a saved agent, or a live Stable-Baselines3 (SB3) model.

    No code in a saved file is run. Only a `file.py:function` that you name runs code.

    Args:
        source: An SB3 zip, zoo folder or live model; `hf://owner/repo`; a checkpoint or training
            folder of rsl_rl, skrl or rl_games; an ONNX model; an rlxray agent file, checkpoint or
            run folder (`runs/ppo@1` for the first of several trainings in it); or
            `file.py:function` for a function that returns an agent or an SB3 model. A run folder
            gives its last checkpoint. `demo://pong` names an agent that ships with rlxray.
        env: The environment to play in, in place of the agent's own: a Gymnasium id, a function
            that makes it, or `file.py:function`.
        play: `greedy`, `sample` or `epsilon-greedy`, in place of the agent's own way.
        device: Where to run the network.
        feature_names: A name for each number of a vector observation, as for `wrap`.
        agent: For a checkpoint of a network of your own: an agent, a module, or a function or
            `file.py:function` that returns one. The weights go into a copy.
        normalizer: The file of a zip's saved VecNormalize, or False for none. By default it is
            looked for beside the zip.
        policy_class: The policy's class, for a zip that names one of your own.
        policy_kwargs: The policy's arguments, for a zip that names an extractor or activation of
            your own.
        activation: The activation, such as "elu", for a checkpoint without its settings beside it.
        outputs: A name for each output of an ONNX model, as for `wrap`, if theirs do not tell.

    Returns:
        The `Agent`. Its `.notes` say what had to be assumed or substituted.

    Examples:
        >>> from stable_baselines3 import PPO
        >>> PPO("MlpPolicy", "CartPole-v1", device="cpu").save("model.zip")
        >>> agent = rlxray.load_agent("model.zip", env="CartPole-v1")
        >>> agent.name, agent(np.zeros((3, 4))).actor.shape
        ('model', torch.Size([3, 2]))
    """
    given: dict[str, Any] = {
        "env": env,
        "agent": agent,
        "normalizer": normalizer,
        "feature_names": feature_names,
    }
    given |= {"activation": activation, "outputs": outputs}
    arguments = () if policy_class or policy_kwargs else arguments_for(source, given)
    with torch.random.fork_rng([]):
        path, chosen = _local_path(source)
        options = LoadOptions(
            env, agent, normalizer, policy_class, policy_kwargs, activation, outputs
        )
        loader = _loader_of(path) if path else None
        _check_options(options, loader)
        if path and loader:
            agent = loader.load(path, replace(options, agent=_supplied(agent)))
        elif isinstance(source, str | Path):
            agent = _from_code(str(source), env)
        else:
            agent = _from_object(source, env, "load_agent was given")
    agent = replace(
        agent,
        notes=tuple(dict.fromkeys(chosen + agent.notes + retirement_notes(env))),
        feature_names=feature_names or agent.feature_names,
        sources=(path, *agent.sources) if path else agent.sources,
        arguments=arguments,
    )
    return with_play_style(agent, play).on(device)


def load_agents(sources: Sequence[str], **given: Any) -> list[Agent]:
    """An option that only some of them take, such as `activation`, goes to those alone."""
    if len(sources) == 1:
        return [load_agent(sources[0], **given)]
    paths = [_local_path(source)[0] for source in sources]
    taken = [set(_loader_of(path).options if path else ()) for path in paths]
    special = set[str]().union(*taken)
    return [
        load_agent(source, **{name: given[name] for name in given.keys() - (special - own)})
        for source, own in zip(sources, taken, strict=True)
    ]


def _loader_of(path: Path) -> Loader:
    with blaming(f"Cannot read {path}", "Check that you may read it."), path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if loader := next((loader for loader in LOADERS if loader.knows(head)), None):
        return loader
    raise unknown_file(path, head, [loader.description for loader in LOADERS])


def _check_options(options: LoadOptions, loader: Loader | None) -> None:
    for name in sorted(options.given().difference(loader.options if loader else ())):
        kinds = " or ".join(each.description for each in LOADERS if name in each.options)
        raise InputError(f"The option `{name}` can only be used with {kinds}.")


def _local_path(source: Any) -> tuple[Path | None, tuple[str, ...]]:
    """The file to open, and a note if it was one choice among several."""
    if not isinstance(source, str | Path):
        return None, ()
    if str(source).startswith("hf://"):
        path, number = download(str(source)), None
    elif str(source).startswith(DEMO):
        path, number = _demo_file(str(source).removeprefix(DEMO)), None
    elif names_code(str(source)):
        return None, ()
    else:
        path, number = split_address(source)
    if is_run_folder(path):
        run, notes = training_in(path, number)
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
    return agent_in(path) if path.is_dir() else (path, ())


def _demo_file(name: str) -> Path:
    folder = Path(__file__).parents[1] / "demo"
    require_choice("demo agent", name, sorted(file.stem for file in folder.glob("*.safetensors")))
    return folder / f"{name}.safetensors"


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
        from rlxray.loaders.sb3.make_agent import from_model

        return from_model(made, env)
    raise InputError(
        f"{how} {type(made).__name__}, not an agent or an SB3 model. "
        "Make an agent with rlxray.wrap(module, outputs=(...), make_env=...)."
    )
