"""`hf://owner/repo[@revision][/file]`: fetch an agent from the Hugging Face Hub."""

import re
from pathlib import Path
from urllib.parse import unquote

from rlxray._internal.errors import InputError, blaming, require_extra

_ADDRESS = re.compile(
    r"hf://([\w.-]+/[\w.-]+)(?:@(refs/(?:pr|convert|heads|tags)/[\w.-]+|[\w.%-]+))?(?:/(.*))?"
)
_AGENT_FILES = [
    *("*.zip", "*.safetensors", "*.[pP][kK][lL]", "*.yml", "*README.md"),
    *("*results.json", "*monitor.csv", "*evaluations.npz"),
]
_REPLAY_BUFFERS = ["*[bB]uffer*.pkl"]
"""They can take gigabytes. Any other pickle may be the normaliser, whatever its name."""


def download(address: str) -> Path:
    """The repository's folder in the Hub's cache, or the named file in it. Never fetches code."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or ".." in Path(parts[3] or "").parts or (parts[3] or "").startswith("/"):
        raise InputError(
            f"{address} is not of the form hf://owner/repo or hf://owner/repo/file.zip."
        )
    require_extra("hub", "Opening hf:// addresses", "huggingface_hub")
    from huggingface_hub import snapshot_download

    repository, revision, file = parts.groups()
    remedy = "Check its name and the connection; for a private one, run `hf auth login`."
    with blaming(f"Could not fetch {repository} from the Hub", remedy):
        folder = snapshot_download(
            repository,
            revision=revision and unquote(revision),
            allow_patterns=_AGENT_FILES,
            ignore_patterns=_REPLAY_BUFFERS,
        )
    return Path(folder, file or "")
