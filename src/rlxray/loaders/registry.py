"""The loaders. A new kind of agent file is one file, and one line here."""

from rlxray.loaders.agent_file_loader import AgentFileLoader
from rlxray.loaders.checkpoints.checkpoint_loader import CheckpointLoader
from rlxray.loaders.loader import Loader
from rlxray.loaders.onnx.onnx_loader import OnnxLoader
from rlxray.loaders.sb3.zip_loader import Sb3ZipLoader

LOADERS: list[Loader] = [
    AgentFileLoader(),
    Sb3ZipLoader(),
    CheckpointLoader(),
    OnnxLoader(),
]
