"""The run folder's tables and file names. docs/run-folder.md is the specification."""

import re

import pyarrow as pa

VERSION = 2
QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)

_NUMBERS = pa.list_(pa.float32())
_COLUMNS = {
    "episodes": {
        "return": pa.float64(),
        "length": pa.int64(),
        "reward": pa.float64(),
        "terminated": pa.bool_(),
        "truncated": pa.bool_(),
        "success": pa.float64(),
        "time": pa.float64(),
        "last_reward": pa.float64(),
        "ending": pa.string(),
        "info_sums": pa.map_(pa.string(), pa.float64()),
    },
    "scalars": {"tag": pa.string(), "value": pa.float64()},
    "states": {
        "id": pa.int64(),
        "features": _NUMBERS,
        "picture": pa.binary(),
        "action": _NUMBERS,
        "value": pa.float32(),
        "exploring": pa.bool_(),
    },
    "trained": {"id": pa.int64()},
    "probes": {
        "kind": pa.string(),
        "sizes": pa.list_(pa.int32()),
        "actor": _NUMBERS,
        "log_std": _NUMBERS,
        "value": _NUMBERS,
    },
    "layers": {
        "layer": pa.string(),
        "kind": pa.string(),
        "size": pa.int64(),
        "rms": pa.float64(),
        "quantiles": _NUMBERS,
        "inactive": pa.float32(),
        "rank": pa.float32(),
    },
    "events": {"kind": pa.string(), "text": pa.string()},
}
SCHEMAS = {
    name: pa.schema({"start": pa.int32(), "step": pa.int64(), **columns})
    for name, columns in _COLUMNS.items()
}
EPISODE_NUMBERS = [
    name for name in SCHEMAS["episodes"].names if name not in ("ending", "info_sums")
]

START_FILE = re.compile(r"(\d+)\.json")
CHECKPOINT_FILE = re.compile(r"(\d+)-(\d+)\.safetensors")
# The underscore hides an open stream from pandas, which then reads the folder as Parquet.
STREAM_FILE = re.compile(r"_(\d+)-(\d+)\.arrows")
SEALED_FILE = re.compile(r"(\d+)-(\d+)-([0-9a-f]{8})\.parquet")
