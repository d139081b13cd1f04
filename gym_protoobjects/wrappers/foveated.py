"""The wrapper that shows a pixel environment through a moving eye."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.frames import FrameReader, image_size
from gym_protoobjects.vision.glimpse import STRIDES, check_fovea, check_saccades, glimpse
from gym_protoobjects.wrappers.pixels import PixelSource


class FoveatedObservation(gym.Wrapper, RecordConstructorArgs):
    """Observe a pixel environment as three-scale glimpses, at a gaze that the action moves.

    An observation is float32 (3, fovea, fovea, 3) in [0, 1]: RGB pixels at strides 1, 2 and 4. An
    action is a dict of `action`, for the wrapped environment, and `saccade`, the gaze's movement
    (x, y) in pixels. Each episode's gaze starts at the frame's centre.

    Args:
        env: An environment whose observation is an image, or a Dict with one.
        fovea: An odd number of samples a side.
        confine: Whether the gaze stops at the frame's edge. If not, it can leave, and sees black.
        pixels_key: Which entry of a Dict observation is the image, if it has several.

    Attributes:
        gaze: The present (x, y) in pixels, which is not observed.

    Example:
        >>> FoveatedObservation(gym.make("CarRacing-v0")).observation_space.shape
        (3, 9, 9, 3)
    """

    def __init__(
        self, env: gym.Env, fovea: int = 9, confine: bool = True, pixels_key: str | None = None
    ) -> None:
        self.fovea, self.confine = check_fovea(fovea), bool(confine)
        RecordConstructorArgs.__init__(
            self, fovea=self.fovea, confine=self.confine, pixels_key=pixels_key
        )
        gym.Wrapper.__init__(self, env)
        self._source = PixelSource.of(env, pixels_key)
        self._reader = FrameReader(None)
        height, width = image_size(self._source.space.shape or ())
        self._far_corner = np.array([width - 1.0, height - 1.0])
        self.gaze = self._far_corner / 2
        shape = (len(STRIDES), self.fovea, self.fovea, 3)
        self.observation_space = spaces.Box(0, 1, shape, np.float32)
        saccade = spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = spaces.Dict(action=env.action_space, saccade=saccade)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode, looking at the centre."""
        observation, info = self.env.reset(seed=seed, options=options)
        self.gaze = self._far_corner / 2
        return self._look(observation), info

    def step(self, action: Any) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        """Move the gaze, step the wrapped environment, and glimpse its new frame."""
        try:
            inner, saccade = action["action"], action["saccade"]
        except KeyError, IndexError, TypeError:
            raise ValueError(
                f"an action is a dict of 'action' and 'saccade', got {action!r:.80}"
            ) from None
        gaze = self.gaze + check_saccades(saccade, (2,))
        observation, reward, terminated, truncated, info = self.env.step(inner)
        self.gaze = np.minimum(np.maximum(gaze, 0), self._far_corner) if self.confine else gaze
        return self._look(observation), reward, terminated, truncated, info

    def _look(self, observation: Any) -> np.ndarray:
        frame = self._reader.read(self._source.image(observation))
        return glimpse(frame[None], self.gaze[None], self.fovea)[0]
