"""IFE as a features extractor for Stable-Baselines3."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from rlxray._internal.errors import InputError
from rlxray.networks.encoders import PATCHES, AttentiveEncoder
from rlxray.networks.pixels import CONTRAST, centred

MEAN_FRAMES = 2000
SMALLEST_SIDE = 12


class InterpretableExtractor(BaseFeaturesExtractor):
    """A Stable-Baselines3 features extractor whose attention `attention_maps` can read.

    It is the interpretable feature extractor (IFE) of Pham and Cangelosi (2025), whose convolutions
    do not overlap, so that each attention cell is one patch of the image.

    Args:
        observation_space: The space of uint8 images, (channels, height, width). SB3 passes it in.
        features_dim: The number of features that it gives the policy.
        full: Whether to use the paper's widths, in place of narrow ones.
        centre: Whether to subtract the mean of the first 2,000 frames that it is trained on. False
            takes plain frames / 255, as the paper does.

    Examples:
        >>> from stable_baselines3 import A2C
        >>> extractor = {"features_extractor_class": rlxray.sb3.InterpretableExtractor}
        >>> model = A2C("CnnPolicy", "rlxray/Catch-v0", policy_kwargs=extractor, device="cpu")
        >>> agent = rlxray.sb3.from_model(model)
        >>> rlxray.attention_maps(agent, rlxray.rollout(agent, frames=2)).weights.shape
        (2, 1, 14, 14)
    """

    # A saved zip names the class by this, so it must be the public name.
    __module__ = "rlxray.sb3"
    running_mean: Tensor
    running_count: Tensor

    def __init__(
        self,
        observation_space: Any,
        features_dim: int = 128,
        full: bool = False,
        centre: bool = True,
    ) -> None:
        super().__init__(observation_space, features_dim)
        shape = observation_space.shape if isinstance(observation_space, spaces.Box) else ()
        if len(shape) != 3 or min(shape[1:]) < SMALLEST_SIDE or observation_space.dtype != "uint8":
            raise InputError(
                f"InterpretableExtractor needs uint8 images with three axes and {SMALLEST_SIDE} "
                f"pixels a side or more, not {observation_space}. Use a CnnPolicy, and stack "
                "frames with VecFrameStack."
            )
        self.centre = centre
        # SB3 copies buffers that are named so into a target network.
        self.register_buffer("running_mean", torch.zeros(shape))
        self.register_buffer("running_count", torch.zeros(()))
        self.encoder = AttentiveEncoder(shape[0], shape[1:], PATCHES, full, biases=False)
        self.linear = nn.Sequential(
            nn.Linear(self.encoder.features, features_dim, bias=False), nn.ReLU()
        )

    def forward(self, observations: Tensor) -> Tensor:
        """Compute the features. In training mode, this also updates the mean frame at first.

        Args:
            observations: (batch, channels, height, width), scaled from 0 to 1 as SB3 does.

        Returns:
            The features, of shape (batch, features_dim).
        """
        if self.centre and self.training and self.running_count < MEAN_FRAMES:
            self.running_count += len(observations)
            self.running_mean += (observations.detach() - self.running_mean).sum(
                0
            ) / self.running_count
        frames = observations.contiguous(memory_format=torch.channels_last)
        contrast = CONTRAST / 255 if self.centre else 1
        return self.linear(self.encoder(centred(frames, self.running_mean, contrast))[0])
