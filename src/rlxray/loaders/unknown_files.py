"""Saying what a file is, when it is not the kind of agent that rlxray opens."""

from collections.abc import Sequence
from pathlib import Path

from rlxray._internal.errors import InputError
from rlxray.loaders.torch_file import WRAP_IT

_WEIGHTS = (".pt", ".pth", ".pkl", ".ckpt", ".cleanrl_model")
_BY_FIRST_BYTES = {
    b"\x80": f"a pickle, and rlxray cannot tell which network it holds. {WRAP_IT}",
    b"\x89HDF": "an HDF5 file, as Keras writes. rlxray opens PyTorch networks only.",
    b"\x1f\x8b": "packed with gzip. Unpack it first.",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    b"<!doctype": "a web page, not an agent. Download the file itself.",
    b"<html": "a web page, not an agent. Download the file itself.",
}


def unknown_file(path: Path, head: bytes, known_kinds: Sequence[str]) -> InputError:
    """For a file that no loader knows. A whole file of another kind is not called damaged."""
    if path.suffix.lower() in _WEIGHTS or head.startswith(b"PK"):
        return InputError(f"rlxray cannot tell which network {path} holds. {WRAP_IT}")
    for first, kind in _BY_FIRST_BYTES.items():
        if head.lower().startswith(first.lower()):
            return InputError(f"{path} is {kind}")
    if path.suffix.lower() in (".zip", ".safetensors", ".onnx"):
        return InputError(f"{path} is cut off or damaged. Copy or download it again.")
    return InputError(
        f"{path} is not an agent that rlxray opens: {', '.join(known_kinds)}, or a recorded run. "
        "If it is a log, use `rlxray report`."
    )
