"""The wrapper that appends each object's velocity."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.checks import fraction
from gym_protoobjects.vision.kernels import FEATURES, NUM_FEATURES
from gym_protoobjects.vision.motion import VELOCITY_FEATURES, append_velocity
from gym_protoobjects.wrappers.object_form import ObjectForm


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
        self._form = form = ObjectForm.of(env.observation_space)
        if form.columns != FEATURES:
            raise ValueError(
                f"expected the observations of a ProtoObjectObservation, got columns {form.columns}"
            )
        self.observation_space = replace(form, columns=FEATURES + VELOCITY_FEATURES).space()
        self._before = np.empty((0, NUM_FEATURES), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment, and forget the last episode's objects."""
        self._before = self._before[:0]
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        """Append velocities, and remember these objects for the next call."""
        now = self._form.rows(observation)
        moving = append_velocity(now, self._before, self._full_speed, self._max_jump)
        self._before = now
        return self._form.holding(observation, moving)
