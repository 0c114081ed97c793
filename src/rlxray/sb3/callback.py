"""`Callback`: recording for Stable-Baselines3, in one line."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter

from rlxray._internal.files import PathLike
from rlxray.agents.module_copy import unwrapped, weights_of
from rlxray.agents.wrap import wrap
from rlxray.envs.capture import spec_of
from rlxray.envs.spec import EnvSpec
from rlxray.envs.wrappers import zero_based
from rlxray.loaders.sb3.checkpoint import CheckpointWriter
from rlxray.loaders.sb3.policy_adapters import adapter_for
from rlxray.recording.ancestry import ancestor_of, step_of_run
from rlxray.recording.fault_guard import FaultGuard
from rlxray.recording.run_recording import RecordedPolicy, RunRecording
from rlxray.recording.settings import env_info, plain_settings
from rlxray.runs.reader import checkpoints_in

_PROGRESS = {"num_timesteps", "start_time", "verbose", "tensorboard_log", "exploration_rate"}


@dataclass
class _Recording:
    """Of one model into one folder. It outlasts a call of `learn`, and a `Callback`."""

    guard: FaultGuard
    offset: int = 0
    """From the model's count of steps to the run's."""
    envs: Any = None
    undo: ExitStack = field(default_factory=ExitStack)

    def pause(self) -> None:
        self.undo.close()
        self.guard.pause()


_recordings: WeakKeyDictionary[Any, dict[str, _Recording]] = WeakKeyDictionary()


class Callback(BaseCallback):
    """Records a Stable-Baselines3 training into a folder that `open_run` reads.

    It keeps episodes, logged scalars, sampled states, layer statistics and checkpoints. A fault in
    recording never stops the training: it gives a `RecordingWarning`.

    Args:
        folder: The folder for the run.
        settings: Settings of your own, kept beside the model's so that `compare` can group runs.
        reward_terms: The keys of `info` that are terms of the reward, if they are not found.

    Examples:
        >>> from stable_baselines3 import A2C
        >>> model = A2C("MlpPolicy", "CartPole-v1", seed=0, device="cpu")
        >>> model = model.learn(10, callback=rlxray.sb3.Callback("run"))
        >>> run = rlxray.open_run("run")
        >>> run.settings["algorithm"], run.last_step
        ('A2C', 10)
    """

    def __init__(
        self,
        folder: PathLike,
        settings: dict[str, Any] | None = None,
        *,
        reward_terms: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._reward_terms = reward_terms
        self.folder, self._settings = folder, settings or {}
        self._recording: _Recording | None = None
        self._guard: FaultGuard | None = None
        self._offset = self._next_scalars = 0

    def _on_training_start(self) -> None:
        self.close()
        model = self.model
        own = {k: v for k, v in vars(model).items() if k[0] != "_" and k not in _PROGRESS}
        for name, value in own.items():
            if name in ("learning_rate", "clip_range", "clip_range_vf") and callable(value):
                own[name] = _schedule(value)
        if callable(model.learning_rate):
            groups = [
                g
                for part in model.policy.modules()
                for g in getattr(getattr(part, "optimizer", None), "param_groups", ())
            ]
            own["first_learning_rate"] = groups[0]["lr"] if groups else None
        own["vec_normalize"] = model.get_vec_normalize_env() is not None
        own = {k: v for k, v in own.items() if isinstance(v, str | int | float | dict | tuple)}
        settings = {"algorithm": type(model).__name__, **own, **self._settings}
        self._recording = self._recording_to_go_on_with() or self._new_recording()
        self._guard = self._recording.guard
        self._guard.open()
        self._guard.run(self._attach, self._recording, settings)
        self._guard.run(self._watch_network, on_network=True)

    def _on_step(self) -> bool:
        assert self._guard is not None
        self._guard.run(self._step)
        return True

    def _on_rollout_start(self) -> None:
        assert self._guard is not None
        if self._rollout_waits or self.num_timesteps + self._offset >= self._next_scalars:
            self._guard.run(self._after_training)

    def _on_rollout_end(self) -> None:
        self._rollout_waits = self._on_policy

    def _on_training_end(self) -> None:
        assert self._guard is not None
        self._next_scalars = 0
        self._guard.run(self._after_training)
        self.close()

    def close(self) -> None:
        """Seal the run. The end of training does this, and so does the end of the process."""
        self._rollout_waits = self._on_policy = False
        if self._recording:
            self._recording.pause()

    def _recording_to_go_on_with(self) -> _Recording | None:
        """`learn` in a loop is one start of recording, whether or not it resets its count."""
        earlier = _recordings.get(self.model, {}).get(self._key)
        if earlier is None:
            return None
        earlier.pause()  # Its call of `learn` may have been interrupted.
        session, count = earlier.guard.session, self.model.num_timesteps
        if not (session and session.writer.intact) or 0 < count < session.step - earlier.offset:
            return None
        if not count:
            earlier.offset = session.step
        session.step = earlier.offset + count
        return earlier

    def _new_recording(self) -> _Recording:
        """A model that has trained before goes on from the checkpoint that it comes from."""
        model, lineage = self.model, {}
        first_step = count = model.num_timesteps
        with suppress(Exception):  # The guard reports what is wrong with the folder.
            folder = Path(self.folder).expanduser()
            if (count or model._n_updates) and checkpoints_in(folder):
                found = ancestor_of(folder, weights_of(model.policy), None)
                lineage["continues"] = found and found.start
                if found:
                    first_step = step_of_run(found, count)
        recording = _Recording(FaultGuard(self.folder, first_step, {}), first_step - count)
        recording.guard.run(lambda session: session.writer.describe(**lineage))
        _recordings.setdefault(model, {})[self._key] = recording
        return recording

    @property
    def _key(self) -> str:
        return os.path.realpath(Path(str(self.folder)).expanduser())

    def _attach(
        self, session: RunRecording, recording: _Recording, settings: dict[str, Any]
    ) -> None:
        model: Any = self.model
        envs: Any = self.training_env
        self._offset, self._next_scalars = recording.offset, 0
        self._on_policy = hasattr(model, "rollout_buffer")
        session.writer.describe(settings=plain_settings(settings), offset=recording.offset)
        self._spec: EnvSpec | None = None
        if envs is not recording.envs:
            recording.envs, self._spec, actions = envs, spec_of(envs), zero_based(envs.action_space)
            info = env_info(self._spec, actions, self._reward_terms)
            session.watch_envs(envs.num_envs, envs.observation_space, actions, info)
        elif not model.num_timesteps:  # `learn` has reset the environments too.
            session.restarted(range(envs.num_envs))

        normaliser = model.get_vec_normalize_env()
        # States are kept in the environment's units if the normaliser is the last to touch them.
        self._raw: Any = normaliser if normaliser is envs and normaliser.norm_obs else None
        self._before = self._raw.old_obs if self._raw else None

        listener = _Listener(self._dumped)
        model.logger.output_formats.append(listener)
        recording.undo.callback(_remove, model.logger.output_formats, listener)
        buffer = getattr(model, "replay_buffer", None)
        # Normalised anew at each draw, a batch could not be matched with the states.
        if buffer is not None and not (normaliser and normaliser.norm_obs):
            buffer.sample = _SampleSpy(buffer, self._sampled)
            recording.undo.callback(vars(buffer).pop, "sample", None)

    def _watch_network(self, session: RunRecording) -> None:
        if self._spec is None:  # It is watched already, in these very environments.
            return
        adapter = adapter_for(unwrapped(self.model.policy), {})
        agent = wrap(
            adapter,
            adapter.outputs,
            memory=adapter.memory,
            squash=adapter.squashes and adapter.bounds,
        )
        prepare = self._raw.normalize_obs if self._raw else None
        save = CheckpointWriter(self.model, self._spec)
        session.watch_policy(RecordedPolicy(agent, save, prepare, "policy."))

    def _step(self, session: RunRecording) -> None:
        found = self.locals
        if "new_obs" not in found:  # ARS plays through evaluate_policy, and shows us no steps.
            session.step = self.model.num_timesteps + self._offset
            return
        before, after = self.model._last_obs, found["new_obs"]
        if self._raw:
            before, after = self._before, self._raw.old_obs
            self._before = after
        if session.lost_lives:
            session.settle_lives(found["infos"].__getitem__)
        session.info_sums.add_each(found["infos"])
        endings = []
        if True in (dones := found["dones"].tolist()):
            for env, info in enumerate(found["infos"]):
                if dones[env]:
                    cut = info.get("TimeLimit.truncated", False)
                    endings.append(session.ending(env, not cut, cut, info))
        actions = found.get("clipped_actions", found["actions"])
        session.stepped(before, actions, found["rewards"], after, endings or ())

    def _after_training(self, session: RunRecording) -> None:
        """SB3 prints `train/*` one rollout late. Here it has just been computed."""
        if self._rollout_waits:
            self._rollout_waits = False
            session.trained_on(None)
        if session.step >= self._next_scalars:
            latest = self.logger.name_to_value
            session.log({tag: value for tag, value in latest.items() if tag.startswith("train/")})
            self._next_scalars = session.step + max(
                1, min(session.step // 10, 500), session.step // 1000
            )

    def _dumped(self, scalars: dict[str, Any], step: int) -> None:
        assert self._guard is not None
        others = {tag: value for tag, value in scalars.items() if not tag.startswith("train/")}
        self._guard.run(RunRecording.log, others, step + self._offset)

    def _sampled(self, batch: Any) -> None:
        assert self._guard is not None
        self._guard.run(RunRecording.trained_on, batch.observations, True)


def _remove(listeners: list[Any], ours: Any) -> None:
    listeners[:] = [each for each in listeners if each is not ours]


def _schedule(function: Any) -> Any:
    """SB3 turns a constant into a schedule too. One of the user's own is named, never called."""
    function = getattr(function, "value_schedule", function)
    return getattr(function, "val", None) or plain_settings({"": function})[""]


class _Listener(KVWriter):
    """Hears what SB3's logger prints, such as evaluations. A copy of it hears nothing."""

    def __init__(self, hear: Callable[[dict[str, Any], int], None] | None = None) -> None:
        self._hear = hear

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        if self._hear:
            self._hear(key_values, step)

    def close(self) -> None:
        pass

    def __reduce__(self) -> Any:
        return _Listener, ()


class _SampleSpy:
    """Stands in for a replay buffer's `sample`. A saved or copied buffer gets its own back."""

    def __init__(self, buffer: Any, see: Callable[[Any], None]) -> None:
        self._buffer, self._sample, self._see = buffer, buffer.sample, see

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        batch = self._sample(*arguments, **options)
        self._see(batch)
        return batch

    def __reduce__(self) -> Any:
        return getattr, (self._buffer, "sample")
