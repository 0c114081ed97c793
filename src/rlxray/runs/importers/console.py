"""The `| key | value |` tables that SB3, baselines and Spinning Up print amid other output."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlxray.runs.importers.crashes import crash_in
from rlxray.runs.importers.importer import ImportContext, LogFile
from rlxray.runs.importers.log import Log
from rlxray.runs.importers.records import Record, logs_of

HEAD_BYTES = 1 << 18
_TABLE = re.compile(rb"-----\s*[\r\n][^|\r\n]{0,80}\|[^|\r\n]{1,200}\|[^|\r\n]{1,200}\|\s*[\r\n]")
_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


class ConsoleImporter:
    def knows(self, path: Path, named: bool) -> bool:
        if not (named or path.suffix.lower() in (".txt", ".log", ".out", ".md")):
            return False
        with path.open("rb") as file:
            return bool(_TABLE.search(file.read(HEAD_BYTES)))

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        logs: list[Log] = []
        for file in files:
            with context.skipping_bad_file():
                records, cut, crash = context.file_cache.whole(file.path, _tables_in)
                context.notes += [
                    f"{file.path.name} ends in the middle of a table, which was skipped."
                ] * cut
                found = logs_of(records, file.path.name, context.step_column, context.notes)
                for log in found[-1:]:
                    log.crash = crash
                logs += map(file.claim, found)
        return logs


def _tables_in(data: bytes) -> tuple[list[Record], bool, str | None]:
    """The whole tables, whether the last is cut off, and any error after it."""
    lines = _COLOURS.sub("", data.decode("utf-8-sig", "replace")).splitlines()
    records: list[Record] = []
    table: Record = {}
    section, last_table = "", 0
    for number, line in enumerate(lines):
        if len(cells := line.split("|")) == 4:
            key, value = cells[1].strip(), cells[2].strip()
            if key.endswith("/"):
                section = key
            else:
                # SB3 indents the keys that lie under a heading.
                table[section * cells[1].startswith("  ") + key] = value or None
        elif table and line.rstrip().endswith("-----"):
            records.append(table)
            table, section, last_table = {}, "", number
    return records, bool(table), crash_in("\n".join(lines[last_table:]))
