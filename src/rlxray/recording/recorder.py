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

from rlxray._internal.errors import InputError
from rlxray._internal.files import PathLike
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import unwrapped, weights_of
from rlxray.agents.normaliser import NormaliserStatistics, as_tensors, gymnasium_statistics
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, OwnNetwork
from rlxray.agents.wrap import wrap
from rlxray.envs.atari import vector_protocol
from rlxray.envs.capture import spec_of
from rlxray.envs.spec import EnvSpec, is_atari
from rlxray.loaders.agent_file import write_agent_file
from rlxray.networks.catalogue import is_catalogued
from rlxray.recording.ancestry import ancestor_of
from rlxray.recording.fault_guard import FaultGuard
from rlxray.recording.run_recording import RecordedPolicy, RunRecording
from rlxray.recording.settings import env_info, plain_settings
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
        self._guard = FaultGuard(folder, first_step, {})
        self._spec, self._first_step = EnvSpec(), first_step
        self._env: Any = None
        self._statistics: dict[str, NormaliserStatistics] = {}

        def start(session: RunRecording) -> None:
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

        def attach(session: RunRecording) -> None:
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
            self._guard.run(RunRecording.trained_on, batch)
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

    def _attach(self, session: RunRecording, env: Any) -> Any:
        if not hasattr(env, "spec"):
            raise InputError(
                f"watch takes a Gymnasium environment or vector of them, not {type(env).__name__}. "
                "For Stable-Baselines3, pass rlxray.sb3.Callback to learn()."
            )
        self._env, self._spec, core = env, spec_of(env), env.unwrapped
        vector = isinstance(env, gym.vector.VectorEnv)
        observation_space = env.single_observation_space if vector else env.observation_space
        action_space = env.single_action_space if vector else env.action_space
        info = env_info(self._spec, action_space)
        if ale_vector := vector and is_atari(env):
            protocol, clipped = vector_protocol(core)
            info = replace(info, protocol=protocol, clipped=clipped)
        session.watch_envs(env.num_envs if vector else 1, observation_space, action_space, info)
        return WatchedVector(env, self._guard, ale_vector) if vector else Watched(env, self._guard)

    def _watch_network(self, session: RunRecording) -> None:
        assert self._agent is not None
        agent = self._agent()
        session.watch_policy(RecordedPolicy(agent, partial(self._save, agent)))
        first = self._first_step
        if first and (found := ancestor_of(session.writer.folder, weights_of(agent.module), first)):
            session.writer.describe(continues=found.start)

    def _save(self, agent: Agent, path: Path) -> None:
        module = unwrapped(agent.module)
        if is_catalogued(module) and not agent.forward:
            spec = agent.spec or AgentSpec(BuiltinNetwork(module.name, module.options), self._spec)
        else:
            spec = AgentSpec(OwnNetwork(agent.outputs), self._spec)
        spec = replace(spec, play=agent.play, epsilon=agent.epsilon)
        # Closed workers cannot be asked, so the last checkpoint keeps their last answer.
        with suppress(gym.error.Error):
            self._statistics = gymnasium_statistics(self._env, self._spec)
        write_agent_file(path, spec, weights_of(module) | as_tensors(self._statistics))
