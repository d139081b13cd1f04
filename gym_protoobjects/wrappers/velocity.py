"""The wrapper that appends each object's velocity."""

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.checks import fraction
from gym_protoobjects.vision.motion import VELOCITY_FEATURES, append_velocity
from gym_protoobjects.wrappers.columns import ColumnsWrapper


class ObjectVelocityObservation(ColumnsWrapper, RecordConstructorArgs):
    """Append ``vx`` and ``vy`` to each object, so that an agent without memory sees motion.

    An object continues the one in the previous observation that is nearest in place, size and
    colour. A new one, as after a reset, has zero velocity. Right and down are positive.

    Args:
        env: A `ProtoObjectObservation`, in any of its forms, or a vector environment of such.
        full_speed: The movement per step, as a fraction of the frame, that reads as 1. Faster
            movement is clipped.
        max_jump: An object further than this fraction of the frame from all earlier ones is new.

    Example:
        >>> env = ObjectVelocityObservation(ProtoObjectObservation(gym.make("CarRacing-v0")))
        >>> env.reset(seed=0)[0].shape[1]
        13
    """

    COLUMNS = VELOCITY_FEATURES

    def __init__(self, env: gym.Env, full_speed: float = 0.0625, max_jump: float = 0.15) -> None:
        self._full_speed = fraction("full_speed", full_speed)
        self._max_jump = fraction("max_jump", max_jump)
        RecordConstructorArgs.__init__(self, full_speed=self._full_speed, max_jump=self._max_jump)
        ColumnsWrapper.__init__(self, env)

    def forget(self) -> None:
        """Take every object of the next observation for new."""
        self._before = np.empty((0, len(self._form.columns)), np.float32)

    def append(self, objects: np.ndarray) -> np.ndarray:
        """Return the objects with their velocities."""
        moving = append_velocity(objects, self._before, self._full_speed, self._max_jump)
        self._before = objects
        return moving
