"""The loader of SB3 zips. It imports SB3 only to load one."""

from collections.abc import Collection
from pathlib import Path

from rlxray._internal.errors import require_extra
from rlxray.agents.agent import Agent
from rlxray.loaders.loader import LoadOptions
from rlxray.loaders.torch_file import is_torch_file


class Sb3ZipLoader:
    description = "an SB3 zip"
    options: Collection[str] = ("normalizer", "policy_class", "policy_kwargs")

    def knows(self, head: bytes) -> bool:
        return head.startswith(b"PK") and not is_torch_file(head)

    def load(self, path: Path, options: LoadOptions) -> Agent:
        require_extra("sb3", "Opening a Stable-Baselines3 agent", "stable_baselines3")
        from rlxray.loaders.sb3.make_agent import from_zip

        return from_zip(
            path, options.env, options.normalizer, options.policy_class, options.policy_kwargs
        )
