"""The `trainer_state.json` of Hugging Face's trainers, which TRL's are."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from rlxray._internal.errors import InputError, blaming
from rlxray.runs.importers.cut_json import read_json
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.records import logs_of, record_of


class TrainerStateImporter:
    def knows(self, path: Path, named: bool) -> bool:
        return path.name == "trainer_state.json"

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            name = file.path.name
            with context.skipping_bad_file():
                state, notes = context.file_cache.whole(file.path, partial(read_json, name))
                history = state.get("log_history") if isinstance(state, dict) else None
                if not isinstance(history, list):
                    raise InputError(f"{name} has no log_history.")
                context.notes += notes
                with blaming(f"{name} holds a number that is too large", "", OverflowError):
                    records = [record_of(each) for each in history if isinstance(each, dict)]
                for log in logs_of(records, name, context.step_column or "step", context.notes):
                    log.unit = log.unit if context.step_column else "updates"
                    logs.append(file.claim(log))
        return logs
