"""The side of an audit that touches the environment. `Sandbox` runs it apart from the caller."""

import re
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import check_env

from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.diagnosis.audit.columns import Columns, Misfit, digest
from rlxray.diagnosis.audit.inner_state import InnerState, seed_global_generators
from rlxray.diagnosis.audit.trial import Breakdown, Order, Trial, at_step
from rlxray.envs.description import standard_names
from rlxray.envs.make import Env, MakeEnv, open_env
from rlxray.envs.spec import is_atari
from rlxray.envs.step_info import action_mask_in, ending_of, numbers_in, success_in

WATCHED_STEPS = 20
"""Of each episode, in which the last observation is read again to see whether it changed."""
_COLOUR = re.compile(r"\x1b\[\d*m|WARN: ")
_LIBRARIES = tuple(str(Path(module.__file__ or "").parent) for module in (gym, np))


class Interrupted(BaseException):
    """Raised in code that hangs. It is no Exception, so that the code cannot swallow it."""


class Breach(Exception):
    """The environment raised nothing, but did not keep to Gymnasium's interface."""


@dataclass(frozen=True)
class EnvFacts:
    name: str
    observations: Columns
    actions: Columns
    time_limit: int | None
    atari: bool


class Player:
    def __init__(self, make_env: MakeEnv, pulse: Any) -> None:
        """`pulse.value` rises at every step, for the watchdog."""
        self._make_env, self._pulse = make_env, pulse
        self._copies: list[tuple[Env, InnerState]] = []

    def make(self) -> EnvFacts | Breakdown | None:
        """Make one more copy. None if the function only hands out the first one again."""
        seed_global_generators(0)
        try:
            made = self._make_env()
        except InputError:
            raise
        except BaseException as error:
            return _breakdown(error, "While it was being made")
        env = open_env(lambda: made)
        if any(env.unwrapped is other.unwrapped for other, _ in self._copies):
            return None
        self._copies.append((env, InnerState(env)))
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                return Breakdown("raises", f"had no Gymnasium space as its {name}", "Once made")
        spec = env.unwrapped.spec
        features = standard_names(spec.name, gym.spaces.Discrete(1))[1] if spec else ()
        limited = env.has_wrapper_attr("_max_episode_steps")
        self._facts = EnvFacts(
            spec.id if spec else type(env.unwrapped).__name__,
            Columns(env.observation_space, "observation", features),
            Columns(_bounded_actions(env), "action"),
            env.get_wrapper_attr("_max_episode_steps") if limited else None,
            is_atari(env),
        )
        return self._facts

    def play(self, order: Order) -> Trial:
        (env, inner), columns = self._copies[order.copy], self._facts.observations
        rows, digests, actions, rewards, entries = ([] for _ in range(5))  # type: ignore[var-annotated]
        first, *others = self._facts.actions.parts
        facts: dict[str, Any] = {} if first.path or others else {"form": (first.dtype, first.shape)}
        deadline = time.monotonic() + order.seconds
        plan = order.policy.actions(self._facts.actions, order.seed)

        def see(observation: Any) -> list[Array]:
            arrays = columns.arrays(observation)
            if "miscast" not in facts and (change := _changed_by_cast(columns, arrays)):
                facts["miscast"] = len(rows), change
            rows.append(columns.row(arrays))
            digests.append(digest(arrays))
            self._pulse.value += 1
            return arrays

        try:
            seed_global_generators(order.seed if order.chance is None else order.chance)
            if order.chance is not None:
                inner.pin(order.chance)
            observation, info = _unpacked(env.reset(seed=order.seed), "reset", 2)
            arrays = see(observation)
            facts["attributes"] = {} if order.chance is None else inner.numbers()
            masked = action_mask_in(env, info) is not None
            while len(rewards) < order.max_steps and (not rewards or time.monotonic() < deadline):
                action = next(plan)
                actions.append(
                    self._allowed(action, action_mask_in(env, info)) if masked else action
                )
                result = _unpacked(env.step(self._facts.actions.value(actions[-1])), "step", 5)
                observation, reward, terminated, truncated, info = result
                if len(rewards) < WATCHED_STEPS and digest(arrays) != digests[-1]:
                    facts.setdefault("overwritten", len(actions))
                if np.size(reward) != 1 or reward is None:
                    raise Breach(f"returned {reward!r} as the reward, which must be one number")
                reward, numbers = np.asarray(reward, float).item(), dict(numbers_in(info))
                arrays = see(observation)
                rewards.append(reward)
                entries.append(numbers)
                if terminated or truncated:
                    sums: Counter[str] = Counter()
                    for each in entries:
                        sums.update(each)
                    facts |= {"terminated": bool(terminated), "truncated": bool(truncated)}
                    facts |= {
                        "ending": ending_of(info, terminated, sums),
                        "success": success_in(info),
                    }
                    break
        except BaseException as error:
            when = f"With seed {order.seed} and {order.policy.name}, {at_step(len(actions))}"
            facts["breakdown"] = _breakdown(error, when)
        return Trial(
            order,
            np.reshape(rows, (len(rows), len(columns.names))),
            np.array(digests, np.int64),
            np.reshape(actions, (len(actions), len(self._facts.actions.names))),
            np.array(rewards),
            entries,
            **facts,
        )

    def freeze_normalisers(self) -> None:
        for _, inner in self._copies:
            inner.freeze_normalisers()

    def run_gymnasium_checker(self) -> tuple[str | None, list[str]]:
        """Its error, if any, and its warnings."""
        self.freeze_normalisers()
        env, failure = self._copies[-1][0], None
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                check_env(env, skip_render_check=True, skip_close_check=True)
            except (Exception, SystemExit) as error:
                failure = str(error) or type(error).__name__
        ours = [w for w in caught if w.filename.startswith(_LIBRARIES[0])]
        return failure, list(dict.fromkeys(_COLOUR.sub("", str(w.message)) for w in ours))

    def close(self) -> None:
        for env, _ in self._copies:
            with suppress(Exception):  # The audit is over, and a second close may be refused.
                env.close()

    def _allowed(self, action: Array, mask: Any) -> Array:
        """Each masked choice is replaced by the next one that is allowed."""
        columns, action = self._facts.actions, action.copy()
        sizes = (columns.high - columns.low + 1).astype(int) if columns.discrete.all() else []
        if mask is None or np.hstack(mask).size != sum(sizes):
            return action
        for k, part in enumerate(np.split(np.hstack(mask), np.cumsum(sizes)[:-1])):
            if len(allowed := np.flatnonzero(part) + columns.low[k]):
                action[k] = allowed[np.searchsorted(allowed, action[k]) % len(allowed)]
        return action


