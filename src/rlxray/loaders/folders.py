"""Picking the agent in a training's folder."""

import re
from pathlib import Path

from rlxray._internal.errors import InputError
from rlxray.loaders.checkpoints.settings import CHECKPOINT_FOLDERS
from rlxray.loaders.sb3.zip_names import zip_in, zips_in

_NUMBERED = re.compile(r"(?:model|agent)_(\d+)\.pt|last_.*_ep_(\d+).*\.pth")


def agent_in(folder: Path) -> tuple[Path, tuple[str, ...]]:
    """The file, and a note if it was one choice among several."""
    if (ours := folder / "agent.safetensors").is_file():
        return ours, ()
    if zips_in(folder):
        return zip_in(folder), ()
    places = [folder, *(folder / name for name in CHECKPOINT_FOLDERS)]
    files = [
        path
        for place in filter(Path.is_dir, places)
        for path in sorted(place.iterdir())
        if path.suffix.lower() in (".pt", ".pth", ".onnx")
    ]
    numbers = {path: int(m[1] or m[2]) for path in files if (m := _NUMBERED.fullmatch(path.name))}
    unnumbered = [path for path in files if path not in numbers]
    # skrl and rl_games keep their best weights beside the numbered ones.
    best = [p for p in unnumbered if p.name == "best_agent.pt" or p.parent.name == "nn"]
    last = sorted(numbers, key=numbers.__getitem__)[-1:]
    exported = [path for path in files if path.suffix.lower() == ".onnx"]
    chosen = best or last or exported or files
    if not chosen:
        raise InputError(
            f"{folder} holds no agent (.zip, .pt, .pth or .onnx). If it holds logs, use "
            "`rlxray report`."
        )
    if len(chosen) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in chosen[:8])
        raise InputError(f"{folder} holds several agents. Name one: {names}.")
    note = f"Of the {len(files)} policy files in the folder, this is {chosen[0].name}."
    return chosen[0], (note,) * (len(files) > 1)
