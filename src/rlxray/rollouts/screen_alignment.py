"""Which part of the rendered screen an agent's image shows. Nothing here needs torch."""

import cv2
import numpy as np

from rlxray._internal.image_layout import image_parts
from rlxray._internal.trees import parts_of
from rlxray.envs.camera import decode_picture
from rlxray.envs.objects import Box
from rlxray.rollouts.rollout import Rollout

SAME_PICTURE = 0.6
"""The correlation above which an observation is taken to show the rendered screen."""


def screen_size(played: Rollout) -> tuple[int, int]:
    assert played.screens
    height, width, _ = decode_picture(played.screens[0]).shape
    return height, width


def shown_area(played: Rollout, name: str) -> Box | None:
    """None if the image `name` is a picture of something else."""
    assert played.screens
    images = image_parts(parts_of(played.observations))
    if played.labels.crop and len(images) == 1:
        return played.labels.crop
    height, width = screen_size(played)
    area = top, bottom, left, right = played.labels.crop or (0, height, 0, width)
    part, layout = images[name]
    likeness = []
    for frame in np.linspace(0, len(part) - 1, 9).astype(int):
        screen = decode_picture(played.screens[frame])[top:bottom, left:right].astype(np.float32)
        small = cv2.resize(screen, (layout.width, layout.height), interpolation=cv2.INTER_AREA)
        seen = np.moveaxis(part[frame].reshape(layout.shape), 3, 1)
        ours = np.vstack([small.reshape(-1, 3).T, small.mean(2).ravel()])
        theirs = seen.reshape(-1, layout.height * layout.width)
        ours, theirs = (planes[np.ptp(planes * 1.0, axis=1) > 0] for planes in (ours, theirs))
        if len(ours) and len(theirs):
            likeness.append(np.abs(np.corrcoef(ours, theirs)[: len(ours), len(ours) :]).max())
    return area if not likeness or np.median(likeness) > SAME_PICTURE else None
