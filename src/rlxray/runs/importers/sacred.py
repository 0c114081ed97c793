"""Sacred's run folders: its own `metrics.json`, and the `info.json` that PyMARL fills."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rlxray._internal.errors import blaming
from rlxray.runs.importers.crashes import crash_in
from rlxray.runs.importers.cut_json import read_json
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.series import logs_of_series


class SacredImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.name in ("info.json", "metrics.json") and any(
            path.with_name(name).is_file() for name in ("run.json", "config.json", "cout.txt")
        )

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        def document(path: Path) -> Any:
            found, notes = context.file_cache.whole(path, partial(read_json, path.name))
            context.notes += notes
            return found if isinstance(found, dict) else {}

        logs: list[Log] = []
        for file in files:
            with context.skipping_bad_file():
                with blaming(
                    f"{file.path.name} is not as Sacred writes it",
                    "",
                    TypeError,
                    ValueError,
                    KeyError,
                    OverflowError,
                ):
                    found = logs_of_series(dict(_series_in(document(file.path))))
                logs += map(file.claim, found)
                status = file.path.with_name("run.json")
                if (
                    found
                    and status.is_file()
                    and (about := document(status)).get("status") == "FAILED"
                ):
                    trace = "".join(map(str, about.get("fail_trace") or ()))
                    found[-1].crash = crash_in(trace) or "the status FAILED"
        return logs


def _series_in(document: dict[str, Any]) -> Iterator[tuple[str, list[tuple[Any, Any]]]]:
    for tag, entry in document.items():
        if isinstance(entry, dict):
            steps, values = entry.get("steps"), entry.get("values")
        else:
            steps, values = document.get(f"{tag}_T"), entry
        if isinstance(steps, list) and isinstance(values, list):
            # jsonpickle wraps NumPy's numbers.
            plain = (each.get("value") if isinstance(each, dict) else each for each in values)
            pairs = zip(steps, plain, strict=False)
            yield tag, [(step, value) for step, value in pairs if isinstance(value, int | float)]
