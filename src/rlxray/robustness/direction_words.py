"""Where an unstable direction lies and when it matters, in words. Nothing here needs torch."""

from collections.abc import Mapping

import numpy as np

from rlxray._internal.image_layout import image_layout
from rlxray._internal.trees import Array
from rlxray._internal.wording import listed
from rlxray.agents.labels import Labels

MOSTLY, FEW_FRAMES, CONCENTRATED = 0.5, 0.05, 0.25
_ROWS, _COLUMNS = ("upper", "middle", "lower"), ("left", "centre", "right")


def where_it_lies(direction: Mapping[str, Array], labels: Labels) -> str:
    """About the part of the observation that holds most of it."""
    part, numbers = max(direction.items(), key=lambda pair: np.square(pair[1]).sum())
    energy = np.square(numbers) / sum(np.square(each).sum() for each in direction.values())
    if not (layout := image_layout(numbers.shape)):
        names, shares = labels.names_of(part, numbers.shape), energy.ravel()
        named = [
            f"`{names[k]}` ({shares[k]:.0%})"
            for k in np.argsort(-shares)[:3]
            if shares[k] > 0.1 * shares.max()
        ]
        return f"Its most unstable direction lies on {listed(named)}, in the features' own units."
    pixels = energy.reshape(layout.shape).sum((0, 3))
    ninths = np.array(
        [[cell.sum() for cell in np.array_split(band, 3, 1)] for band in np.array_split(pixels, 3)]
    )
    row, column = np.unravel_index(ninths.argmax(), ninths.shape)
    area = (
        np.searchsorted(np.sort(pixels, None)[::-1].cumsum(), MOSTLY * pixels.sum()) + 1
    ) / pixels.size
    return (
        f"Half of its most unstable direction lies on {area:.1%} of the pixels. The {_ROWS[row]} "
        f"{_COLUMNS[column]} ninth of {part or 'the image'} holds most, {ninths.max():.0%}."
    )


def when_it_matters(trace: Array) -> str:
    few = int(FEW_FRAMES * len(trace))
    if not few:
        return ""
    share = np.sort(trace)[-few:].sum() / trace.sum()
    if share < CONCENTRATED:
        return "The policy is about as sensitive in most frames."
    return (
        f"{few} of the {len(trace):,} frames hold {share:.0%} of the sensitivity, with the peak at "
        f"frame {trace.argmax()}."
    )
