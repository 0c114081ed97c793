"""The importers. A new kind of log is one file, and one line here."""

from pathlib import Path

from rlxray.runs.importers.console import ConsoleImporter
from rlxray.runs.importers.importer import Importer
from rlxray.runs.importers.sacred import SacredImporter
from rlxray.runs.importers.sb3_evaluations import EvaluationsImporter
from rlxray.runs.importers.sb3_monitor import MonitorImporter
from rlxray.runs.importers.scalar_tables import AnyTableImporter, ProgressImporter
from rlxray.runs.importers.tag_folders import MlflowImporter, TorchRlImporter
from rlxray.runs.importers.tensorboard import TensorBoardImporter
from rlxray.runs.importers.trl import TrainerStateImporter
from rlxray.runs.importers.wandb import WandbImporter

EVENT_FILES = TensorBoardImporter()
ANY_TABLE = AnyTableImporter()
"""It takes what no other importer knows, so its files may have nothing to do with a run."""
CONSOLE = ConsoleImporter()
"""Printed numbers are rounded, so a folder's are read only if it has no other log."""
TRAINER_STATE, WANDB = TrainerStateImporter(), WandbImporter()
FOLDER_IMPORTERS: list[Importer] = [MlflowImporter(), TorchRlImporter()]
"""Each of these reads a whole folder as one log."""

# Logs with a clock come first, so that those without one find the newest training.
IMPORTERS: list[Importer] = [
    EVENT_FILES,
    WANDB,
    MonitorImporter(),
    ProgressImporter(),
    SacredImporter(),
    TRAINER_STATE,
    EvaluationsImporter(),
]


def importer_of(path: Path, named: bool = False) -> Importer | None:
    return next(
        (each for each in (*IMPORTERS, ANY_TABLE, CONSOLE) if each.knows(path, named)), None
    )
