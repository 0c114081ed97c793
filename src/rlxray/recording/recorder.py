"""`Recorder`: recording for any training loop."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeVar

import gymnasium as gym
from torch import nn

from rlxray._internal.errors import InputError
from rlxray._internal.files import PathLike
from rlxray._internal.trees import flattened
from rlxray.agents.agent import Agent
from rlxray.agents.module_copy import unwrapped, weights_of
from rlxray.agents.normaliser import NormaliserStatistics, as_tensors, gymnasium_statistics
from rlxray.agents.spec import AgentSpec, BuiltinNetwork, LibraryNetwork, OwnNetwork
from rlxray.agents.wrap import wrap
from rlxray.envs.atari import vector_protocol
from rlxray.envs.capture import spec_of
from rlxray.envs.spec import EnvSpec, is_atari
from rlxray.loaders.agent_file import write_agent_file
from rlxray.networks.catalogue import is_catalogued
from rlxray.recording.ancestry import ancestor_of
from rlxray.recording.fault_guard import FaultGuard, crash_text
from rlxray.recording.library_trainers import LibraryTrainer, library_trainer
from rlxray.recording.run_recording import RecordedPolicy, RunRecording
from rlxray.recording.settings import env_info, plain_settings
from rlxray.recording.tensor_env import (
    ACTOR_GROUPS,
    WatchedTensors,
    action_space_of,
    copies_in,
    with_actor_group,
)
from rlxray.recording.wrappers import Watched, WatchedVector

E = TypeVar("E")
UNWATCHED = "The Recorder saw no step. Step the result of watch: env = recorder.watch(env)."


class Recorder:
    """Records any training loop into a folder that `open_run` reads.

    Use it in a `with` block, step the environment that `watch` returns, and `log` what you like. A
    fault in recording never stops the training: it gives a `RecordingWarning`.

    Args:
        folder: The folder for the run.
        network: The module in training, or an agent that `wrap` made of it. Its optimisers are
            found automatically. Without it there are no layer statistics and no checkpoints.
        outputs: The names of what the module returns, as for `wrap`.
        forward: How to call the module, as for `wrap`.
        settings: The hyperparameters to keep, as a mapping, dataclass or argparse namespace.
        first_step: The step at which a resumed training goes on.
        reward_terms: The keys of `info` that are terms of the reward, if they are not found.

    Examples:
        >>> with rlxray.Recorder("run", torch.nn.Linear(4, 2), "q") as recorder:
        ...     env = recorder.watch(gym.make("CartPole-v1", max_episode_steps=5))
        ...     observation, info = env.reset(seed=0)
        ...     for _ in range(5):
        ...         observation, reward, terminated, truncated, info = env.step(0)
        ...     recorder.log(loss=0.5)
        >>> run = rlxray.open_run("run")
        >>> run.returns.values.tolist(), run.curve("loss").steps.tolist()
        ([5.0], [5])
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
        reward_terms: Sequence[str] = (),
    ) -> None:
        self._reward_terms = reward_terms
        self._guard = FaultGuard(folder, first_step, {})
        self._spec, self._first_step = EnvSpec(), first_step
        self._env: Any = None
        self._undo = ExitStack()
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
        """Wrap the training environment, so that its steps and episodes are recorded.

        Args:
            env: A Gymnasium environment or vector environment, with all its other wrappers on; or
                one of tensors, as in rsl_rl, Isaac Lab and skrl. It may also be a runner or trainer
                of rsl_rl or skrl, whose environment, networks and losses are then all recorded.

        Returns:
            The environment to step from now on, which behaves as `env` does; or the same runner.

        Examples:
            >>> with rlxray.Recorder("run") as recorder:
            ...     envs = recorder.watch(gym.make_vec("CartPole-v1", 2))
            ...     observations, infos = envs.reset(seed=0)
            ...     observations, rewards, *_ = envs.step(np.array([0, 1]))
            >>> rewards.tolist()
            [1.0, 1.0]
        """
        if self._env is not None and getattr(env, "env", None) is self._env:
            return env
        watched: Any = env

        def attach(session: RunRecording) -> None:
            nonlocal watched
            if trainer := library_trainer(env):
                self._attach_trainer(session, trainer)
            else:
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
        """Record numbers, such as losses. Values that are not one number are left out.

        Args:
            scalars: Numbers by their tags, for tags such as "train/loss" that cannot be keywords.
            batch: The observations that were just trained on, so that a report can mark which of
                the visited states were used.
            step: The step to log at. The default is the number of environment steps so far.
            **named: More numbers by their tags, as in `loss=0.5`.
        """
        if batch is not None:
            self._guard.run(RunRecording.trained_on, batch)
        if scalars or named:
            self._guard.run(lambda session: session.log({**(scalars or {}), **named}, step))

    def close(self) -> None:
        """Finish the recording and seal its files. The end of a `with` block does this for you."""
        if (session := self._guard.session) and session.idle:
            self._guard.run(lambda _: session.writer.add_event(session.step, "note", UNWATCHED))
            self._guard.warn(UNWATCHED)
        self._undo.close()
        self._guard.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error:
            self._guard.close(crash_text(error))
        self.close()

    def _attach(self, session: RunRecording, env: Any) -> Any:
        if type(env) is WatchedTensors:
            return env
        if count := copies_in(env):
            actions = action_space_of(env)
            session.watch_tensor_envs(
                count, actions, env_info(self._spec, actions, self._reward_terms)
            )
            session.show_groups(ACTOR_GROUPS)
            return WatchedTensors(env, self._guard)
        if not hasattr(env, "spec"):
            raise InputError(
                f"watch takes a Gymnasium environment or vector of them, not {type(env).__name__}. "
                "For Stable-Baselines3, pass rlxray.sb3.Callback to learn()."
            )
        self._env, self._spec, core = env, spec_of(env), env.unwrapped
        vector = isinstance(env, gym.vector.VectorEnv)
        observation_space = env.single_observation_space if vector else env.observation_space
        action_space = env.single_action_space if vector else env.action_space
        info = env_info(self._spec, action_space, self._reward_terms)
        if ale_vector := vector and is_atari(env):
            protocol, clipped = vector_protocol(core)
            info = replace(info, protocol=protocol, clipped=clipped)
        session.watch_envs(env.num_envs if vector else 1, observation_space, action_space, info)
        return WatchedVector(env, self._guard, ale_vector) if vector else Watched(env, self._guard)

    def _attach_trainer(self, session: RunRecording, trainer: LibraryTrainer) -> None:
        trainer.owner.env = self._attach(session, trainer.owner.env)
        settings = plain_settings(trainer.settings) | dict(session.writer.record.settings)
        session.writer.describe(settings=settings)
        session.show_groups(trainer.groups)
        due: dict[str, int] = {}

        def log(scalars: Mapping[str, Any]) -> None:
            """An off-policy trainer reports at every step, so each tag is thinned."""
            fresh = {
                tag: value for tag, value in scalars.items() if session.step >= due.get(tag, 0)
            }
            due.update(dict.fromkeys(fresh, session.step + 1 + session.step // 1000))
            self.log(fresh)

        def watch(_: RunRecording) -> None:
            spec = AgentSpec(
                LibraryNetwork(dict(flattened(session.writer.record.settings))), self._spec
            )
            policy = RecordedPolicy(
                trainer.agent(), lambda path: write_agent_file(path, spec, trainer.weights())
            )
            session.watch_policy(policy)

        trainer.listen(log, self._undo)
        self._guard.run(watch, on_network=True)

    def _watch_network(self, session: RunRecording) -> None:
        assert self._agent is not None
        agent = self._agent()
        seeing = with_actor_group(agent) if session.tensor_episodes else agent
        session.watch_policy(RecordedPolicy(seeing, partial(self._save, agent)))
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
