"""rlxray's own agent file: safetensors weights, and a JSON card in the file's metadata.

docs/agent-file.md is the specification.
"""

import copy
import json
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from rlxray.agents.agent import Agent
from rlxray.agents.normalising import pop_statistics, with_normaliser
from rlxray.agents.results import PlayStyle
from rlxray.agents.twins import load_weights, unwrapped
from rlxray.agents.wrapping import wrap
from rlxray.env_spec import EnvSpec
from rlxray.envs.making import Env, MakeEnv, env_maker, open_env
from rlxray.envs.rebuilding import obstacle, rebuilt, reward_notes
from rlxray.envs.screens import PREPROCESSING
from rlxray.errors import InputError, blaming, require_extra
from rlxray.files import replacing
from rlxray.networks.catalogue import build_network

VERSION = 2
MAX_CARD_BYTES = 4_000_000
DEFAULTS_ASSUMED = (
    "This checkpoint does not store its environment's options or wrappers, so none are assumed. "
    "If it had some, pass its environment as --env file.py:function."
)
SCREEN_LIMITS = {"size": 1024, "stack": 64, "repeat": 1000}


@dataclass(frozen=True)
class Card:
    """Everything but the weights."""

    network: str
    network_options: dict[str, Any]
    environment: str | None
    environment_options: dict[str, Any] = field(default_factory=dict)
    preprocessing: str | None = None
    preprocessing_options: dict[str, Any] = field(default_factory=dict)
    play: PlayStyle | None = None
    epsilon: float = 0.01
    credit: str = ""
    wrappers: list[Any] | None = None
    """Those around the environment, as `EnvSpec` stores them. None if they are unknown."""

    @property
    def env_spec(self) -> EnvSpec:
        return EnvSpec.from_json(vars(self))


def write_agent_file(
    path: Path, card: Card, weights: dict[str, Tensor], dtype: torch.dtype | None = None
) -> None:
    tensors = {
        name: tensor.detach().to("cpu", dtype if tensor.is_floating_point() else None, copy=True)
        for name, tensor in weights.items()
    }
    metadata = {"rlxray": json.dumps({"version": VERSION, **vars(card)})}
    with replacing(path) as draft:
        packed = {name: tensor.contiguous() for name, tensor in tensors.items()}
        draft.write_bytes(safetensors.torch.save(packed, metadata))


def read_contents(path: Path) -> tuple[Card, dict[str, Tensor]]:
    with _blaming_file(path), safetensors.safe_open(path, "pt") as file:
        card = _card(path, (file.metadata() or {}).get("rlxray"))
        return card, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def _blaming_file(path: Path) -> AbstractContextManager[None]:
    return blaming(f"{path} is damaged, or is not an agent file", "Copy or make it again.")


def read_agent_file(
    path: Path, env: str | MakeEnv | None, supplied: Any = None, time_limit: int | None = None
) -> Agent:
    """`supplied` is the user's agent or module, for a checkpoint of a network of their own.

    `time_limit` is its run's, since a version 1 checkpoint does not store its own.
    """
    card, weights = read_contents(path)
    assumed = card.wrappers is None and card.environment and not card.preprocessing and not env
    if assumed and time_limit:
        card = replace(
            card, environment_options={"max_episode_steps": time_limit} | card.environment_options
        )
    if card.network == "resume":
        raise InputError(f"{path.name} is for resuming a training. Give its folder instead.")
    if card.network == "sb3":
        require_extra("sb3", "This checkpoint", "stable_baselines3")
        from rlxray.agents.sb3.checkpoint import agent_from_checkpoint

        with _blaming_file(path):
            return agent_from_checkpoint(card, weights, env, supplied)
    if supplied is None and card.network == "own":
        raise InputError(
            f"{path.name} holds the weights of a network of your own. Supply the network with "
            "--agent file.py:function, for a function that returns rlxray.wrap(...) of it."
        )
    with _blaming_file(path):
        statistics = pop_statistics(weights)
        if supplied is None:
            agent = agent_from_card(card, _built(card, weights), path.stem, env)
        else:
            agent = _filled(supplied, card, weights, env)
        if env is None and not getattr(supplied, "make_env", None):
            notes = (DEFAULTS_ASSUMED,) if assumed else reward_notes(card.env_spec)
            agent = replace(agent, notes=agent.notes + notes)
        return with_normaliser(agent, statistics[""]) if statistics else agent


def _built(card: Card, weights: dict[str, Tensor]) -> nn.Module:
    # Without storage, so that a card cannot make us allocate more than its file holds.
    with torch.device("meta"):
        network = build_network(card.network, card.network_options)
    floats = {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}
    network.load_state_dict(floats, assign=True)
    return network.eval()


def _filled(
    supplied: Any, card: Card, weights: dict[str, Tensor], env: str | MakeEnv | None
) -> Agent:
    if isinstance(supplied, nn.Module):
        supplied = wrap(supplied, card.network_options.get("outputs", ()))
    if not isinstance(supplied, Agent):
        raise InputError(f"--agent gave {type(supplied).__name__}. It must give rlxray.wrap(...).")
    with blaming(
        "The checkpoint does not fit the --agent network", "Supply the one that was trained."
    ):
        module = copy.deepcopy(unwrapped(supplied.module))
        load_weights(module, weights)
    make_env = _env_for(card.env_spec, supplied.make_env if env is None else env)
    return replace(
        supplied, module=module, make_env=make_env, trained_in=card.env_spec, identity=uuid4()
    )


def _env_for(trained: EnvSpec, given: str | MakeEnv | None) -> MakeEnv | None:
    """The id that it was trained on stands for that very environment, with its options."""
    if trained.id and (given is None or (given == trained.id and not obstacle(trained))):
        return partial(rebuilt, trained)
    return None if given is None else env_maker(given)


def agent_from_card(card: Card, network: Any, name: str, env: str | MakeEnv | None = None) -> Agent:
    """`env`, if given, takes the place of the card's environment; the preprocessing stays."""
    if card.preprocessing not in (None, *PREPROCESSING):
        raise InputError(f"The preprocessing {card.preprocessing!r} is unknown. Upgrade rlxray.")
    for option, number in card.preprocessing_options.items():
        if not 1 <= number <= SCREEN_LIMITS[option]:
            raise InputError(f"The agent file's {option} is outside 1 to {SCREEN_LIMITS[option]}.")
    make_bare = _env_for(card.env_spec, env)

    def make_env() -> Env:
        made = open_env(make_bare)
        if card.preprocessing is None:
            return made
        return PREPROCESSING[card.preprocessing](made, **card.preprocessing_options)

    agent = wrap(
        network,
        network.outputs,
        make_env=make_env if make_bare else None,
        memory=network.first_memory(),
        play=card.play,
        epsilon=card.epsilon,
        name=name,
    )
    return replace(agent, card=card, trained_in=card.env_spec)


def _card(path: Path, text: str | None) -> Card:
    if text is None:
        raise InputError(
            f"{path} holds weights, but does not say which network they belong to. Load them in a "
            "function that returns rlxray.wrap(...), and pass that as file.py:function."
        )
    if len(text) > MAX_CARD_BYTES:
        raise InputError(f"The card of {path} is over the limit of {MAX_CARD_BYTES:,} bytes.")
    fields = json.loads(text)
    version = fields.pop("version")
    if version > VERSION:
        raise InputError(
            f"{path} is a version {version} agent file, and this rlxray reads up to version "
            f"{VERSION}. Upgrade rlxray."
        )
    return Card(**fields)
