"""The wrapper that appends each object's velocity."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.checks import fraction
from gym_protoobjects.vision.kernels import NUM_FEATURES
from gym_protoobjects.vision.motion import VELOCITY_FEATURES, append_velocity
from gym_protoobjects.wrappers.object_form import object_space, read_object_space


class ObjectVelocityObservation(gym.ObservationWrapper, RecordConstructorArgs):
    """Append ``vx`` and ``vy`` to each object, so that an agent without memory sees motion.

    An object continues the one in the previous observation that is nearest in place, size and
    colour. A new one, as after a reset, has zero velocity. Right and down are positive.

    Args:
        env: A `ProtoObjectObservation`, in any of its forms, which this wrapper keeps.
        full_speed: The movement per step, as a fraction of the frame, that reads as 1. Faster
            movement is clipped.
        max_jump: An object further than this fraction of the frame from all earlier ones is new.

    Example:
        >>> env = ObjectVelocityObservation(ProtoObjectObservation(gym.make("CarRacing-v0")))
        >>> env.reset(seed=0)[0].shape[1]
        13
    """

    def __init__(self, env: gym.Env, full_speed: float = 0.0625, max_jump: float = 0.15) -> None:
        self._full_speed = fraction("full_speed", full_speed)
        self._max_jump = fraction("max_jump", max_jump)
        RecordConstructorArgs.__init__(self, full_speed=self._full_speed, max_jump=self._max_jump)
        gym.ObservationWrapper.__init__(self, env)
        max_objects, others = read_object_space(env.observation_space, NUM_FEATURES)
        columns = NUM_FEATURES + len(VELOCITY_FEATURES)
        self.observation_space = object_space(columns, max_objects, others)
        self._is_dict = isinstance(self.observation_space, gym.spaces.Dict)
        self._is_padded = max_objects is not None
        self._before = np.empty((0, NUM_FEATURES), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment, and forget the last episode's objects."""
        self._before = self._before[:0]
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        """Append velocities, and remember these objects for the next call."""
        objects = observation["objects"] if self._is_dict else observation
        if objects.shape[1:] != (NUM_FEATURES,):
            raise ValueError(f"objects must have shape (N, {NUM_FEATURES}), got {objects.shape}")
        now = objects[: np.count_nonzero(observation["mask"])] if self._is_padded else objects
        moving = append_velocity(now, self._before, len(objects), self._full_speed, self._max_jump)
        self._before = now
        return {**observation, "objects": moving} if self._is_dict else moving
