"""Runs built from given numbers."""

import numpy as np
import pyarrow as pa

from rlxray.runs.records import EnvInfo
from rlxray.runs.run import Run
from rlxray.runs.schema import SCHEMAS


def made_run(name="run", returns=(), curves=None, every=100, settings=None, env=None, **rows):
    """`returns` is an episode every `every` steps, or a dict of such columns. So is each curve."""
    columns = returns if isinstance(returns, dict) else {"return": returns}
    rows["episodes"] = [
        {"step": every * (k + 1), **dict(zip(columns, values, strict=True))}
        for k, values in enumerate(
            zip(
                *(c if type(c) is list else np.asarray(c).tolist() for c in columns.values()),
                strict=True,
            )
        )
    ]
    rows["scalars"] = [
        {"step": every * (k + 1), "tag": tag, "value": value}
        for tag, values in (curves or {}).items()
        for k, value in enumerate(values)
    ]
    tables = {
        table: pa.Table.from_pylist([{"start": 1, **row} for row in own], SCHEMAS[table])
        for table, own in rows.items()
    }
    if "states" in tables:
        tables["states"] = tables["states"].append_column(
            "trained", pa.nulls(len(rows["states"]), pa.bool_())
        )
    return Run(name, **tables, settings=settings or {}, env=env or EnvInfo())
