"""rlxray for Stable-Baselines3. It needs the extra `sb3`."""

from rlxray._internal.errors import require_extra

require_extra("sb3", "rlxray.sb3", "stable_baselines3")

from rlxray.loaders.sb3.make_agent import from_model  # noqa: E402
from rlxray.sb3.callback import Callback  # noqa: E402
from rlxray.sb3.extractor import InterpretableExtractor  # noqa: E402

__all__ = ["Callback", "InterpretableExtractor", "from_model"]
