"""From an SB3 zip or a live model to an `Agent`."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rlxray._internal.errors import InputError, blaming
from rlxray._internal.files import PathLike
from rlxray._internal.trees import stack
from rlxray._internal.user_code import names_code
from rlxray.agents.actions import ActionSelector, choice_sizes
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import unwrapped
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.agents.wrap import wrap
from rlxray.envs.capture import spec_of
from rlxray.envs.make import MakeEnv, env_maker
from rlxray.envs.rebuild import rebuild_notes
from rlxray.envs.retired import retirement_notes
from rlxray.envs.spec import EnvSpec
from rlxray.envs.wrappers import zero_based
from rlxray.loaders.sb3.build_policy import build_policy
from rlxray.loaders.sb3.known_classes import is_known
from rlxray.loaders.sb3.make_env import TrainingEnvFactory, spec_to_play
from rlxray.loaders.sb3.policy_adapters import adapter_for, parts_of_space
from rlxray.loaders.sb3.vec_normalize import read_statistics, statistics_of
from rlxray.loaders.sb3.zip_file import ZipContents, read_zip
from rlxray.loaders.sb3.zip_names import is_final
from rlxray.loaders.sb3.zoo_folder import ZooFolder
from rlxray.runs.logged_scores import SaveInfo, training_scores


def from_zip(
    path: Path,
    env: str | MakeEnv | None,
    normalizer: PathLike | Literal[False] | None = None,
    policy_class: type | None = None,
    policy_kwargs: Mapping[str, Any] | None = None,
) -> Agent:
    saved, zoo_folder = read_zip(path), ZooFolder(path)
    policy = build_policy(saved, policy_class, policy_kwargs)
    normaliser, statistics, notes = _normaliser(zoo_folder, saved, normalizer)
    trained = zoo_folder.env_spec()
    agent = agent_from_policy(
        policy, statistics, trained, env, saved.final_epsilon, _name(zoo_folder, trained)
    )
    saving = SaveInfo(saved.steps, saved.first_step, saved.began, is_final(path))
    try:
        logged = training_scores(zoo_folder.logs, saving, trained)
    except InputError as error:
        logged, notes = None, (*notes, f"The log beside the agent was not used. {error}")
    sources = (normaliser,) if normaliser else ()
    return replace(agent, notes=notes + agent.notes, logged=logged, sources=sources)


def from_model(model: Any, env: str | MakeEnv | None = None) -> Agent:
    """Make an `Agent` of a live Stable-Baselines3 model.

    The agent shares the model's weights, so it follows further training. The statistics of a
    VecNormalize are taken as they are now.

    Args:
        model: The model, such as a `PPO` or a `DQN`.
        env: A Gymnasium id, or a function that makes the environment. By default the model's own
            environment is rebuilt.

    Returns:
        The `Agent`, named after the model's class.

    Examples:
        >>> from stable_baselines3 import PPO
        >>> agent = rlxray.sb3.from_model(PPO("MlpPolicy", "CartPole-v1", device="cpu"))
        >>> agent.name, agent(np.zeros((3, 4))).value.shape
        ('PPO', torch.Size([3]))
    """
    normaliser, envs = model.get_vec_normalize_env(), model.get_env()
    statistics = {} if normaliser is None else statistics_of(vars(normaliser))
    trained = EnvSpec(wrappers=None) if envs is None else spec_of(envs)
    epsilon = getattr(model, "exploration_final_eps", None)
    return agent_from_policy(
        unwrapped(model.policy), statistics, trained, env, epsilon, type(model).__name__
    )


def agent_from_policy(
    policy: Any,
    statistics: Mapping[str, NormaliserStatistics],
    trained: EnvSpec,
    env: str | MakeEnv | None,
    epsilon: float | None,
    name: str,
) -> Agent:
    spaces = policy.observation_space, zero_based(policy.action_space)
    choice_sizes(policy.action_space)
    stacked = _fitted(statistics, policy.observation_space)
    if stacked is None:
        raise InputError(
            "The normaliser's statistics are for observations of another shape. "
            "Pass the right file with --normalizer FILE, or none with --normalizer none."
        )
    env_id = env if isinstance(env, str) and not names_code(env) else None
    make_own = None if env is None or env_id else env_maker(env)
    spec, notes = trained, tuple[str, ...]()
    if not make_own:
        spec, notes = spec_to_play(trained, env_id, policy.observation_space)
        notes += rebuild_notes(spec) + retirement_notes(spec.id)
    adapter = adapter_for(policy, stacked)
    agent = wrap(
        adapter,
        adapter.outputs,
        make_env=TrainingEnvFactory(spec, make_own, *spaces, statistics)
        if make_own or spec.id
        else None,
        memory=adapter.memory,
        squash=adapter.bounds if adapter.squashes and adapter.bounds else False,
        name=name,
        **({} if epsilon is None else {"epsilon": epsilon}),  # type: ignore[arg-type]
    )
    agent = replace(agent, known_spaces=spaces, notes=notes, env_spec=trained, normaliser=stacked)
    if not is_known(type(policy).__module__, type(policy).__name__):
        _check_agrees(agent, policy)
    return agent


def _name(zoo_folder: ZooFolder, trained: EnvSpec) -> str:
    """The zoo names its zips for the environment, which the report says anyway."""
    algorithm = zoo_folder.arguments.get("algo")
    return (
        str(algorithm).upper()
        if algorithm and zoo_folder.path.stem == trained.id
        else zoo_folder.path.stem
    )


def _fitted(
    statistics: Mapping[str, NormaliserStatistics], space: Any
) -> dict[str, NormaliserStatistics] | None:
    parts = parts_of_space(space)
    stacked = {
        k: s.stacked_to(parts[k].shape) if k in parts else None for k, s in statistics.items()
    }
    fitting = {key: each for key, each in stacked.items() if each}
    return fitting if len(fitting) == len(stacked) else None


def _normaliser(
    zoo_folder: ZooFolder, saved: ZipContents, given: PathLike | Literal[False] | None
) -> tuple[Path | None, dict[str, NormaliserStatistics], tuple[str, ...]]:
    if given is False:
        return None, {}, ()
    if given is not None and not Path(given).expanduser().is_file():
        raise InputError(f"There is no normaliser file {given}. Check its path.")
    if file := zoo_folder.normaliser(saved) if given is None else Path(given).expanduser():
        statistics = read_statistics(file)
        note = f"Observations are normalised with {file.name}."
        note += " To use another file, pass --normalizer FILE." * (given is None)
        return file, statistics, (note,) * bool(statistics)
    asked = zoo_folder.config.get("normalize")
    if re.search(r"norm_obs\W+False", str(asked)) or not (asked or saved.used_vec_normalize):
        return None, {}, ()
    source = (
        "config.yml says that observations were normalised"
        if asked
        else "It was trained under VecNormalize"
    )
    return (
        None,
        {},
        (f"{source}, but no vecnormalize.pkl was found. Pass it with --normalizer FILE.",),
    )


def _check_agrees(agent: Agent, policy: Any) -> None:
    """A subclass may act by a route of its own, which the view would silently miss."""
    space = copy.deepcopy(policy.observation_space)
    space.seed(0)
    samples = stack([space.sample() for _ in range(16)])
    bare = replace(agent, module=adapter_for(policy, {}))
    with bare.analysing(), blaming("The policy failed on sample observations", "Use rlxray.wrap."):
        ours = ActionSelector(bare, zero_based(policy.action_space), "greedy")(
            bare(samples), [np.random.default_rng(0)] * 16
        )
        theirs = policy.predict(samples, deterministic=True)[0]
    if not np.allclose(ours, theirs, atol=1e-4):
        raise InputError(
            f"{type(policy).__name__} picks actions in a way of its "
            "own, which rlxray cannot follow. "
            "Describe it with rlxray.wrap(policy, outputs=..., forward=...)."
        )
