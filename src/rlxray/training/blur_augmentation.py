"""Teaching a network that a blurred wall is still a wall, so that blur saliency finds objects."""

import torch
from torch import Tensor

from rlxray.attribution.masks import blur_change, mask_profiles

PLACES, MASK_SIGMA, MOST_SCREENS = 8, 5.0, 1000


class BackgroundBlur:
    """Blurs the background of square screens in a few random places, and leaves what moves sharp.

    A blur is linear, so the background's part of it can be added alone. No label changes.
    """

    def __init__(self, screens: Tensor, device: torch.device) -> None:
        background = screens[:: len(screens) // MOST_SCREENS + 1].median(0).values
        change = blur_change(background[None, None, :, :, None])[0, 0, :, :, 0]
        self._change = change.float().to(device)
        self._profiles = torch.from_numpy(mask_profiles(len(background), 1, MASK_SIGMA)).to(device)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Changes (batch, stack, size, size) floats in place."""
        rows, columns = self._profiles[torch.randint(len(self._profiles), (2, len(inputs), PLACES))]
        return inputs.add_(((rows.mT @ columns).clamp_(max=1) * self._change)[:, None])
