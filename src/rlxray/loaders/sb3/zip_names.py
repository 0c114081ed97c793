"""Picking the agent in a folder. This needs no SB3."""

from pathlib import Path

from rlxray._internal.errors import InputError

HUB_LOGS = "train_eval_metrics.zip"


def is_final(zip_file: Path) -> bool:
    return zip_file.name not in (HUB_LOGS, "best_model.zip") and not zip_file.stem.endswith(
        "_steps"
    )


def zips_in(folder: Path) -> list[Path]:
    return [
        p for p in sorted(folder.iterdir()) if p.suffix.lower() == ".zip" and p.name != HUB_LOGS
    ]


def zip_in(folder: Path) -> Path:
    """The final agent of a zoo folder, or the only one in any other."""
    zips = zips_in(folder)
    final = list(filter(is_final, zips))
    if len(final or zips) == 1:
        return (final or zips)[0]
    raise InputError(
        f"{folder} holds several agents. Name one: {', '.join(p.name for p in zips[:8])}."
    )
