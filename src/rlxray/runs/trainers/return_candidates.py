"""Which tag of an unknown trainer is the return, judged by the words in its name."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rlxray._internal.trees import Array

_WHOLE_EPISODE = {"return", "returns", "ret", "score", "scores", "fitness"}
_REWARD = {"reward", "rewards", "rew", "rews"}
_SUMMED = {"ep", "eps", "episode", "episodes", "episodic", "total", "cumulative", "cum", "sum"}
_SUMMED |= {"accumulated", "game", "epi"}
_PLAIN = {"mean", "avg", "average", "ave", "averaged", "train", "training", "rollout", "charts"}
_PLAIN |= {"per", "of", "over", "by", "the", "data", "stats", "metrics", "performance", "env"}
_PLAIN |= {"raw", "true", "real", "undiscounted", "extrinsic", "collect", "collection"}
_SMOOTHED = {"running", "moving", "rolling", "smooth", "smoothed", "last", "median", "ma", "ema"}
_NEVER = re.compile(
    r"loss(es)?|std|stdev|stddev|dev|var|variance|sem|min|max|minimum|maximum|best|worst|highest|"
    r"lowest|instant(aneous)?|immediate|pred(icted|iction)?|error|mse|weight|scale|coef+|"
    r"norm(ali[sz]ed)?|intrinsic|discriminator|signal|count|num|len|length|rate|target|threshold|"
    r"(mini)?batch|buffer|replay|penalty|bonus|hparams?|imag(ined)?|advantages?|values?|q|grad|f1"
)
_OF_ONE_STEP = re.compile(r"(time ?)?steps? (mean |avg |average )?rew|per (time ?)?step")


class Candidate(NamedTuple):
    tag: str
    score: float
    clear: bool
    """Its name leaves no doubt, unless another scores the same."""
    own_words: frozenset[str]


def ranked_candidates(tags: Iterable[str], plain: re.Pattern[str] | None = None) -> list[Candidate]:
    """The likeliest first. Words that match `plain` do not count against a tag."""
    found = filter(None, (_candidate(tag, plain) for tag in tags))
    return sorted(found, key=lambda each: (not each.clear, -each.score))


def clear_return(tags: Iterable[str], plain: re.Pattern[str] | None = None) -> str | None:
    """None if none is clear, or if two that differ tie, as two agents' or two terms' do."""
    ranked = ranked_candidates(tags, plain)
    if not (ranked and ranked[0].clear):
        return None
    best, *others = ranked
    tied = any(o.score == best.score and o.own_words != best.own_words for o in others)
    return None if tied and best.own_words else best.tag


def running_sums(values: Mapping[str, Array]) -> set[str]:
    """The sum of all returns so far rises whatever happens, and may be named like a return."""
    likely = [each.tag for each in ranked_candidates(values)[:8]]

    def adds_up(total: Array, parts: Array) -> bool:
        if not (len(total) == len(parts) > 5 and np.isfinite(total).all() and parts.any()):
            return False
        return np.allclose(np.diff(total), parts[1:], 1e-3, 1e-6 * np.abs(total).max())

    return {a for a in likely for b in likely if a != b and adds_up(values[a], values[b])}


def _candidate(tag: str, plain: re.Pattern[str] | None) -> Candidate | None:
    folder, _, last = tag.rpartition(" - ")[2].rpartition("/")
    every, name = _words(f"{folder} {last}"), _words(last)
    words = set(every)
    if words & {"r"} and words & _SUMMED:
        words = words - {"r"} | {"reward"}
    # The recorder's steps/ folder holds what is of single steps.
    if not words & (_WHOLE_EPISODE | _REWARD) or _OF_ONE_STEP.search(" ".join(every)):
        return None
    if any(map(_NEVER.fullmatch, words)):
        return None
    whole = bool(words & (_WHOLE_EPISODE | _SUMMED))
    windows = {word for word in words if word.isdigit() and int(word) >= 10}
    own = words - _WHOLE_EPISODE - _REWARD - _SUMMED - _PLAIN - _SMOOTHED - windows
    own = {word for word in own if not (plain and plain.fullmatch(word))}
    score = 2 * whole + bool(words & _WHOLE_EPISODE - {"score", "scores"}) / 2
    score -= (
        bool(words & _SMOOTHED) / 4
        + bool(words & {"cumulative", "cum", "accumulated"}) / 8
        + 1.5 * len(own & set(name))
        + len(own - set(name)) / 2
    )
    # After "reward", a word of its own names a term, as in reward_ctrl and rewards/forward.
    return Candidate(tag, score, len(own & set(name)) <= whole, frozenset(own))


def _words(text: str) -> list[str]:
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    apart = re.sub(r"\bep(rew|ret)(?=mean|\b)", r"ep \1 ", apart)
    return re.findall(r"[a-z]+|\d+", apart)
