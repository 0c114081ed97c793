"""VecNormalize's statistics, from a live one or from its pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from rlxray._internal.errors import InputError, blaming
from rlxray.agents.normaliser import NormaliserStatistics
from rlxray.loaders.pickles import as_data, read_pickle

MAX_BYTES = 256 << 20


def statistics_of(state: dict[str, Any]) -> dict[str, NormaliserStatistics]:
    """From a VecNormalize's attributes, live or pickled. A lone array is under ""."""
    if not state["norm_obs"]:
        return {}
    running = as_data(state["obs_rms"])
    parts = running if isinstance(running, dict) else {"": running}
    keys = state.get("norm_obs_keys") or list(parts)
    keys = keys if isinstance(keys, list | tuple) else list(parts)
    epsilon, clip = (float(as_data(state[name])) for name in ("epsilon", "clip_obs"))
    found = {}
    for key in keys:
        moments = getattr(parts[key], "state", None) or vars(parts[key])
        mean, variance = (np.array(as_data(moments[name]), float) for name in ("mean", "var"))
        found[key] = NormaliserStatistics(mean, np.sqrt(variance + epsilon), clip)
    return found


def read_statistics(path: Path) -> dict[str, NormaliserStatistics]:
    with blaming(f"{path} is damaged, or is not a saved VecNormalize", "Copy it again."):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a normaliser.")
        return statistics_of(read_pickle(path.read_bytes()).state)
