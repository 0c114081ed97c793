"""What an environment's `info` says: its numbers, and why an episode ended."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

EMULATOR_FRAME = "episode_frame_number"
BOOKKEEPING = frozenset(
    {
        *("episode", "terminal_observation", "final_obs", "final_info", "TimeLimit.truncated"),
        *("is_success", "success", "lives", "frame_number", EMULATOR_FRAME, "env_id"),
    }
)
"""Keys that libraries add, or that have a column of their own."""
NUMBER = (float, int, np.number, np.bool_)
SUCCESS, TIME_LIMIT, TERMINATED = "success", "time limit", "terminated"
LONGEST_REASON = 40

_REASON_KEY = re.compile(r"(?i)reason|cause|outcome|terminat|done|(?<![a-z])end|result|status")
_NO_REASON = re.compile(r"(?i)(is_)?(done|terminated|terminal|truncated|none|running|ok|)")
_FAILURE = re.compile(
    r"(?i)crash|colli|contact|fail|f[ae]ll|dead|die[ds]?\b|death|out.?(of|side)|off.?(road|track)"
    r"|bound|bankrupt|broke|lava|trap|hole|unhealthy|tipped|flip|bad|lost|lose|violat|overheat"
)
_GOAL = re.compile(r"(?i)success|goal|reach|solved|\bw[io]n\b|arriv|landed|complete|deliver")
_TIME_OUT = re.compile(r"(?i)time.?(out|limit)|max.?steps|truncat")


def numbers_in(info: Mapping[Any, Any]) -> Iterator[tuple[str, float]]:
    """The numbers and flags of one step. Those of a dict inside it are named `outer/inner`."""
    for key, value in info.items():
        if key in BOOKKEEPING:
            continue
        if isinstance(value, NUMBER):
            yield str(key), float(value)
        elif isinstance(value, dict):
            for inner, part in value.items():
                if isinstance(part, NUMBER):
                    yield f"{key}/{inner}", float(part)


def action_mask_in(env: gym.Env[Any, Any], info: Mapping[str, Any]) -> Any:
    """The actions that are allowed now, or None if the environment does not say."""
    if env.has_wrapper_attr("action_masks"):
        return np.hstack(env.get_wrapper_attr("action_masks")())
    return info.get("action_mask")


def success_in(info: Mapping[str, Any]) -> float | None:
    success = info.get("is_success", info.get("success"))
    numbers = np.ravel(success)
    return float(numbers[0]) if numbers.size == 1 and numbers.dtype.kind in "biuf" else None


def ending_of(info: Mapping[str, Any], terminated: bool, sums: Mapping[str, float]) -> str:
    """Why an episode ended, from its last `info` and the sums of its `numbers_in`."""
    if not terminated:
        return TIME_LIMIT
    if success_in(info):
        return SUCCESS
    for key, value in info.items():
        text = getattr(value, "name", value)  # An Enum has one.
        if (
            isinstance(text, str)
            and _REASON_KEY.search(str(key))
            and not _NO_REASON.fullmatch(text)
        ):
            return text[:LONGEST_REASON]
    # A flag that was never up before the last step is what ended it.
    flags = [
        str(key)
        for key, value in info.items()
        if isinstance(value, bool | np.bool_) and value and sums.get(str(key)) == 1
    ]
    return next((flag for flag in flags if not _NO_REASON.fullmatch(flag)), TERMINATED)


def is_time_out(ending: str) -> bool:
    return bool(_TIME_OUT.search(ending))


def is_failure(ending: str) -> bool | None:
    """By its words alone. None if they do not tell."""
    words = ending.replace("_", " ")
    return True if _FAILURE.search(words) else False if _GOAL.search(words) else None
