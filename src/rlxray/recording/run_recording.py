"""One start of recording: what happens at each step and each update, and when."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock, get_ident
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from rlxray._internal.trees import Array, Tree, map_leaves, take
from rlxray.agents.agent import Agent
from rlxray.agents.outputs import as_array
from rlxray.envs.step_info import EMULATOR_FRAME
from rlxray.recording.checkpoints import Checkpoints, Save
from rlxray.recording.episodes import STEP_FIELDS, EpisodeEnd, EpisodeLog
from rlxray.recording.float_observations import FloatParts
from rlxray.recording.info_sums import InfoSums
from rlxray.recording.network import NetworkRecorder
from rlxray.recording.states import StateSampler
from rlxray.recording.tensor_episodes import TensorEpisodes
from rlxray.recording.time_share import TimeShare
from rlxray.runs.records import EnvInfo
from rlxray.runs.writer import RunWriter

MOST_WAITING_NUMBERS = 1 << 20
MOST_WAITING_STEPS = 4096


@dataclass(frozen=True)
class RecordedPolicy:
    agent: Agent
    save: Save
    prepare: Callable[[Tree], Tree] | None = None
    """From the environment's units to the network's."""
    prefix: str = ""
    """Left off the names of layers."""


def snapshot_gap(steps: int) -> int:
    """Close together at first, then every 2,000 steps, then every 1% of the run so far."""
    return max(1, min(steps // 3, 2000), steps // 100)


class RunRecording:
    """Training calls it from one thread, and `flush` may come from another."""

    def __init__(self, folder: Path, first_step: int, settings: Mapping[str, Any]) -> None:
        self.writer = RunWriter(folder)
        self.writer.describe(first_step=first_step, began=time.time(), settings=dict(settings))
        self.step = self._first_step = first_step
        self.lock = RLock()
        self.network: NetworkRecorder | None = None
        self._sample = StateSampler(self.writer)
        self._checkpoints = Checkpoints(self.writer, lambda path: self._save(path))
        self._steps: list[Any] = []
        self._episodes: EpisodeLog | None = None
        self.tensor_episodes: TensorEpisodes | None = None
        self._on_device: list[tuple[int, Tree, torch.Tensor]] = []
        """Sampled states and their actions, which have not been read back yet."""
        self._stepping_thread = get_ident()
        self._time = TimeShare()
        self._space: Any = None
        self._began = time.monotonic()
        self._next_duty = self._next_stretch = self._next_snapshot = first_step
        self._most_waiting = MOST_WAITING_STEPS
        self.awaits_update = False
        """Whether `before_update` has anything to do."""
        self._first_update: int | None = None
        self._snapshot_due = self._stepped_by_hand = False
        self._snapshot_step = -1
        self.lost_lives: dict[int, int] = {}
        """The emulator's frame at each Atari ending that may have been a lost life only."""

    def watch_policy(self, policy: RecordedPolicy) -> None:
        self.network = NetworkRecorder(self.writer, policy.agent, policy.prepare, policy.prefix)
        self._save = policy.save
        self._sample.fit_network(sum(weight.numel() for weight in self.network.weights))

    def watch_envs(
        self,
        count: int,
        observations: gym.Space[Any],
        actions: gym.Space[Any],
        info: EnvInfo,
    ) -> None:
        with self.lock:
            self._end_stretch()
        self.writer.describe(env=replace(info, count=count))
        self._space, self._everyone = actions, np.arange(count)
        self._floats = FloatParts(observations)
        self.info_sums = InfoSums(count, info.reward_terms)
        self._episodes = EpisodeLog(self.writer, count, self._floats, actions, info.clipped)
        numbers = max(1, count * self._floats.width)
        self._most_waiting = max(1, min(MOST_WAITING_STEPS, MOST_WAITING_NUMBERS // numbers))

    def watch_tensor_envs(self, count: int, actions: gym.Space[Any], info: EnvInfo) -> None:
        self.writer.describe(env=replace(info, count=count))
        self._space, self._everyone = actions, np.arange(count)
        self.tensor_episodes = TensorEpisodes(self.writer, count, self._first_step)

    def show_groups(self, groups: Sequence[str]) -> None:
        """Of a dict of observations, states keep only these: the actor's."""
        self._sample.groups = groups

    @property
    def wants_states(self) -> bool:
        return self.step + len(self._everyone) - self._first_step >= self._sample.due

    def sample_on_device(self, observations: Tree, actions: torch.Tensor) -> None:
        """Before the step, which may overwrite them."""
        step = self.step + len(self._everyone)
        envs = torch.tensor(
            self._sample.picks(step - self._first_step, self._everyone, observations)
        )
        self._on_device.append((step, take(observations, envs), actions.detach()[envs]))
        self.awaits_update = self.network is not None

    def stepped_on_device(self, *result: Any) -> None:
        """`result` is as for `TensorEpisodes.add`."""
        assert self.tensor_episodes is not None
        self.step += len(self._everyone)
        self._stepping_thread = get_ident()
        with self.lock:
            self.tensor_episodes.add(self.step, *result)
            if self.tensor_episodes.due:
                self._read_back()
        if self.step >= self._next_duty:
            self._duties()

    def stepped(
        self,
        before: Tree,
        actions: Array,
        rewards: Array,
        after: Tree,
        endings: Sequence[EpisodeEnd] = (),
        idle: Array | None = None,
    ) -> None:
        """The hot path. It only copies; sums wait for `_drain`. `actions` must be ours to keep."""
        step = self.step = self.step + len(rewards)
        floats = self._floats
        plain = floats.whole and after.dtype is floats.dtype
        seen = after.tobytes() if plain else floats.pack(after)
        self._steps += step, seen, rewards.tolist(), actions, idle, endings
        if step >= self._next_duty:
            if (seen := step - self._first_step) >= self._sample.due:
                envs = self._everyone if idle is None else np.flatnonzero(~idle)
                self._sample.keep(step, before, actions, self._sample.picks(seen, envs, before))
                self.awaits_update = self.network is not None
            self._duties()

    def _duties(self) -> None:
        if self.step >= self._next_stretch or len(self._steps) >= STEP_FIELDS * self._most_waiting:
            self._housekeep()
        if self.step >= self._next_snapshot and self.network and not self._snapshot_due:
            if self._time.left:
                self._snapshot_due = self.awaits_update = True
                self.network.catch_gradients()
            else:
                self._next_snapshot = self.step + snapshot_gap(self.step - self._first_step)
        self._plan()

    def _plan(self) -> None:
        waits = self._snapshot_due or self.network is None
        self._next_duty = min(
            self._first_step + self._sample.due,
            self._next_stretch,
            self._next_stretch if waits else self._next_snapshot,
            self.step + self._most_waiting,
        )

    def ending(
        self, env: int, terminated: Any, truncated: Any, info: Mapping[str, Any], frame: int = 0
    ) -> EpisodeEnd:
        """`frame` is the Atari emulator's count one step earlier, if `info` may follow a reset."""
        now = info.get(EMULATOR_FRAME, -1)
        if may_go_on := now >= frame and info.get("lives", 0) > 0:
            self.lost_lives[env] = now
        elapsed = time.monotonic() - self._began
        flags, sums = (bool(terminated), bool(truncated)), self.info_sums.take(env)
        return EpisodeEnd(env, *flags, dict(info), elapsed, may_go_on, sums)

    def settle_lives(self, info_of: Callable[[int], Mapping[str, Any]]) -> None:
        """Before the step that follows such an ending. A new game counts its frames from 0."""
        ended, self.lost_lives = self.lost_lives, {}
        for env, frame in ended.items():
            if info_of(env).get(EMULATOR_FRAME, frame + 1) <= frame and self._episodes:
                with self.lock:
                    self._drain()
                    self._episodes.game_was_over(env)

    def restarted(self, envs: Any) -> None:
        with self.lock:
            self._drain()
            if self._episodes:
                self._episodes.restart(envs)
                for env in envs:
                    self.info_sums.take(env)

    def before_update(self, optimiser: torch.optim.Optimizer) -> None:
        network = self.network
        if network is None:
            return
        if not any(
            w in network.weights for group in optimiser.param_groups for w in group["params"]
        ):
            return
        if getattr(optimiser, "found_inf", False):  # A GradScaler is skipping this update.
            return
        with self.lock:
            self._write_states()
            if self._snapshot_due:
                network.gradient_step = self.step
                with self._time.spending():
                    self._snapshot()
            network.write_gradients(optimiser)
            self.awaits_update = network.catching
            self._plan()

    def alarm(self) -> None:
        """A blow-up takes only a few updates, so it would fall between two snapshots."""
        with self.lock:
            if self.network:
                self.network.check_finite(self.step)
                if not self.network.broken:
                    self._snapshot_step = max(self.step, self._snapshot_step + 1)
                    self.network.write_used_gradients(self._snapshot_step)
            self.flush()

    def log(self, scalars: Mapping[str, Any], step: int | None = None) -> None:
        """Text and other values that are not one number are left out."""
        self._stepped_by_hand |= step is not None
        with self.lock:
            for tag, value in scalars.items():
                value = value.item() if getattr(value, "shape", None) in ((), (1,)) else value
                if isinstance(value, int | float):
                    self.writer.add(
                        "scalars",
                        self.step if step is None else int(step),
                        tag=str(tag),
                        value=float(value),
                    )

    @property
    def idle(self) -> bool:
        return self.step == self._first_step and not self._stepped_by_hand

    def trained_on(self, observations: Tree | None, ours: bool = False) -> None:
        """None stands for every state so far. `ours` says that nothing will write to the batch."""
        if observations is None:
            with self.lock:
                self._write_states()
                self._sample.all_trained(self.step)
        elif self._sample.trained_on(observations, ours) >= 256:
            with self.lock:
                self._sample.match(self.step)

    def flush(self) -> None:
        with self.lock:
            self._drain()
            # Another thread's read would break a CUDA graph that the training is capturing.
            if get_ident() == self._stepping_thread:
                self._read_back()
            self.writer.flush()

    def close(self, crash: str | None) -> None:
        """The files are whole afterwards. More steps may still follow, as with a second `learn`."""
        with self.lock:
            self._read_back()
            self._end_stretch()
            self.writer.describe(last_step=self.step)
            if crash:
                self.writer.add_event(self.step, "crash", crash)
            # What is already known goes to disk before the network is run again.
            self.writer.flush()
            self._write_states()
            self._sample.match(self.step)
            if self.network and self._space is not None:
                self.network.release()
                self._snapshot(final=True)
            self.writer.close()

    def _housekeep(self) -> None:
        with self.lock:
            self._drain()
            if self.step >= self._next_stretch:
                self._end_stretch()
                self._sample.match(self.step)
            if len(self._sample.waiting) >= 2 * self._sample.most_probes:
                self._write_states()

    def _drain(self) -> None:
        if self._steps and self._episodes:
            # Training may add more at any moment.
            steps = self._steps[:]
            del self._steps[: len(steps)]
            with np.errstate(all="ignore"):
                self._episodes.take(steps)

    def _end_stretch(self) -> None:
        self._drain()
        if self._episodes:
            self._episodes.end_stretch(self.step)
        if self._first_update is None and self.network and self.network.untouched:
            idle = float(self.step - self._first_step)
            self.writer.add("scalars", self.step, tag="steps/without_update", value=idle)
        self._next_stretch = self.step + max(200, snapshot_gap(self.step - self._first_step))

    def _read_back(self) -> None:
        if self.tensor_episodes:
            self.tensor_episodes.read_back()
            self._fetch_states()

    def _fetch_states(self) -> None:
        sampled, self._on_device = self._on_device, []
        if sampled:
            steps = [step for step, _, actions in sampled for _ in range(len(actions))]
            states, actions = map_leaves(
                lambda *each: as_array(torch.cat(each)), *(s[1:] for s in sampled)
            )
            for row, step in enumerate(steps):
                self._sample.keep(step, states, actions, [row])

    def _write_states(self) -> None:
        self._fetch_states()
        if not self._sample.waiting:
            return
        if self.network and not self.network.broken and self._time.left:
            with self._time.spending():
                self.network.write_states(self._sample, self._space)
        else:
            self._sample.write(None, None)

    def _snapshot(self, final: bool = False) -> None:
        assert self.network is not None
        if self._first_update is None:
            self._first_update = self.step
        self._snapshot_due = False
        self._next_snapshot = self.step + snapshot_gap(self.step - self._first_update)
        # The last update comes after the snapshot of its step, so its result counts as one step on.
        step = self._snapshot_step = max(self.step, self._snapshot_step + 1)
        with np.errstate(all="ignore"):
            self.network.snapshot(step, self.step, self._sample, self._space)
        if not self.network.broken:
            self._checkpoints.offer(step, final)
