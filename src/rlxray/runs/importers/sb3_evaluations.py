"""SB3's `evaluations.npz`, written by its EvalCallback."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from rlxray._internal.archives import open_archive, read_member
from rlxray._internal.errors import InputError
from rlxray._internal.trees import Array
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.run import Curve

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class Evaluations:
    steps: Array
    returns: Array
    """(evaluations, episodes), like the two below."""
    lengths: Array
    successes: Array | None


class EvaluationsImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return is_evaluations(path.name) or (named and path.suffix.lower() == ".npz")

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs = []
        for file in files:
            with context.skipping_bad_file():
                log = read_evaluation_log(context.file_cache, file.path)
                log.overwritten = True
                logs.append(file._replace(prefix="").claim(log))
        return logs


def is_evaluations(name: str) -> bool:
    return name.lower().endswith("evaluations.npz")


def read_evaluations(data: bytes, name: str) -> Evaluations:
    with open_archive(io.BytesIO(data), name) as archive:
        if not {"timesteps.npy", "results.npy", "ep_lengths.npy"} <= set(archive.namelist()):
            raise InputError(
                f"{name} is not the evaluations.npz that SB3 writes: it lacks the array timesteps, "
                "results or ep_lengths. Save its curves as CSV."
            )

        def array(key: str) -> Array:
            packed = io.BytesIO(read_member(archive, f"{key}.npy", MAX_BYTES))
            return np.load(packed, allow_pickle=False).astype(float)

        steps = array("timesteps").ravel()
        # Early versions kept each return in an array of its own.
        returns, lengths = (array(key).reshape(len(steps), -1) for key in ("results", "ep_lengths"))
        flagged = "successes.npy" in archive.namelist()
        successes = array("successes").reshape(len(steps), -1) if flagged else None
        return Evaluations(steps, returns, lengths, successes)


def read_evaluation_log(file_cache: FileCache, file: Path) -> Log:
    tests = file_cache.whole(file, partial(read_evaluations, name=file.name))
    means = {
        "mean_reward": tests.returns,
        "mean_ep_length": tests.lengths,
        "success_rate": tests.successes,
    }
    steps = tests.steps.astype(np.int64)
    return Log(
        {
            f"eval/{tag}": Curve(steps, rows.mean(1))
            for tag, rows in means.items()
            if rows is not None
        }
    )
