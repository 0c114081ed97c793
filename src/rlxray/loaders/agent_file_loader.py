"""From rlxray's own agent file, or a checkpoint of a recorded run, to an `Agent`."""

import copy
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from torch import Tensor, nn

from rlxray._internal.errors import InputError, blaming, require_extra
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import load_weights, unwrapped
from rlxray.agents.normaliser import Normalise, NormaliserStatistics, pop_statistics
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, LibraryNetwork, OwnNetwork, Sb3Network
from rlxray.agents.wrap import wrap
from rlxray.envs.grey_screens import PREPROCESSING
from rlxray.envs.make import Env, MakeEnv, env_maker, open_env
from rlxray.envs.rebuild import obstacle, rebuild_notes, rebuilt
from rlxray.envs.spec import EnvSpec
from rlxray.loaders.agent_file import blaming_agent_file, read_agent_file
from rlxray.loaders.checkpoints.checkpoint_loader import agent_from_weights
from rlxray.loaders.checkpoints.settings import Settings
from rlxray.loaders.checkpoints.weights import Weights
from rlxray.loaders.loader import LoadOptions
from rlxray.loaders.run_checkpoints import run_of_checkpoint, scores_at
from rlxray.networks.catalogue import build_network

DEFAULTS_ASSUMED = (
    "This checkpoint does not store its environment's options or wrappers, so none are assumed. "
    "If it had some, pass its environment as --env file.py:function."
)


class AgentFileLoader:
    description = "an rlxray agent file or checkpoint"
    options: Collection[str] = ("agent", "activation")

    def knows(self, head: bytes) -> bool:
        # A safetensors file begins with the length of its JSON header.
        return head[4:10] == b'\0\0\0\0{"'

    def load(self, path: Path, options: LoadOptions) -> Agent:
        """A checkpoint takes its name from its training, and what it scored there."""
        found = run_of_checkpoint(path)
        if found is None:
            return open_agent_file(path, options)
        run, checkpoint = found
        agent = open_agent_file(path, options, run.env.time_limit)
        other_rewards = options.env is None and agent.env_spec and agent.env_spec.reward_wrappers
        logged = None if other_rewards else scores_at(run, checkpoint)
        # The last checkpoint stands one step after the last step that was played.
        step = checkpoint.step - (checkpoint.step == run.last_step + 1)
        return replace(agent, name=f"{run.name} at step {step:,}", logged=logged)


def open_agent_file(path: Path, options: LoadOptions, time_limit: int | None = None) -> Agent:
    """`time_limit` is its run's, since a version 1 checkpoint does not store its own."""
    env, supplied = options.env, options.agent
    spec, weights = read_agent_file(path)
    if isinstance(spec.network, Sb3Network):
        require_extra("sb3", "This checkpoint", "stable_baselines3")
        from rlxray.loaders.sb3.checkpoint import agent_from_checkpoint

        with blaming_agent_file(path):
            return agent_from_checkpoint(spec, spec.network, weights, env, supplied)
    assumed = spec.env.wrappers is None and spec.env.id and not spec.screens and not env
    if assumed and time_limit:
        limited = {"max_episode_steps": time_limit, **spec.env.options}
        spec = replace(spec, env=replace(spec.env, options=limited))
    with blaming_agent_file(path):
        statistics = pop_statistics(weights)
        if supplied is not None:
            agent = _filled(supplied, spec, weights, env)
        elif isinstance(spec.network, LibraryNetwork):
            settings = Settings(spec.network.settings, "its run")
            agent = agent_from_weights(
                Weights(weights, path), settings, options.activation, _env_for(spec.env, env)
            )
        elif isinstance(spec.network, BuiltinNetwork):
            agent = agent_from_spec(spec, _built(spec.network, weights), path.stem, env)
        else:
            raise InputError(
                f"{path.name} holds the weights of a network of your own. Supply the network with "
                "--agent file.py:function, for a function that returns rlxray.wrap(...) of it."
            )
        if env == spec.env.id or (env is None and not getattr(supplied, "make_env", None)):
            notes = (DEFAULTS_ASSUMED,) if assumed else rebuild_notes(spec.env)
            agent = replace(agent, notes=agent.notes + notes)
        return _with_normaliser(agent, statistics[""]) if statistics else agent


def agent_from_spec(
    spec: AgentSpec, network: Any, name: str, env: str | MakeEnv | None = None
) -> Agent:
    """`env`, if given, takes the place of the spec's environment; the preprocessing stays."""
    make_bare, screens = _env_for(spec.env, env), spec.screens

    def make_env() -> Env:
        bare = open_env(make_bare)
        if screens is None:
            return bare
        return PREPROCESSING[screens.kind](bare, screens.size, screens.stack, screens.repeat)

    agent = wrap(
        network,
        network.outputs,
        make_env=make_env if make_bare else None,
        memory=network.first_memory(),
        play=spec.play,
        epsilon=spec.epsilon,
        name=name,
    )
    return replace(agent, spec=spec, env_spec=spec.env)


def _built(builtin: BuiltinNetwork, weights: dict[str, Tensor]) -> nn.Module:
    # Without storage, so that a header cannot make us allocate more than its file holds.
    with torch.device("meta"):
        network = build_network(builtin.name, dict(builtin.options))
    floats = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    network.load_state_dict(floats, assign=True)
    return network.eval()


def _filled(
    supplied: Any, spec: AgentSpec, weights: dict[str, Tensor], env: str | MakeEnv | None
) -> Agent:
    if isinstance(supplied, nn.Module):
        supplied = wrap(
            supplied, spec.network.outputs if isinstance(spec.network, OwnNetwork) else ()
        )
    if not isinstance(supplied, Agent):
        raise InputError(f"--agent gave {type(supplied).__name__}. It must give rlxray.wrap(...).")
    with blaming(
        "The checkpoint does not fit the --agent network", "Supply the one that was trained."
    ):
        module = copy.deepcopy(unwrapped(supplied.module))
        load_weights(module, weights)
    make_env = _env_for(spec.env, supplied.make_env if env is None else env)
    return replace(supplied, module=module, make_env=make_env, env_spec=spec.env, identity=uuid4())


def _env_for(trained: EnvSpec, given: str | MakeEnv | None) -> MakeEnv | None:
    """The id that it was trained on stands for that very environment, with its options."""
    if trained.id and (given is None or (given == trained.id and not obstacle(trained))):
        return partial(rebuilt, trained)
    return None if given is None else env_maker(given)


def _with_normaliser(agent: Agent, statistics: NormaliserStatistics) -> Agent:
    layer = Normalise(statistics)

    def forward(module: nn.Module, observations: Tensor, *memory: Any) -> Any:
        inputs = layer.to(observations.device)(observations), *memory
        return agent.forward(module, *inputs) if agent.forward else module(*inputs)

    def make_env() -> Env:
        env = open_env(agent.make_env)
        if env.has_wrapper_attr("obs_rms"):
            raise InputError(
                "This checkpoint holds the normaliser that it was trained with. Give it an "
                "environment without NormalizeObservation and NormalizeReward, or leave out --env."
            )
        return env

    return replace(
        agent,
        forward=forward,
        make_env=make_env if agent.make_env else None,
        normaliser={"": statistics},
    )
