"""Finding the frames that came just before an observation, to undo flicker with."""

from collections import deque
from collections.abc import Callable
from typing import Any, cast

import gymnasium as gym
import numpy as np

from gym_protoobjects.vision.colours import unpack
from gym_protoobjects.vision.flicker import NO_TABLE, UNKNOWN, is_known, painted, screen_of
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.wrappers.pixels import descends_from


class _Tap:
    """Stands for ALE's emulator during a step, and keeps the screens that the step passes over."""

    def __init__(self, ale: Any, keep: Callable[[], None], unwanted: int) -> None:
        self._ale, self._keep, self._unwanted = ale, keep, unwanted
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
            self._keep()
        return self._ale.act(*action)


class Steadier:
    """Keeps the latest frames of an environment, and puts back what flickers in them.

    Attributes:
        is_tapped: Whether those are the emulator's own frames, and not earlier observations.
    """

    def __init__(self, env: gym.Env, frames: int) -> None:
        self._env = env
        self._screens: deque[np.ndarray] = deque(maxlen=frames)
        self._game = cast(Any, env.unwrapped)
        is_ale = descends_from(self._game, "AtariEnv") and self._game._obs_type == "rgb"
        self.is_tapped = is_ale and env.observation_space is self._game.observation_space
        skip = self._game._frameskip if is_ale else None
        self._unwanted = skip - frames if isinstance(skip, int) else 0
        # ALE's indices take a fortieth of the time of its colours, which are fetched for new ones.
        self._table = np.full(256, UNKNOWN, np.int32) if self.is_tapped else NO_TABLE
        self._known: np.ndarray | None = None

    def _screen(self, ale: Any) -> np.ndarray:
        screen = ale.getScreen()
        if self._known is None or not is_known(screen, self._known, self._table):
            self._table[screen] = screen_of(ale.getScreenRGB())
        self._known = screen
        return screen

    def earlier(self) -> list[np.ndarray]:
        """Return the frames before the present one, oldest first."""
        return [unpack(self._table[x] if self.is_tapped else x) for x in self._screens]

    def keep(self, frame: np.ndarray) -> None:
        """Take note of an observation, unless the emulator's frames are used."""
        if not self.is_tapped:
            self._screens.append(screen_of(frame))

    def forget(self) -> None:
        """Begin a new episode."""
        self._screens.clear()

    def step(self, action: Any) -> Any:
        """Step the environment, exactly as it would step unwatched."""
        if not self.is_tapped:
            return self._env.step(action)
        ale = self._game.ale
        self._game.ale = _Tap(ale, lambda: self._screens.append(self._screen(ale)), self._unwanted)
        try:
            return self._env.step(action)
        finally:
            self._game.ale = ale

    def steadied(self, image: Any) -> np.ndarray:
        """Return the present frame with what the earlier ones show and it lacks."""
        frame = to_rgb(image)
        screen = self._game.ale.getScreen() if self.is_tapped else screen_of(frame)
        earlier = [each for each in self._screens if each.shape == frame.shape[:2]]
        picture = painted(frame, screen, earlier, self._table)
        self.keep(frame)
        return picture
