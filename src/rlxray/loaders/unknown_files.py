"""Saying what a file is, when it is not the kind of agent that rlxray opens."""

from collections.abc import Sequence
from pathlib import Path

from rlxray._internal.errors import InputError

_WRAP_IT = "Load it in a function that returns rlxray.wrap(...), and pass that as file.py:function."
_WEIGHTS = (".pt", ".pth", ".pkl", ".ckpt", ".cleanrl_model")
_BY_FIRST_BYTES = {
    b"\x80": f"a pickle, and rlxray cannot tell which network it holds. {_WRAP_IT}",
    b"\x89HDF": "an HDF5 file, as Keras writes. rlxray opens PyTorch networks only.",
    b"\x1f\x8b": "packed with gzip. Unpack it first.",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    b"<!doctype": "a web page, not an agent. Download the file itself.",
    b"<html": "a web page, not an agent. Download the file itself.",
}


def unknown_file(path: Path, head: bytes, known_kinds: Sequence[str]) -> InputError:
    """For a file that no loader knows. A whole file of another kind is not called damaged."""
    if path.suffix.lower() in _WEIGHTS or head.startswith(b"PK"):
        return InputError(f"rlxray cannot tell which network {path} holds. {_WRAP_IT}")
    for first, kind in _BY_FIRST_BYTES.items():
        if head.lower().startswith(first.lower()):
            return InputError(f"{path} is {kind}")
    # ONNX begins with its version as a protobuf field, and has no mark of its own.
    if head[:1] == b"\x08" and head[2:3] in (b"\x12", b"\x1a", b"\x3a", b"\x42"):
        return InputError(
            f"{path} is an ONNX model, which rlxray does not open. Give the agent that it was "
            "exported from."
        )
    if path.suffix.lower() in (".zip", ".safetensors"):
        return InputError(f"{path} is cut off or damaged. Copy or download it again.")
    return InputError(
        f"{path} is not an agent that rlxray opens: {', '.join(known_kinds)}, or a recorded run. "
        "If it is a log, use `rlxray report`."
    )
