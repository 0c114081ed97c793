"""A run's reward terms and endings, from its episodes' `info` or from its trainer's tags."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from rlxray._internal.trees import Array
from rlxray.envs.reward_terms import RewardTerms, find_terms, likeliest
from rlxray.runs.trainers.trainer import NEVER, compiled

Points = tuple[Array, Array]
"""Steps and values."""
MOST_ENDINGS = 8
OTHER_ENDINGS = "(others)"
_ENDING_TAG = r"(?:Info / |Episode/)?Episode[_ ]Termination/(.+)"


def named_tags(pattern: str, curves: Mapping[str, Points]) -> dict[str, Points]:
    """The curves whose tags match, each under the pattern's one group."""
    found = map(compiled(pattern).fullmatch, curves) if pattern != NEVER else ()
    return {match[1]: curves[match[0]] for match in found if match}


def recorded_terms(episodes: pa.Table, named: Sequence[str]) -> tuple[Array, RewardTerms]:
    """The step of each episode that has sums, and the terms among those sums."""
    rows = episodes.filter(episodes["info_sums"].is_valid()).sort_by("step")
    if not len(rows):
        return np.empty(0, int), RewardTerms()
    pairs = pa.struct({"key": pa.string(), "value": pa.float64()})
    sums = rows["info_sums"].combine_chunks().cast(pa.list_(pairs))
    keys, values = sums.flatten().flatten()
    keys, owners = keys.dictionary_encode(), sums.value_parent_indices().to_numpy()
    codes, names = keys.indices.to_numpy(), keys.dictionary.to_pylist()
    values, counts = values.to_numpy(zero_copy_only=False), np.bincount(codes)
    kept = likeliest(dict(zip(names, counts, strict=True)), named)
    entries = {
        names[k]: np.bincount(owners[codes == k], values[codes == k], len(rows))
        for k in map(names.index, kept)
    }
    steps, reward, score, lengths, endings = (
        rows[name].to_numpy() for name in ("step", "reward", "return", "length", "ending")
    )
    return steps, find_terms(entries, [reward, score], lengths, endings, named)


def ending_shares(episodes: pa.Table, curves: Mapping[str, Points]) -> dict[str, Points]:
    """For each reason: the share that was logged, or else 1 or 0 for each recorded episode."""
    rows = episodes.select(["step", "ending"]).drop_null().sort_by("step")
    logged = named_tags(_ENDING_TAG, curves)
    if len(rows) and not logged:
        steps, reasons = (
            rows["step"].to_numpy(),
            rows["ending"].combine_chunks().dictionary_encode(),
        )
        codes = reasons.indices.to_numpy()
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:MOST_ENDINGS]
        found = {reasons.dictionary[k].as_py(): (steps, 1.0 * (codes == k)) for k in commonest}
        rare = ~np.isin(codes, commonest)
        return found | ({OTHER_ENDINGS: (steps, 1.0 * rare)} if rare.any() else {})
    if not logged:
        return {}
    # Older versions of Isaac Lab log counts, and newer ones shares.
    steps = max((each[0] for each in logged.values()), key=len)
    counts = {name: np.interp(steps, *each) for name, each in logged.items()}
    total = np.sum(list(counts.values()), axis=0)
    ended = total > 0
    return {name: (steps[ended], count[ended] / total[ended]) for name, count in counts.items()}
