"""Which numbers of `info` are terms of the reward, and with what weights."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rlxray._internal.trees import Array
from rlxray.envs.step_info import TIME_LIMIT

REST, EACH_STEP = "(the rest)", "(each step)"
MOST_ENTRIES = 64
FITTED_ROWS, SPARE_ROWS = 4000, 5
TOLERANCE = 1e-4
"""Of the largest total. Rewards often pass through float32."""

_TERM_NAME = re.compile(r"(?i)rew(ard)?s?(?![a-z])|penalt|bonus|cost|shaping|^r_")
_COST_NAME = re.compile(r"(?i)penalt|cost")
_WHOLE_NAME = re.compile(r"(?i)total|cumul|episod|mean|sum(?![a-z])|(^|/)rewards?$")


@dataclass(frozen=True)
class RewardTerms:
    values: dict[str, Array] = field(default_factory=dict)
    """What each term adds to the reward, in each row. What they leave over is under `REST`."""
    missing: Sequence[str] = ()
    """The terms that the user named, and that `info` never held."""

    @property
    def notes(self) -> list[str]:
        said = [
            f"The reward term {key!r} was never in `info`, or always 0." for key in self.missing
        ]
        if REST in self.values:
            said.append(
                f"The terms in `info` do not add up to the reward, so {REST} is the difference. "
                "Put every term there, with its weight and sign."
            )
        return said


def _is_term_name(key: str) -> bool:
    return bool(_TERM_NAME.search(key)) and not _WHOLE_NAME.search(key)


def terms_of_steps(
    rows: Sequence[Mapping[str, float]], rewards: Array, endings: Array, named: Sequence[str] = ()
) -> RewardTerms:
    """`find_terms` for single steps, each with the numbers of its `info`."""
    counts = Counter(key for row in rows for key in row)
    entries = {
        key: np.array([row.get(key, 0.0) for row in rows]) for key in likeliest(counts, named)
    }
    return find_terms(entries, [rewards], np.ones(len(rewards)), endings, named)


def likeliest(counts: Mapping[str, float], named: Sequence[str]) -> list[str]:
    """As many keys as are kept, in their own order. Those that sound like terms are kept first."""
    ranks = sorted(
        counts, key=lambda k: (not _is_among(k, named), not _is_term_name(k), -counts[k])
    )
    kept = set(ranks[:MOST_ENTRIES])
    return [key for key in counts if key in kept]


def find_terms(
    entries: Mapping[str, Array],
    totals: Sequence[Array],
    lengths: Array,
    endings: Array,
    named: Sequence[str] = (),
) -> RewardTerms:
    """Split the reward into terms. A row is one step, or the sum over one episode.

    Args:
        entries: The numbers of `info`, each of shape (rows,).
        totals: The reward of each row as the learner got it, and then any other version of it.
        lengths: The number of steps in each row.
        endings: Why the episode ended in each row, or "".
        named: The keys that the user says are terms. Otherwise names and a linear fit tell.
    """
    totals = [total for total in totals if np.isfinite(total).any()]
    entries = {key: values for key, values in entries.items() if values.any()}
    missing = [name for name in named if not any(_is_among(key, [name]) for key in entries)]
    return RewardTerms(_short_names(_terms(entries, totals, lengths, endings, named)), missing)


def _terms(
    entries: Mapping[str, Array],
    totals: Sequence[Array],
    lengths: Array,
    endings: Array,
    named: Sequence[str],
) -> dict[str, Array]:
    likely = {
        key: _signed(key, values)
        for key, values in entries.items()
        if (_is_among(key, named) if named else _is_term_name(key))
    }
    others = {} if named else {key: v for key, v in entries.items() if key not in likely}
    if not (totals and (likely or others)):
        return {}
    # Users seldom log a constant for each step, or what an ending pays.
    causes = [cause for cause, _ in Counter(endings.tolist()).most_common(8)]
    unlogged = {f"(ending: {c})": 1.0 * (endings == c) for c in causes if c not in ("", TIME_LIMIT)}

    for total in totals:
        if _adds_up(likely, total) and (named or len(likely) > 1):
            return likely
        for more in ({}, others):
            fitted = _fit({**likely, EACH_STEP: lengths, **more, **unlogged}, total)
            if len(fitted) > 1 and fitted.keys() & entries.keys():
                shaping = {key: v for key, v in likely.items() if key not in fitted}
                if total is not totals[0]:
                    fitted |= _felt_by_learner(shaping, total, totals[0])
                return _named_constant(fitted, entries)
    rests = [total - sum(likely.values()) for total in totals]
    rest = min(rests, key=lambda each: np.nanmean(np.abs(each)))
    if not likely or not (named or np.any(np.abs(rest) > TOLERANCE)):
        return {}
    return likely | {REST: rest}


def _named_constant(terms: Mapping[str, Array], entries: Mapping[str, Array]) -> dict[str, Array]:
    """What each step pays takes the name of an entry that holds just that."""
    same = [
        key
        for key, values in entries.items()
        if EACH_STEP in terms
        and key not in terms
        and np.allclose(values, terms[EACH_STEP], TOLERANCE)
    ]
    return {same[0] if same and key == EACH_STEP else key: each for key, each in terms.items()}


def _is_among(key: str, named: Sequence[str]) -> bool:
    """The name of a dict in `info` stands for all that it holds."""
    return bool({key, *key.split("/", 1)} & set(named))


def _signed(key: str, values: Array) -> Array:
    """A cost that is logged as a positive number is subtracted."""
    return -values if _COST_NAME.search(key) and not (values < 0).any() else values


def _short_names(terms: Mapping[str, Array]) -> dict[str, Array]:
    short = {key.rpartition("/")[2]: values for key, values in terms.items()}
    return short if len(short) == len(terms) else dict(terms)


def _adds_up(terms: Mapping[str, Array], total: Array) -> bool:
    known = np.isfinite(total)
    gaps = np.abs(total - sum(terms.values()))[known]
    return bool(terms) and bool((gaps <= TOLERANCE * np.abs(total[known]).max()).all())


def _fit(columns: Mapping[str, Array], total: Array) -> dict[str, Array]:
    """The weighted columns that add up to `total`, or none. Of two alike, the first is taken."""
    known = np.flatnonzero(np.isfinite(total))
    rows = known[np.linspace(0, len(known) - 1, min(len(known), FITTED_ROWS)).astype(int)]
    # What is rare would be missed by a sample.
    rows = np.union1d(rows, [known[np.abs(v[known]).argmax()] for v in columns.values()])
    kept: dict[str, Array] = {}
    for key, values in columns.items():
        column = values[rows]
        if not np.isfinite(column).all() or _adds_up({key: column}, total[rows]):
            continue
        if np.linalg.norm(_residual([*kept.values()], column)) > TOLERANCE * np.linalg.norm(column):
            kept[key] = column / np.linalg.norm(column)
    if not kept or len(rows) < len(kept) + SPARE_ROWS:
        return {}
    weights = np.linalg.lstsq(np.column_stack([*kept.values()]), total[rows])[0]
    terms = {
        key: columns[key] * weight / np.linalg.norm(columns[key][rows])
        for key, weight in zip(kept, weights, strict=True)
        if np.abs(weight * kept[key]).max() > TOLERANCE / 10 * np.abs(total[rows]).max()
    }
    return terms if _adds_up(terms, total) else {}


def _residual(columns: Sequence[Array], target: Array) -> Array:
    if not columns:
        return target
    matrix = np.column_stack(columns)
    return target - matrix @ np.linalg.lstsq(matrix, target)[0]


def _felt_by_learner(terms: Mapping[str, Array], score: Array, reward: Array) -> dict[str, Array]:
    """Shaping above the monitor is not in the score, and a normaliser spoils an exact fit."""
    rows = np.isfinite(score + reward + sum(terms.values()))
    without = np.linalg.norm(_residual([score[rows]], reward[rows]))
    return {
        key: values
        for key, values in terms.items()
        if np.linalg.norm(_residual([(score + values)[rows]], reward[rows])) < without / 2
    }
