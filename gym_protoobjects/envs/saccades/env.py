"""`SaccadeMNIST-v0`, one trial at a time and batched."""

from typing import Any

import cv2
import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gym_protoobjects.envs.saccades.trials import Trials
from gym_protoobjects.envs.window import Window, check_render_mode
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.vision.glimpse import STRIDES

_FPS = 3  # about as often as a human eye moves
_PICTURE_SIDE = 336  # pixels, at most, unless the canvas is larger
_RING_COLOURS = ((255, 64, 64), (255, 176, 0), (64, 160, 255))


def _draw(canvas: NDArray, gaze: NDArray, fovea: int) -> NDArray[np.uint8]:
    """The enlarged canvas, with a frame around what each of the three scales covers."""
    zoom = max(1, _PICTURE_SIDE // max(canvas.shape[:2]))
    picture = to_rgb(canvas).repeat(zoom, axis=0).repeat(zoom, axis=1)
    for stride, colour in zip(STRIDES, _RING_COLOURS, strict=True):
        reach = stride * (fovea // 2)
        corners = (np.floor(gaze + 0.5) + np.array([[-reach], [reach + 1]])) * zoom
        first, last = corners.clip(-_PICTURE_SIDE, max(picture.shape) + 2).astype(int).tolist()
        cv2.rectangle(picture, first, last, colour, thickness=2)
    return picture


class SaccadeClassification(gym.Env):
    """Name an image after a few glimpses, for a reward of 1 if right.

    An observation is the glimpse: float32 (3, fovea, fovea) in [0, 1]. An action is a dict of
    `saccade`, the gaze's movement (x, y) in pixels, and `answer`, which counts on the last step
    only. `reset(seed=n)` shows the split's image number n, and `reset()` a random one.

    Args:
        render_mode: "rgb_array" or "human".
        **options: See `Trials`.

    Attributes:
        trials: The hidden state, for analysis and demonstrations.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array", "human"],
        "render_fps": _FPS,
        "test_options": {"split": "test"},
    }

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = check_render_mode(render_mode, self.metadata)
        self.trials = Trials(1, **options)
        self.observation_space = self.trials.observation_space
        self.action_space = self.trials.action_space
        self._window: Window | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray, dict[str, Any]]:
        """Show a new image, from a random first fixation."""
        super().reset(seed=seed)
        self.trials.start(self.np_random, seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[NDArray, float, bool, bool, dict[str, Any]]:
        """Move the gaze or, on the last step, answer."""
        reward = self.trials.act(action, ())
        return self._observe(), reward.item(), self.trials.over.item(), False, {}

    def _observe(self) -> NDArray:
        if self.render_mode == "human":
            self._window = self._window or Window("Saccades", _FPS)
            self._window.show(self._picture())
        return self.trials.look()[0]

    def _picture(self) -> NDArray:
        return _draw(self.trials.canvases[0], self.trials.gaze[0], self.trials.fovea)

    def render(self) -> Any:
        """Return the canvas with the eye drawn on it."""
        return self._picture() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window:
            self._window.close()
            self._window = None


class SaccadeClassificationVector(VectorEnv):
    """Many `SaccadeClassification` trials a call. One that has ended starts anew on the next step.

    `reset(seed=n)` shows the split's images n, n + 1 and so on.

    Args:
        num_envs: How many trials run side by side.
        render_mode: "rgb_array", or None.
        **options: See `Trials`.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": _FPS,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(self, num_envs: int = 1, render_mode: str | None = None, **options: Any) -> None:
        self.render_mode = check_render_mode(render_mode, self.metadata)
        self.trials = Trials(num_envs, **options)
        self.num_envs = num_envs
        self.single_observation_space = self.trials.observation_space
        self.single_action_space = self.trials.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray, dict[str, Any]]:
        """Start all the trials anew, or those in `options["reset_mask"]`."""
        super().reset(seed=seed)
        self.trials.start(self.np_random, seed, (options or {}).get("reset_mask", ...))
        return self.trials.look(), {}

    def step(self, actions: Any) -> tuple[NDArray, NDArray, NDArray, NDArray, dict[str, Any]]:
        """Take one action in each trial."""
        ended = self.trials.over
        rewards = self.trials.act(actions, (self.num_envs,))
        if ended.any():
            self.trials.start(self.np_random, which=ended)
        return self.trials.look(), rewards, self.trials.over.copy(), np.zeros_like(ended), {}

    def render(self) -> Any:
        """Return each trial's canvas with the eye drawn on it."""
        if self.render_mode is None:
            return None
        pairs = zip(self.trials.canvases, self.trials.gaze, strict=True)
        return tuple(_draw(canvas, gaze, self.trials.fovea) for canvas, gaze in pairs)
