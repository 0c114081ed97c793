"""Shapley values for every frame of an `explain`, within a budget."""

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import image_parts
from rlxray._internal.progress import Progress
from rlxray._internal.trees import spread_evenly
from rlxray.agents.features import Features
from rlxray.agents.validation import Inputs
from rlxray.attribution.shapley import shapley_values
from rlxray.attribution.shapley_result import ShapleyValues
from rlxray.rollouts.rollout import Rollout

NETWORK_ROWS = 150_000
FEWEST_REFERENCE_ROWS, MOST_REFERENCE_ROWS = 8, 32


def reasons_for(inputs: Inputs, seed: int, progress: Progress) -> ShapleyValues | None:
    """Of the action that was taken. None if the agent sees an image, since each mix repeats it."""
    if image_parts(inputs.observations) or len(inputs) < 2:
        return None
    features = Features.of(inputs.observations, inputs.labels)
    groups = features.natural_groups()
    rows = NETWORK_ROWS // (2 * len(inputs) * (len(features.grouped(groups)) + 1))
    if rows < 1:
        raise NotApplicable(
            "Shapley values are left out, since there are so many features and frames. Call "
            "rlxray.shapley_values with groups=, or show fewer frames."
        )
    rows, played = min(max(rows, FEWEST_REFERENCE_ROWS), MOST_REFERENCE_ROWS), inputs.played
    taken = (
        played.action_indices[:, 0]
        if isinstance(played, Rollout) and played.action_indices.size
        else None
    )
    return shapley_values(
        inputs.agent,
        inputs,
        reference=spread_evenly(inputs.observations, rows),
        action=taken,
        groups=groups,
        permutations=2 * rows,
        seed=seed,
        progress=progress,
    )
