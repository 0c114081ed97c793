"""`Recorder`: recording for any training loop."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import gymnasium as gym
from torch import nn

from rlxray.agents.agent import Agent
from rlxray.agents.agent_file import Card, write_agent_file
from rlxray.agents.normalising import Statistics, as_tensors, gymnasium_statistics
from rlxray.agents.twins import unwrapped, weights_of
from rlxray.agents.wrapping import wrap
from rlxray.env_spec import EnvSpec
from rlxray.envs.capturing import spec_of
from rlxray.errors import InputError
from rlxray.files import PathLike
from rlxray.networks.catalogue import is_catalogued
from rlxray.recording.about import about_env, plain_settings
from rlxray.recording.ancestry import nearest_checkpoint
from rlxray.recording.guard import Guard
from rlxray.recording.session import Policy, Session
from rlxray.recording.wrappers import Watched, WatchedVector

E = TypeVar("E")
UNWATCHED = "The Recorder saw no step. Step the result of watch: env = recorder.watch(env)."


class Recorder:
    """Records a training into `folder`. No fault of its own ever reaches the caller.

        with rlxray.Recorder("runs/mine", network, outputs="q", settings=args) as recorder:
            envs = recorder.watch(envs)
            ...
            recorder.log(loss=loss, batch=observations)

    Args:
        network: The module in training, described by `outputs` and `forward` as for `wrap`; or an
            agent that `wrap` made. Its optimisers are found by themselves.
        settings: A mapping, dataclass or argparse namespace.
        first_step: The step at which a resumed training goes on.
    """

    def __init__(
        self,
        folder: PathLike,
        network: nn.Module | Agent | None = None,
        outputs: str | Sequence[str] = ("logits", "value"),
        *,
        forward: Callable[..., Any] | None = None,
        settings: Any = None,
        first_step: int = 0,
    ) -> None:
        self._guard = Guard(folder, first_step, {})
        self._spec, self._first_step = EnvSpec(), first_step
        self._env: Any = None
        self._statistics: dict[str, Statistics] = {}

        def start(session: Session) -> None:
            session.writer.describe(settings=plain_settings(settings or {}))

        self._guard.run(start)
        self._agent = (
            None
            if network is None
            else lambda: (
                network if isinstance(network, Agent) else wrap(network, outputs, forward=forward)
            )
        )

    def watch(self, env: E) -> E:
        """Wrap the training environment, or vector of them, outside every other wrapper."""
        if self._env is not None and getattr(env, "env", None) is self._env:
            return env
        watched: Any = env

        def attach(session: Session) -> None:
            nonlocal watched
            watched = self._attach(session, env)

        self._guard.run(attach)
        if self._agent:
            self._guard.run(self._watch_network, on_network=True)
            self._agent = None
        return watched

    def log(
        self,
        scalars: Mapping[str, Any] | None = None,
        *,
        batch: Any = None,
        step: int | None = None,
        **named: Any,
    ) -> None:
        """Keep numbers, by default at the current step. `batch` is what was just trained on."""
        if batch is not None:
            self._guard.run(Session.trained_on, batch)
        if scalars or named:
            self._guard.run(lambda session: session.log({**(scalars or {}), **named}, step))

    def close(self) -> None:
        if (session := self._guard.session) and session.idle:
            self._guard.run(lambda _: session.writer.add_event(session.step, "note", UNWATCHED))
            self._guard.warn(UNWATCHED)
        self._guard.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if kind:
            self._guard.close(kind.__name__)
        self.close()

    def _attach(self, session: Session, env: Any) -> Any:
        if not hasattr(env, "spec"):
            raise InputError(
                f"watch takes a Gymnasium environment or vector of them, not {type(env).__name__}. "
                "For Stable-Baselines3, pass rlxray.sb3.Callback to learn()."
            )
        self._env, self._spec, core = env, spec_of(env), env.unwrapped
        vector = isinstance(env, gym.vector.VectorEnv)
        sees = env.single_observation_space if vector else env.observation_space
        does = env.single_action_space if vector else env.action_space
        about = about_env(self._spec, does)
        if ale_vector := type(core).__name__ == "AtariVectorEnv":
            about |= _atari_protocol(core)
        session.watch_envs(env.num_envs if vector else 1, sees, does, about)
        return WatchedVector(env, self._guard, ale_vector) if vector else Watched(env, self._guard)

    def _watch_network(self, session: Session) -> None:
        assert self._agent is not None
        agent = self._agent()
        session.watch_policy(Policy(agent, partial(self._save, agent)))
        first = self._first_step
        if first and (
            found := nearest_checkpoint(session.writer.folder, weights_of(agent.module), first)
        ):
            session.writer.describe(continues=found.start)

    def _save(self, agent: Agent, path: Path) -> None:
        module = unwrapped(agent.module)
        if is_catalogued(module) and not agent.forward:
            card = agent.card or Card(module.name, module.options, **self._spec.as_json())
        else:
            card = Card("own", {"outputs": agent.outputs}, **self._spec.as_json())
        card = replace(card, play=agent.play, epsilon=agent.epsilon)
        # Closed workers cannot be asked, so the last checkpoint keeps their last answer.
        with suppress(gym.error.Error):
            self._statistics = gymnasium_statistics(self._env, self._spec)
        write_agent_file(path, card, weights_of(module) | as_tensors(self._statistics))


def _atari_protocol(env: Any) -> dict[str, Any]:
    """AtariVectorEnv clips rewards before anything in Python sees them, unless told not to."""
    if env.spec is None:
        return {
            "protocol": (
                "unknown: make it with gym.make_vec. "
                "By default it clips rewards, so the return may not be the score"
            )
        }
    options = env.spec.kwargs
    clipped = options.get("reward_clipping", True)
    sticky = options.get("repeat_action_probability", 0)
    protocol = f"frame skip {options.get('frameskip', 4)}, " + (
        f"sticky actions {sticky:g}" if sticky else "no sticky actions"
    )
    if options.get("episodic_life"):
        protocol += ", a lost life ends the episode and restarts the game"
    if clipped:
        protocol += (
            ", rewards clipped. For the true score, "
            "pass reward_clipping=False and clip in a wrapper"
        )
    return {"protocol": protocol, "clipped": clipped}
