"""From an SB3 zip or a live model to an `Agent`."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np

from rlxray.agents.agent import Agent
from rlxray.agents.choosing import Chooser, choice_sizes
from rlxray.agents.normalising import Statistics
from rlxray.agents.sb3.beside import Beside
from rlxray.agents.sb3.building import build_policy
from rlxray.agents.sb3.classes import is_known
from rlxray.agents.sb3.fitting import FittedEnv, Origin, Wrappers
from rlxray.agents.sb3.normalising import read_statistics, statistics_of
from rlxray.agents.sb3.saved import read_zip
from rlxray.agents.sb3.views import parts_of_space, view_of
from rlxray.agents.wrapping import wrap
from rlxray.envs.making import MakeEnv, env_maker
from rlxray.envs.retired import retirement_notes
from rlxray.errors import InputError, blaming
from rlxray.files import PathLike
from rlxray.runs.scores import training_scores
from rlxray.trees import stack
from rlxray.user_code import names_code


def from_zip(
    path: Path,
    env: str | MakeEnv | None,
    normalizer: PathLike | Literal[False] | None = None,
    policy_class: type | None = None,
    policy_kwargs: Mapping[str, Any] | None = None,
) -> Agent:
    saved, beside = read_zip(path), Beside(path)
    policy = build_policy(saved, policy_class, policy_kwargs)
    statistics, notes = _normaliser(beside, normalizer)
    origin = beside.origin()
    agent = assemble(policy, statistics, origin, env, saved.final_epsilon, _name(beside, origin))
    atari = any(name == "AtariWrapper" for name, _ in origin.wrappers) or (
        "game" in getattr(gym.registry.get(origin.env_id or ""), "kwargs", ())
    )
    try:
        logged = training_scores(beside.logs, saved.steps, 4 if atari else 1)
    except InputError as error:
        logged, notes = None, (*notes, f"The log beside the agent was not used. {error}")
    return replace(agent, notes=notes + agent.notes, logged=logged)


def from_model(model: Any, env: str | MakeEnv | None = None) -> Agent:
    """An agent that shares a live model's weights, with its normaliser as it is now."""
    statistics, origin = live_setup(model)
    epsilon = getattr(model, "exploration_final_eps", None)
    return assemble(model.policy, statistics, origin, env, epsilon, type(model).__name__)


def live_setup(model: Any) -> tuple[dict[str, Statistics], Origin]:
    normaliser, envs = model.get_vec_normalize_env(), model.get_env()
    statistics = {} if normaliser is None else statistics_of(vars(normaliser))
    spec = None if envs is None else envs.get_attr("spec", [0])[0]
    if spec is None or spec.id not in gym.registry:
        return statistics, Origin()
    options = {**spec.kwargs, "max_episode_steps": spec.max_episode_steps}
    options.pop("render_mode", None)
    wrappers: Wrappers = [(wrapper.name, {}) for wrapper in spec.additional_wrappers]
    return statistics, Origin(spec.id, options, wrappers)


def assemble(
    policy: Any,
    statistics: Mapping[str, Statistics],
    origin: Origin,
    env: str | MakeEnv | None,
    epsilon: float | None,
    name: str,
) -> Agent:
    spaces = policy.observation_space, policy.action_space
    choice_sizes(policy.action_space)
    stacked = _fitted(statistics, policy.observation_space)
    if stacked is None:
        raise InputError(
            "The normaliser's statistics are for observations of another shape. "
            "Pass the right file with --normalizer FILE, or none with --normalizer none."
        )
    make_own = None
    if isinstance(env, str) and not names_code(env):
        origin = replace(origin, env_id=env, options=origin.options if env == origin.env_id else {})
    elif env is not None:
        make_own = env_maker(env)
    view = view_of(policy, stacked)
    agent = wrap(
        view,
        view.outputs,
        make_env=FittedEnv(origin, make_own, *spaces, statistics)
        if make_own or origin.env_id
        else None,
        memory=view.memory,
        squash=view.bounds if view.squashes and view.bounds else False,
        name=name,
        **({} if epsilon is None else {"epsilon": epsilon}),  # type: ignore[arg-type]
    )
    notes = () if make_own else retirement_notes(origin.env_id)
    agent = replace(agent, known_spaces=spaces, notes=notes)
    if not is_known(type(policy).__module__, type(policy).__name__):
        _check_agrees(agent, policy)
    return agent


def _name(beside: Beside, origin: Origin) -> str:
    """The zoo names its zips for the environment, which the report says anyway."""
    algorithm = beside.arguments.get("algo")
    return (
        str(algorithm).upper()
        if algorithm and beside.path.stem == origin.env_id
        else beside.path.stem
    )


def _fitted(statistics: Mapping[str, Statistics], space: Any) -> dict[str, Statistics] | None:
    parts = parts_of_space(space)
    stacked = {
        k: s.stacked_to(parts[k].shape) if k in parts else None for k, s in statistics.items()
    }
    fitting = {key: each for key, each in stacked.items() if each}
    return fitting if len(fitting) == len(stacked) else None


def _normaliser(
    beside: Beside, given: PathLike | Literal[False] | None
) -> tuple[dict[str, Statistics], tuple[str, ...]]:
    if given is False:
        return {}, ()
    if given is not None and not Path(given).expanduser().is_file():
        raise InputError(f"There is no normaliser file {given}. Check its path.")
    if file := beside.normaliser() if given is None else Path(given).expanduser():
        statistics = read_statistics(file)
        return statistics, (f"Observations are normalised with {file.name}.",) * bool(statistics)
    asked = beside.config.get("normalize")
    if asked and not re.search(r"norm_obs\W+False", str(asked)):
        return {}, (
            "config.yml says that observations were normalised, but no vecnormalize.pkl was found. "
            "Pass it with --normalizer FILE.",
        )
    return {}, ()


def _check_agrees(agent: Agent, policy: Any) -> None:
    """A subclass may act by a route of its own, which the view would silently miss."""
    space = copy.deepcopy(policy.observation_space)
    space.seed(0)
    samples = stack([space.sample() for _ in range(16)])
    bare = replace(agent, module=view_of(policy, {}))
    with bare.analysing(), blaming("The policy failed on sample observations", "Use rlxray.wrap."):
        ours = Chooser(bare, policy.action_space, "greedy")(
            bare(samples), [np.random.default_rng(0)] * 16
        )
        theirs = policy.predict(samples, deterministic=True)[0]
    if not np.allclose(ours, theirs, atol=1e-4):
        raise InputError(
            f"{type(policy).__name__} picks actions in a way of its "
            "own, which rlxray cannot follow. "
            "Describe it with rlxray.wrap(policy, outputs=..., forward=...)."
        )
