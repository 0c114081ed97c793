"""Environment ids that no longer open, each with the successor that keeps its spaces."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym


@dataclass(frozen=True)
class Successor:
    env_id: str
    options: Mapping[str, Any] = field(default_factory=dict)


# MuJoCo's v4 is v3 on maintained bindings. Its v5 changed observations and rewards.
_MUJOCO = (
    "HalfCheetah Hopper Humanoid HumanoidStandup InvertedDoublePendulum InvertedPendulum Reacher "
    "Swimmer Walker2d"
)
RETIRED: dict[str, Successor] = {
    **{f"{name}-v{old}": Successor(f"{name}-v4") for name in _MUJOCO.split() for old in (2, 3)},
    **{f"Ant-v{old}": Successor("Ant-v4", {"use_contact_forces": True}) for old in (2, 3)},
    **{f"Pusher-v{old}": Successor("Pusher-v5") for old in (2, 4)},
    **{f"CarRacing-v{old}": Successor("CarRacing-v3") for old in (0, 1, 2)},
    "BipedalWalker-v2": Successor("BipedalWalker-v3"),
    "BipedalWalkerHardcore-v2": Successor("BipedalWalkerHardcore-v3"),
    "Blackjack-v0": Successor("Blackjack-v1", {"sab": False}),
    "CliffWalking-v0": Successor("CliffWalking-v1"),
    "FrozenLake-v0": Successor("FrozenLake-v1"),
    "FrozenLake8x8-v0": Successor("FrozenLake8x8-v1"),
    "LunarLander-v2": Successor("LunarLander-v3"),
    "LunarLanderContinuous-v2": Successor("LunarLanderContinuous-v3"),
    "Pendulum-v0": Successor("Pendulum-v1"),
    "Taxi-v3": Successor("Taxi-v4"),
}
_OLD_ATARI = re.compile(r"(\w+?)(-ram)?(Deterministic|NoFrameskip)?(-v[045])")


def successor_of(env_id: str) -> Successor | None:
    successor = RETIRED.get(env_id)
    old = _OLD_ATARI.fullmatch(env_id.removeprefix("ALE/"))
    if successor is None and old and env_id not in gym.registry:
        game, ram, pace, version = old.groups()
        options: dict[str, Any] = {"obs_type": "ram"} if ram else {}
        if pace:
            fixed = 3 if game == "SpaceInvaders" else 4
            options["frameskip"] = fixed if pace == "Deterministic" else 1
        if options:
            successor = Successor(f"{'ALE/' * (version == '-v5')}{game}{version}", options)
    return successor if successor and successor.env_id in gym.registry else None


def retirement_notes(env: object) -> tuple[str, ...]:
    successor = successor_of(env) if isinstance(env, str) else None
    if successor is None:
        return ()
    options = "".join(f", {key}={value}" for key, value in successor.options.items())
    return (f"{env} is retired, so its successor is played: {successor.env_id}{options}.",)
