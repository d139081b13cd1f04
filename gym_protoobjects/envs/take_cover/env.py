"""The Gymnasium environment."""

import operator
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle

from gym_protoobjects.envs.take_cover.engine import BUTTONS, RESOLUTIONS, Engine, Frame
from gym_protoobjects.envs.window import Window, check_render_mode

TICS_PER_SECOND = 35
MAX_TICS = 2100
ENGINE_SEEDS = 2**32
ACTIONS = range(len(BUTTONS))


class TakeCover(gym.Env[Frame, Any], EzPickle):
    """Dodge the fireballs of ever more monsters, by stepping left and right.

    The actions are 0 (stand), 1 (left) and 2 (right). The reward is the number of game tics that
    a step lasted. An episode terminates when the player dies, and is truncated at 2,100 tics.
    ViZDoom gives no frame of a death, so that step repeats the frame before.

    Args:
        render_mode: None, "rgb_array" or "human".
        resolution: "WIDTHxHEIGHT", one of ViZDoom's. The published scores used "640x480";
            "160x120" is the smallest and the fastest.
        action_repeat: How many tics a step holds its action for.

    Example:
        >>> import gymnasium as gym
        >>> env = gym.make("gym_protoobjects:DoomTakeCover-v0", resolution="160x120")
        >>> env.reset(seed=0)[0].shape
        (120, 160, 3)
        >>> env.close()
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "render_modes": ["human", "rgb_array"],
        "render_fps": TICS_PER_SECOND,
    }

    def __init__(
        self, render_mode: str | None = None, resolution: str = "640x480", action_repeat: int = 1
    ) -> None:
        EzPickle.__init__(self, render_mode, resolution, action_repeat)
        if not isinstance(resolution, str) or resolution.lower() not in RESOLUTIONS:
            raise ValueError(
                f"resolution must be a string, one of {', '.join(RESOLUTIONS)}; got {resolution!r}"
            )
        if not isinstance(action_repeat, Integral) or action_repeat < 1:
            raise ValueError(f"action_repeat must be a positive integer, got {action_repeat!r}")
        self.render_mode = check_render_mode(render_mode, self.metadata)
        self.resolution = resolution.lower()
        self.action_repeat: int = int(action_repeat)
        self.metadata = {**self.metadata, "render_fps": TICS_PER_SECOND / self.action_repeat}
        width, height = map(int, self.resolution.split("x"))
        self.observation_space = gym.spaces.Box(0, 255, (height, width, 3), np.uint8)
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        self._engine: Engine = Engine(self.resolution)
        self._window: Window | None = (
            Window("Take Cover", self.metadata["render_fps"]) if render_mode == "human" else None
        )
        self._frame: Frame | None = None
        self._tics: int = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        """Start an episode, and the engine if it is not running."""
        super().reset(seed=seed)
        self._tics = 0
        return self._present(self._engine.begin(int(self.np_random.integers(ENGINE_SEEDS)))), {}

    def step(self, action: Any) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        """Hold `action` for `action_repeat` tics, or until the episode ends."""
        if self._frame is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        try:
            move = ACTIONS.index(operator.index(action))
        except TypeError, ValueError:
            raise ValueError(
                f"action must be 0 (stand), 1 (left) or 2 (right), got {action!r}"
            ) from None
        tics = min(self.action_repeat, MAX_TICS - self._tics)
        played, frame = self._engine.advance(move, tics)
        self._tics += int(played)
        observation = self._present(self._frame.copy() if frame is None else frame)
        return observation, played, frame is None, self._tics >= MAX_TICS, {}

    def render(self) -> Any:
        """The current frame in "rgb_array" mode. In "human" mode each step shows its own."""
        if self._frame is None:
            raise gym.error.ResetNeeded("call reset() before render()")
        return self._frame.copy() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """End the engine. A later `reset` starts another."""
        self._engine.close()
        self._frame = None
        if self._window is not None:
            self._window.close()

    def _present(self, frame: Frame) -> Frame:
        self._frame = frame
        if self._window is not None:
            self._window.show(frame)
        return frame
