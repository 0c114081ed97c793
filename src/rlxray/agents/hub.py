"""`hf://owner/repo[@revision][/file]`: fetch an agent from the Hugging Face Hub."""

import re
from pathlib import Path

from rlxray.errors import InputError, blaming, require_extra

_ADDRESS = re.compile(r"hf://([\w.-]+/[\w.-]+)(?:@([\w.-]+))?(?:/(.*))?")
_AGENT_FILES = ["*.zip", "*.safetensors", "*norm*.pkl", "*.yml", "results.json", "README.md"]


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
        folder = snapshot_download(repository, revision=revision, allow_patterns=_AGENT_FILES)
    return Path(folder, file or "")
