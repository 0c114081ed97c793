"""The loader of ONNX models. It imports onnx only to load one."""

from collections.abc import Collection
from pathlib import Path

from rlxray._internal.errors import require_extra
from rlxray.agents.agent import Agent
from rlxray.loaders.loader import LoadOptions


class OnnxLoader:
    description = "an ONNX model"
    options: Collection[str] = ("outputs",)

    def knows(self, head: bytes) -> bool:
        # It has no mark of its own, but begins with its version as a protobuf field.
        return head[:1] == b"\x08" and head[2:3] in (
            b"\x12",
            b"\x1a",
            b"\x22",
            b"\x28",
            b"\x32",
            b"\x3a",
            b"\x42",
        )

    def load(self, path: Path, options: LoadOptions) -> Agent:
        require_extra("onnx", "Opening an ONNX model", "onnx")
        from rlxray.loaders.onnx.onnx_policy import open_onnx

        return open_onnx(path, options)
