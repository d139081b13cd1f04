"""Finding the frames that came just before an observation, to undo flicker with."""

from collections import deque
from typing import Any, cast

import gymnasium as gym
import numpy as np

from gym_protoobjects.vision.flicker import steadied
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.wrappers.pixels import descends_from


class _Tap:
    """Stands for ALE's emulator during a step, and keeps the screens that the step passes over."""

    def __init__(self, ale: Any, screens: deque[np.ndarray], unwanted: int) -> None:
        self._ale, self._screens, self._unwanted = ale, screens, unwanted
        self.game_over, self.game_truncated, self.lives = (
            ale.game_over,
            ale.game_truncated,
            ale.lives,
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, *action: Any) -> Any:
        self._unwanted -= 1
        if self._unwanted < 0:
            self._screens.append(self._ale.getScreenRGB())
        return self._ale.act(*action)


class Steadier:
    """Keeps the latest frames of an environment, and puts back what flickers in them.

    Attributes:
        earlier: The frames before the present one, oldest first.
        is_tapped: Whether those are the emulator's own frames, and not earlier observations.
    """

    def __init__(self, env: gym.Env, frames: int) -> None:
        self._env = env
        self.earlier: deque[np.ndarray] = deque(maxlen=frames)
        self._game = cast(Any, env.unwrapped)
        is_ale = descends_from(self._game, "AtariEnv") and self._game._obs_type == "rgb"
        self.is_tapped = is_ale and env.observation_space is self._game.observation_space
        skip = self._game._frameskip if is_ale else None
        self._unwanted = skip - frames if isinstance(skip, int) else 0

    def forget(self) -> None:
        """Begin a new episode."""
        self.earlier.clear()

    def step(self, action: Any) -> Any:
        """Step the environment, exactly as it would step unwatched."""
        if not self.is_tapped:
            return self._env.step(action)
        ale = self._game.ale
        self._game.ale = _Tap(ale, self.earlier, self._unwanted)
        try:
            return self._env.step(action)
        finally:
            self._game.ale = ale

    def steadied(self, image: Any) -> np.ndarray:
        """Return the present frame with what the earlier ones show and it lacks."""
        frame = to_rgb(image)
        picture = steadied(frame, self.earlier)
        if not self.is_tapped:
            self.earlier.append(frame.copy())
        return picture
