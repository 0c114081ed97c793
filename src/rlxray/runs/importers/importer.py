"""`Importer`: what the reader of one kind of log gives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from rlxray._internal.errors import InputError
from rlxray.runs.file_cache import FileCache
from rlxray.runs.importers.log import Log


class LogFile(NamedTuple):
    path: Path
    importer: "Importer"
    prefix: str = ""
    """Before each of its tags, since writers in sibling folders reuse theirs."""
    suffix: str = ""
    """After its tag: the name of one line of `add_scalars`."""
    label: str = ""
    """Its run's name, if it turns out not to belong to the folder's own log."""

    def claim(self, log: Log, writer: Path | None = None) -> Log:
        """Marks `log` as read from this file. `writer` is shared by files that continue it."""
        log.curves = {
            f"{'' if tag.startswith(self.prefix) else self.prefix}{tag}{self.suffix}": curve
            for tag, curve in log.curves.items()
        }
        log.writers, log.label = {str(writer or self.path)}, self.label
        log.saved = self.path.stat().st_mtime
        return log


@dataclass
class ImportContext:
    """What the importers of one folder share."""

    folder: Path
    file_cache: FileCache
    """Read through this, so that a live page parses only what is new."""
    step_column: str | None
    """The user's `--step`."""
    notes: list[str] = field(default_factory=list)
    """What was skipped or assumed, for the user to see."""
    errors: list[InputError] = field(default_factory=list)

    @contextmanager
    def skipping_bad_file(self) -> Iterator[None]:
        """A file that cannot be read costs only itself."""
        try:
            yield
        except MemoryError:
            raise
        except InputError as error:
            self.errors.append(error)


class Importer(Protocol):
    def knows(self, path: Path, named: bool) -> bool:
        """Whether it reads this file. `named` is true if the user gave that very file."""

    def read(self, files: Sequence[LogFile], context: ImportContext) -> list[Log]:
        """One log for each training in `files`, which are all of this kind."""
