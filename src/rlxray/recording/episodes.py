"""From a stream of steps to episodes, summaries of each stretch, and the first bad number."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress, count, repeat
from operator import is_not
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlxray._internal.privacy import without_secrets
from rlxray._internal.trees import Array
from rlxray.envs.step_info import BOOKKEEPING, ending_of, success_in
from rlxray.recording.float_observations import FloatParts
from rlxray.runs.writer import RunWriter

MOST_INFO_KEYS = 16
MOST_ACTION_SHARES = 32
AT_BOUND = 0.98


class EpisodeEnd(NamedTuple):
    env: int
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]
    time: float
    game_may_go_on: bool
    """On Atari, lives were left. Only the next step shows whether the game began again."""
    sums: Mapping[str, float]
    """Of the numbers in `info`, since this environment's last ending."""


STEP_FIELDS = 6
"""Steps wait in one flat list, since a tuple for each would keep waking the garbage collector.

A step has its count, the packed floats of the new observations, the rewards, the actions, which
environments only reset, and the episodes that ended.
"""


class EpisodeLog:
    def __init__(
        self,
        writer: RunWriter,
        envs: int,
        floats: FloatParts,
        actions: gym.Space[Any],
        clipped: bool,
    ) -> None:
        self._writer, self._space, self._clipped = writer, actions, clipped
        self._floats = floats
        self._rewards, self._lengths = [0.0] * envs, [0] * envs
        self._last_rewards = [0.0] * envs
        self._sums: list[Counter[str]] = [Counter() for _ in range(envs)]
        self._reported: set[str] = set()
        self._held: dict[int, tuple[int, EpisodeEnd]] = {}
        self._begin_stretch()

    def take(self, steps: list[Any]) -> None:
        counts, observations, paid, actions, idle, endings = (
            steps[field::STEP_FIELDS] for field in range(STEP_FIELDS)
        )
        rewards = np.fromiter(chain.from_iterable(paid), float).reshape(len(counts), -1)
        live = np.ones(rewards.shape, bool)
        for row in compress(count(), map(is_not, idle, repeat(None))):
            live[row] = ~idle[row]
        rewards[~live] = 0
        for name, values in self._floats.unpack(observations, len(self._rewards)).items():
            # A place in a sample would name the wrong feature.
            values = values.sum(2) if self._floats.is_sampled(name) else values
            self._check(counts, f"observation {name}".rstrip(), values)
        self._check(counts, "reward", rewards)
        self._summarise(rewards[live], np.array(actions)[live])

        taken = [0] * len(self._rewards)
        by_env, counted = rewards.T.tolist(), live.T.tolist()

        def add_up(env: int, until: int) -> None:
            self._rewards[env] += sum(by_env[env][taken[env] : until])
            self._lengths[env] += sum(counted[env][taken[env] : until])
            taken[env] = until

        for row in compress(range(len(counts)), endings):
            for ending in endings[row]:
                add_up(ending.env, row + 1)
                self._last_rewards[ending.env] = by_env[ending.env][row]
                self._sums[ending.env].update(ending.sums)
                self._end(counts[row], ending)
        for env in range(len(taken)):
            add_up(env, len(counts))

    def restart(self, envs: Iterable[int]) -> None:
        """These were reset by hand, perhaps in mid-episode."""
        for env in envs:
            self._rewards[env], self._lengths[env] = 0.0, 0
            self._sums[env].clear()
            self._held.pop(env, None)

    def game_was_over(self, env: int) -> None:
        if env in self._held:
            self._end(*self._held[env])

    def end_stretch(self, step: int) -> None:
        if not self._count:
            return
        scalars = {
            "steps/reward_mean": self._reward_sum / self._count,
            "steps/reward_peak": self._reward_peak,
        }
        if isinstance(self._space, gym.spaces.Box) and self._space.is_bounded():
            scalars["steps/actions_at_bounds"] = self._tally[0] / self._count
        elif isinstance(self._space, gym.spaces.Discrete) and self._space.n <= MOST_ACTION_SHARES:
            scalars |= {f"actions/{a}": self._tally[a] / self._count for a in range(self._space.n)}
        for tag, value in scalars.items():
            self._writer.add("scalars", step, tag=tag, value=float(value))
        self._begin_stretch()

    def _begin_stretch(self) -> None:
        self._count, self._reward_sum, self._reward_peak = 0, 0.0, 0.0
        self._tally = np.zeros(MOST_ACTION_SHARES)

    def _summarise(self, rewards: Array, actions: Array) -> None:
        self._count += len(rewards)
        self._reward_sum += rewards.sum()
        self._reward_peak = np.abs(rewards).max(initial=self._reward_peak)
        space = self._space
        if isinstance(space, gym.spaces.Box) and space.is_bounded():
            reach = np.abs(2 * actions.reshape(-1, *space.shape) - space.low - space.high)
            self._tally[0] += (reach >= AT_BOUND * (space.high - space.low)).sum() / space.low.size
        elif isinstance(space, gym.spaces.Discrete) and space.n <= MOST_ACTION_SHARES:
            chosen = actions.ravel().astype(int) - space.start
            self._tally += np.bincount(chosen, minlength=MOST_ACTION_SHARES)

    def _end(self, step: int, ending: EpisodeEnd) -> None:
        env, info = ending.env, ending.info
        monitored = info.get("episode")
        monitored = monitored if isinstance(monitored, dict) and "r" in monitored else None
        self._held.pop(env, None)
        if ending.game_may_go_on and not (monitored or ending.truncated):
            self._held[env] = step, ending._replace(game_may_go_on=False)
            return
        reward = float(self._rewards[env])
        score = float(monitored["r"]) if monitored else reward
        sums = self._sums[env]
        self._writer.add(
            "episodes",
            step,
            **{"return": None if self._clipped else score},
            length=int(self._lengths[env]),
            reward=reward,
            terminated=ending.terminated,
            truncated=ending.truncated,
            success=success_in(info),
            time=ending.time,
            last_reward=self._last_rewards[env],
            ending=without_secrets(ending_of(info, ending.terminated, sums)),
            info_sums=list(sums.items()),
        )
        self.restart([env])
        numbers = [
            (k, v)
            for k, v in info.items()
            if k not in BOOKKEEPING and isinstance(v, int | float | np.number)
        ]
        for key, value in numbers[:MOST_INFO_KEYS]:
            self._writer.add("scalars", step, tag=f"info/{key}", value=float(value))
        if not monitored and "unmonitored" not in self._reported:
            self._reported.add("unmonitored")
            text = (
                "No Monitor or RecordEpisodeStatistics wrapper was "
                "found, so the return is the reward "
                "as the learner saw it. Add one below any wrapper that changes rewards."
            )
            self._writer.add_event(step, "note", text)

    def _check(self, counts: Sequence[int], what: str, values: Array) -> None:
        if what in self._reported or (finite := np.isfinite(values)).all():
            return
        self._reported.add(what)
        row, env, *feature = (int(index) for index in np.argwhere(~finite)[0])
        where = f"{what}{feature or ''} of environment {env}"
        self._writer.add_event(counts[row], "non-finite", where)
