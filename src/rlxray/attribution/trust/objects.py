"""How much of a map lies on the things in the game. Nothing here needs torch."""

from collections.abc import Mapping, Sequence

import numpy as np

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import Array, parts_of
from rlxray.attribution.grids import Grid
from rlxray.attribution.trust.verdicts import OnObjects
from rlxray.envs.objects import IRRELEVANT, as_mask
from rlxray.rollouts.rollout import Rollout
from rlxray.rollouts.screen_alignment import screen_size, shown_area


def object_masks(played: Rollout, steps: Sequence[int] | Array) -> dict[str, Array]:
    """For each object: (steps, height, width) on the observation's first image."""
    if not (images := image_parts(parts_of(played.observations))):
        raise NotApplicable("The agent sees no image, so it has no objects to look at.")
    if not played.objects:
        raise NotApplicable(
            "The objects of this game are unknown. Pass --objects file.py:function, for a "
            "function from the environment to a dict of boxes."
        )
    part, (_, layout) = next(iter(images.items()))
    screen = screen_size(played) if played.screens else layout.size
    area = shown_area(played, part) if played.screens else (0, screen[0], 0, screen[1])
    if area is None:
        raise NotApplicable(
            "The observation does not look like the screen, so objects cannot be placed on it. "
            "Say which part it shows with wrap(..., crop=...)."
        )
    found = [played.objects[step] for step in steps]
    masks = {
        name: np.stack([as_mask(each.get(name), screen, area, layout.size) for each in found])
        for name in dict.fromkeys(name for each in found for name in each)
    }
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    if not masks.keys() - {IRRELEVANT}:
        raise NotApplicable("No object lay within the agent's view in these frames.")
    return masks


def what_matters(masks: Mapping[str, Array]) -> Array:
    return np.max([mask for name, mask in masks.items() if name != IRRELEVANT], axis=0)


def on_objects(grid: Grid, masks: Mapping[str, Array]) -> OnObjects:
    """Each frame's map is scaled to sum to 1. Frames with an empty map are left out."""
    totals = grid.values.sum((1, 2))
    lit = np.flatnonzero(totals > 0)
    pixels = grid.pixels()[lit] / totals[lit, None, None]

    def share_and_ratio(mask: Array) -> tuple[float, float]:
        if not mask[lit].any():
            return float("nan"), float("nan")
        share = float((pixels * mask[lit]).sum((1, 2)).mean())
        return share, share / float(mask[lit].mean())

    together, distances = what_matters(masks), []
    for frame in lit:
        row, column = np.unravel_index(grid.values[frame].argmax(), grid.values.shape[1:])
        peak = grid.rows.centres[row], grid.columns.centres[column]
        if len(places := np.argwhere(together[frame] > 0)):
            distances.append(np.hypot(*(np.abs(places + 0.5 - peak) - 0.5).clip(0).T).min())
    each = {name: share_and_ratio(mask) for name, mask in masks.items()}
    return OnObjects(
        share_and_ratio(together)[1],
        float(np.median(distances)) if distances else float("nan"),
        {name: share for name, (share, _) in each.items()},
        {name: ratio for name, (_, ratio) in each.items()},
    )