def _bounded_actions(env: Env) -> gym.Space[Any]:
    """ClipAction declares no bounds, though those below it still hold."""
    while isinstance(env, gym.Wrapper) and isinstance(env.action_space, gym.spaces.Box):
        if (
            env.action_space.bounded_above.any()
            or env.env.action_space.shape != env.action_space.shape
        ):
            break
        env = env.env
    return env.action_space


def _unpacked(result: Any, method: str, count: int) -> Any:
    if not (
        isinstance(result, tuple | list) and len(result) == count and isinstance(result[-1], dict)
    ):
        middle = "reward, terminated, truncated, " * (method == "step")
        raise Breach(
            f"did not return (observation, {middle}info) from `{method}`, with a dict as info"
        )
    return result


def _changed_by_cast(columns: Columns, arrays: list[Array]) -> str | None:
    for part, array in zip(columns.parts, arrays, strict=True):
        if part.dtype.kind != "f" and array.dtype != part.dtype:
            cast = array.astype(part.dtype)
            if (changed := cast != array).any():
                before, after = array[changed][0], cast[changed][0]
                becomes = f"which its space's {part.dtype} makes {after:d}"
                return f"{part.name} holds {before:.4g}, {becomes}"
    return None


def _breakdown(error: BaseException, when: str) -> Breakdown:
    if isinstance(error, Misfit):
        return Breakdown("misfit", str(error), when)
    if isinstance(error, Breach):
        return Breakdown("breach", str(error), when)
    ours = str(Path(__file__).parents[2])
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((ours, *_LIBRARIES))]
    place = (
        f" in {theirs[-1].name} ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})"
        if theirs
        else ""
    )
    if isinstance(error, Interrupted):
        return Breakdown("hangs", f"hung{place}", when)
    return Breakdown("raises", f"raised {type(error).__name__}{place}: {error}".rstrip(": ."), when)
