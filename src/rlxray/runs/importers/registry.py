"""The importers. A new kind of log is one file, and one line here."""

from pathlib import Path

from rlxray.runs.importers.importer import Importer
from rlxray.runs.importers.sb3_evaluations import EvaluationsImporter
from rlxray.runs.importers.sb3_monitor import MonitorImporter
from rlxray.runs.importers.scalar_tables import AnyTableImporter, ProgressImporter
from rlxray.runs.importers.tensorboard import TensorBoardImporter

EVENT_FILES = TensorBoardImporter()
ANY_TABLE = AnyTableImporter()
"""It takes what no other importer knows, so its files may have nothing to do with a run."""

# Logs with a clock come first, so that those without one find the newest training.
IMPORTERS: list[Importer] = [
    EVENT_FILES,
    MonitorImporter(),
    ProgressImporter(),
    EvaluationsImporter(),
]


def importer_of(path: Path, named: bool = False) -> Importer | None:
    return next((each for each in (*IMPORTERS, ANY_TABLE) if each.knows(path, named)), None)
