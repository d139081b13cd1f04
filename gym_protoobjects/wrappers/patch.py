"""The wrapper that turns pixels into patches, the baseline for proto-objects."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.patches import PatchExtractor
from gym_protoobjects.wrappers.pixels import PixelSource


class PatchObservation(gym.ObservationWrapper, RecordConstructorArgs):
    """Observe a pixel environment as overlapping square patches, one float32 row in [0, 1] each.

    Args:
        env: An environment whose observation is an image, or a Dict with one.
        size: (height, width) to resize frames to.
        patch_size: A patch's side in pixels.
        stride: Pixels from one patch to the next.
        pixels_key: Which entry of a Dict observation is the image, if it has several.

    Attributes:
        centres: float32 (N, 2), each patch's central row and column in the resized frame.

    Example:
        >>> PatchObservation(gym.make("CarRacing-v0")).observation_space.shape
        (529, 147)
    """

    def __init__(
        self,
        env: gym.Env,
        size: tuple[int, int] = (96, 96),
        patch_size: int = 7,
        stride: int = 4,
        pixels_key: str | None = None,
    ) -> None:
        self.extractor = patches = PatchExtractor(size, patch_size, stride)
        RecordConstructorArgs.__init__(
            self,
            size=patches.size,
            patch_size=patches.patch_size,
            stride=patches.stride,
            pixels_key=pixels_key,
        )
        gym.ObservationWrapper.__init__(self, env)
        self._source = PixelSource.of(env, pixels_key)
        self.size, self.centres = patches.size, patches.centres
        self.observation_space = gym.spaces.Box(0, 1, patches.shape, np.float32)

    def observation(self, observation: Any) -> np.ndarray:
        """Turn one of the wrapped environment's observations into patches."""
        return self.extractor(self._source.image(observation))
