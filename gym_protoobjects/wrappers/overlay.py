"""The wrapper that draws objects and attention on `render()`."""

from collections.abc import Callable, Iterable
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.drawing import draw_objects, enlarge
from gym_protoobjects.vision.frames import to_rgb
from gym_protoobjects.vision.kernels import FEATURES, NUM_FEATURES
from gym_protoobjects.vision.motion import UNMATCHED, match
from gym_protoobjects.wrappers.object_form import ObjectForm
from gym_protoobjects.wrappers.pixels import wrapper_chain
from gym_protoobjects.wrappers.proto_object import ProtoObjectObservation

MAX_ZOOM = 16
MIN_PICTURE_SIDE = 384  # pixels; on a smaller picture the outlines hide the objects


class ProtoObjectOverlay(gym.Wrapper, RecordConstructorArgs):
    """Outline the objects in each rendered frame, and highlight those that an agent attends to.

    A recorder renders a frame before the agent has seen it. So the highlight is on the objects
    behind the latest action, followed into the current frame.

    Args:
        env: An environment with ``render_mode="rgb_array"`` under a `ProtoObjectObservation`.
        attended: Called at each step. Returns the observation's rows that led to the action.
        zoom: Enlarge the picture this many times. By default, to 384 pixels a side or more.

    Example:
        >>> env = ProtoObjectObservation(gym.make("CarRacing-v0", render_mode="rgb_array"))
        >>> env = ProtoObjectOverlay(env, attended=lambda: [0])
    """

    def __init__(
        self,
        env: gym.Env,
        attended: Callable[[], Iterable[int]] | None = None,
        zoom: int | None = None,
    ) -> None:
        self._zoom = None if zoom is None else whole_number("zoom", zoom, 1, MAX_ZOOM)
        # A copy of a bound method would belong to a copy of the agent, which never acts.
        RecordConstructorArgs.__init__(
            self, attended=attended, zoom=self._zoom, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        if env.render_mode != "rgb_array":
            raise ValueError(
                f'the environment needs render_mode="rgb_array", got {env.render_mode!r}'
            )
        segmenters = [w for w in wrapper_chain(env) if isinstance(w, ProtoObjectObservation)]
        if not segmenters:
            raise ValueError(f"wrap the environment in ProtoObjectObservation first, got {env}")
        self._segmenter = segmenters[0]
        self._attended = attended
        self._form = ObjectForm.find(env.observation_space)
        self._observation: Any = None
        self._chosen = np.empty((0, NUM_FEATURES), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment. Nothing is attended until the first step."""
        self._observation, info = self.env.reset(seed=seed, options=options)
        self._chosen = self._chosen[:0]
        return self._observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Note which objects led to `action`, and step the environment."""
        if self._attended is not None and self._observation is not None:
            if self._form is None or self._form.frames:
                raise ValueError("ProtoObjectOverlay goes before wrappers that stack or flatten")
            cells = np.ix_(list(self._attended()), self._form.indices(FEATURES))
            self._chosen = np.ascontiguousarray(self._form.rows(self._observation)[cells])
        result = self.env.step(action)
        self._observation = result[0]
        return result

    def render(self) -> Any:
        """The wrapped environment's picture, with the objects drawn on it."""
        picture = to_rgb(self.env.render())
        height, width, _ = picture.shape
        zoom = self._zoom or -(-MIN_PICTURE_SIDE // min(height, width))
        stages = self._segmenter.stages()
        rows = np.flatnonzero(match(self._chosen, stages.objects, np.inf) != UNMATCHED)
        return draw_objects(enlarge(picture, (zoom * height, zoom * width)), stages, rows)
