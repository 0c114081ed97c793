"""Small, fixed regions outside the play that hold much of an agent's saliency."""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation, label

from rlxray._internal.errors import NotApplicable
from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import Array
from rlxray.attribution.grids import Grid
from rlxray.attribution.maps import SaliencyMaps
from rlxray.attribution.trust.objects import object_masks, what_matters
from rlxray.envs.objects import Box
from rlxray.rollouts.rollout import Rollout

MOST_FRAMES = 500
LEAST_SHARE, MOST_AREA = 0.2, 0.1
HOT = 3.0
"""Times the mean over the image."""
BUSY = 0.04
"""A pixel takes part if it differs from its median in this share of the frames."""
IN_PLAY = 0.3
"""A region is part of the play if an object is in it for this share of the frames."""


def suspect_regions(played: Rollout, maps: SaliencyMaps) -> Iterator[tuple[Box, float]]:
    """Each with the share of the actor's saliency around it, the largest first."""
    part, (frames, layout) = next(iter(image_parts(maps.observations).items()))
    steps = np.random.default_rng(0).permutation(len(frames))[:MOST_FRAMES]
    scores = maps.by_method["actor"].of_part(part)[steps]
    shares = (scores / scores.sum((1, 2), keepdims=True).clip(1e-30)).mean(0)
    cells = Grid.strided(scores, layout.size, maps.stride)
    pictures = layout.newest(frames[steps]).astype(np.float32)
    differs = np.abs(pictures - np.median(pictures, 0)).max(3) > np.ptp(pictures) / 20
    # A flash of the whole screen says nothing about any one place.
    busy = (differs & (differs.mean((1, 2), keepdims=True) < 0.5)).mean(0) >= BUSY
    try:
        in_play = what_matters(object_masks(played, steps))
    except NotApplicable:
        in_play = None

    spots, count = label(shares > HOT / shares.size, np.ones((3, 3)))
    found = [(float(shares[spots == spot].sum()), spot) for spot in range(1, count + 1)]
    for share, spot in sorted(found, reverse=True):
        core = (spots == spot) & (shares >= shares[spots == spot].max() / 2)
        hot, near = (
            each[cells.rows.nearest][:, cells.columns.nearest]
            for each in (core, binary_dilation(spots == spot, np.ones((3, 3))))
        )
        # What only passes near the spot, such as a paddle, is no part of it.
        under = binary_propagation(hot & busy, mask=near & busy)
        rows, columns = np.nonzero(under)
        if share < LEAST_SHARE or not len(rows):
            continue
        box = int(rows.min()), int(rows.max()) + 1, int(columns.min()), int(columns.max()) + 1
        inside = np.s_[:, box[0] : box[1], box[2] : box[3]]
        if differs[inside][0].size > MOST_AREA * busy.size:
            continue
        if in_play is None:
            outside = _few_looks(differs[:, under], maps.decisions.policy.shape[1])
        else:
            outside = bool(in_play[inside].any((1, 2)).mean() < IN_PLAY)
        if outside:
            yield box, share


def _few_looks(differs: Array, actions: int) -> bool:
    """A display switches between a few looks. Something that moves, such as a paddle, has many."""
    _, counts = np.unique(np.packbits(differs, axis=1), axis=0, return_counts=True)
    return bool(np.sort(counts)[-(actions + 1) :].sum() >= 0.7 * len(differs))
