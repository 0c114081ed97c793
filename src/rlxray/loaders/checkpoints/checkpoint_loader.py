"""The loader of files that `torch.save` wrote. A new library is one file, and one line here."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlxray._internal.errors import InputError, blaming
from rlxray.agents.agent import Agent
from rlxray.agents.wrap import wrap
from rlxray.envs.make import Env, MakeEnv, env_maker, open_env
from rlxray.envs.spaces import spaces_of_policy
from rlxray.loaders.checkpoints import rl_games, rsl_rl, skrl
from rlxray.loaders.checkpoints.policy import ActorCritic
from rlxray.loaders.checkpoints.settings import Settings
from rlxray.loaders.checkpoints.weights import Weights
from rlxray.loaders.loader import LoadOptions
from rlxray.loaders.torch_file import is_torch_file, read_tensors_in

LAYOUTS: dict[str, Any] = {"rsl_rl": rsl_rl, "skrl": skrl, "rl_games": rl_games}
"""Modules with `knows(weights)` and `rebuild(weights, settings, activation)`."""
MOST_LISTED = 12


class CheckpointLoader:
    description = "a checkpoint of rsl_rl, skrl or rl_games"
    options: Collection[str] = ("activation",)

    def knows(self, head: bytes) -> bool:
        return is_torch_file(head)

    def load(self, path: Path, options: LoadOptions) -> Agent:
        weights = Weights(read_tensors_in(path, str(path)), path)
        make_env = None if options.env is None else env_maker(options.env)
        return agent_from_weights(weights, Settings.beside(path), options.activation, make_env)


def agent_from_weights(
    weights: Weights, settings: Settings, activation: str | None, make_env: MakeEnv | None
) -> Agent:
    library = next((name for name, layout in LAYOUTS.items() if layout.knows(weights)), None)
    if library is None:
        raise _bare_weights(weights)
    with blaming(
        f"{weights.path.name} does not fit {library}'s own networks with these settings",
        "Check that the settings are its training's, or export the policy to ONNX and open that.",
    ):
        rebuilt = LAYOUTS[library].rebuild(weights, settings, activation)
        towers = [tower for tower in (rebuilt.actor, rebuilt.critic) if tower is not None]
        memory = tuple(state for tower in towers for state in tower.first_memory())
        outputs = (*rebuilt.outputs, *["value"] * (len(towers) - 1), *["memory"] * bool(memory))
        agent = wrap(
            ActorCritic(rebuilt.actor, rebuilt.critic).eval(),
            outputs,
            make_env=_with_unit_actions(make_env)
            if make_env and rebuilt.unit_actions
            else make_env,
            memory=memory or None,
            squash=rebuilt.squash or False,
            name=weights.path.stem,
        )
        with agent.analysing():
            answer = agent(np.zeros((1, rebuilt.actor.width)))
    spaces = spaces_of_policy(
        {"": (rebuilt.actor.width,)},
        answer.kind == "mean",
        rebuilt.choices or answer.actor.shape[1:],
    )
    return replace(
        agent,
        known_spaces=None if make_env else spaces,
        notes=tuple(
            dict.fromkeys(filter(None, [f"This is a checkpoint of {library}.", *rebuilt.notes]))
        ),
        normaliser={"": rebuilt.actor.statistics} if rebuilt.actor.statistics else {},
    )


def _with_unit_actions(make_env: MakeEnv) -> MakeEnv:
    def make() -> Env:
        env = open_env(make_env)
        space = env.action_space
        bounded = isinstance(space, gym.spaces.Box) and space.is_bounded()
        return gym.wrappers.RescaleAction(env, np.float32(-1), np.float32(1)) if bounded else env

    return make


def _bare_weights(weights: Weights) -> InputError:
    layers = [
        f"  {name.removesuffix('.weight')}: {' × '.join(map(str, tensor.shape))}"
        for name, tensor in weights.tensors.items()
        if tensor.ndim > 1
    ]
    more = [f"  and {len(layers) - MOST_LISTED} more"] * (len(layers) > MOST_LISTED)
    first = next((name for name, tensor in weights.tensors.items() if tensor.ndim > 1), "")
    keys = "".join(f"[{key!r}]" for key in first.split("/")[:-1])
    lines = [
        f"{weights.path} holds weights, but does not say which network they belong to. Its layers:",
        *(layers[:MOST_LISTED] or ["  none"]),
        *more,
        "Put these lines in agent.py, and pass agent.py:make_agent in place of the file:",
        "  import rlxray, torch",
        "  def make_agent():",
        "      network = ...  # Build it as your training does.",
        f"      network.load_state_dict(torch.load({str(weights.path)!r}, 'cpu'){keys})",
        "      return rlxray.wrap(network, outputs='mean')  # Or 'q', or ('logits', 'value').",
    ]
    return InputError("\n".join(lines))
