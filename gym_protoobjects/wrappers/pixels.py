"""Finding the image in an environment's observations."""

import math
from collections.abc import Iterator
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation

from gym_protoobjects.vision.frames import STACK_ADVICE, image_size, refuse_stack_of_four, to_rgb

_GRID_TILE = 12  # pixels
RENDER_ADVICE = (
    "To see what the environment draws, use ProtoObjectObservation.calibrated(env), or wrap it in "
    "gymnasium.wrappers.AddRenderObservation first"
)


def wrapper_chain(env: Any) -> Iterator[gym.Wrapper]:
    """The wrappers of `env`, from the outside in."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = getattr(env, "env", None)  # A wrapper whose constructor failed has none.


def descends_from(env: Any, class_name: str) -> bool:
    """`isinstance` for a class of a package that may not be installed."""
    return any(cls.__name__ == class_name for cls in type(env).__mro__)


def _white(space: gym.Space) -> float:
    """The value of full brightness in an image space. Raises ValueError for any other space."""
    if not isinstance(space, spaces.Box) or len(space.shape) < 2:
        raise NoImage(f"the observation is not an image: its space is {space}. {RENDER_ADVICE}")
    image_size(space.shape)
    low, high = float(space.low.min()), float(space.high.max())
    if low == 0 and high in (1, 255):
        return high
    if space.dtype == np.uint8:
        return 255
    raise (NoImage if len(space.shape) == 2 else ValueError)(
        f"an image's space must declare pixels in [0, 1] or [0, 255], got {space}. Extract objects "
        f"before any wrapper that normalises. {RENDER_ADVICE}"
    )


def _find_key(space: spaces.Dict) -> str:
    images, problems = [], []
    for key, entry in space.items():
        try:
            _white(entry)
            images.append(key)
        except ValueError as error:
            if len(entry.shape or ()) >= 3:
                problems.append(f"{key!r}: {error}")
    if len(images) > 1:
        raise ValueError(
            f"the observation has several images, {images}; choose one with pixels_key"
        )
    if not images:
        advice = "; ".join(problems) or RENDER_ADVICE
        raise (ValueError if problems else NoImage)(
            f"no image among the observation's entries {list(space)}. {advice}"
        )
    return images[0]


class NoImage(ValueError):
    """The observations hold no picture, though the environment may draw one."""


class Renderer:
    """In place of a `PixelSource`, the picture that an environment draws."""

    def __init__(self, env: gym.Env) -> None:
        self._env, self._game = env, cast(Any, env.unwrapped)
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise ValueError(f"{env} shows no picture: it has no render_mode called rgb_array")
        if env.render_mode is None:
            self._game.render_mode = "rgb_array"
        self._is_grid = descends_from(self._game, "MiniGridEnv")
        if env.render_mode != "rgb_array" and not self._is_grid:
            raise ValueError(f'make it with render_mode="rgb_array", not {env.render_mode!r}')
        space = env.observation_space
        self.others = dict(space) if isinstance(space, spaces.Dict) else {}

    def image(self, observation: Any) -> Any:
        """The present picture."""
        if self._is_grid:  # Its own picture tints what the agent sees, which doubles the colours.
            return self._game.get_frame(highlight=False, tile_size=_GRID_TILE)
        return self._env.render()


class PixelSource:
    """Where the image is in a space's observations, and how its values are scaled.

    Attributes:
        key: The image's key in a Dict, or None if the observation is the image.
        space: The image's own space.
        others: The spaces of a Dict's remaining entries.
    """

    def __init__(self, space: gym.Space, pixels_key: str | None) -> None:
        self.key = pixels_key
        self.others: dict[str, gym.Space] = {}
        if isinstance(space, spaces.Dict):
            self.key = _find_key(space) if pixels_key is None else pixels_key
            if self.key not in space.spaces:
                raise ValueError(f"pixels_key must be one of {list(space)}, got {pixels_key!r}")
            self.others = {key: entry for key, entry in space.items() if key != self.key}
            space = space[self.key]
        elif pixels_key is not None:
            raise ValueError(f"pixels_key={pixels_key!r} needs a Dict observation, got {space}")
        self.space = space
        self._white = _white(space)
        self._has_alpha = (space.shape or ())[2:] == (4,)
        self._is_bytes = space.dtype == np.uint8 and self._white == 255 and not self._has_alpha

    @classmethod
    def of(cls, env: gym.Env, pixels_key: str | None) -> PixelSource:
        """The source for an environment's observations."""
        source = cls(env.observation_space, pixels_key)
        source.refuse_lookalikes(env)
        return source

    def refuse_lookalikes(self, env: gym.Env) -> None:
        """Raise ValueError for two things whose space is that of an RGB image."""
        # MiniGrid's own "image" holds three small codes for each cell, which would read as black.
        game: Any = env.unwrapped
        if descends_from(game, "MiniGridEnv"):
            view = game.agent_view_size
            if self.space.shape in ((view, view, 3), (game.width, game.height, 3)):
                raise NoImage(
                    "MiniGrid's observation holds codes, not colours. Wrap the environment in "
                    "minigrid.wrappers.RGBImgObsWrapper or RGBImgPartialObsWrapper first"
                )
        for wrapper in wrapper_chain(env):
            if isinstance(wrapper, FrameStackObservation) and wrapper.stack_size > 1:
                stacked = wrapper.observation_space
                if isinstance(stacked, spaces.Dict) and self.key in stacked.spaces:
                    stacked = stacked[self.key]
                if math.prod(stacked.shape or ()) == math.prod(self.space.shape or ()):
                    raise ValueError(f"the observation is a stack of frames. {STACK_ADVICE}")

    def image(self, observation: Any) -> Any:
        """The image in an observation, with values from 0 to 255."""
        image = observation if self.key is None else observation[self.key]
        return image if self._is_bytes else self._convert(image)

    def images(self, observations: Any) -> Any:
        """`image` for a vector environment's batch."""
        images = observations if self.key is None else observations[self.key]
        return images if self._is_bytes else [self._convert(image) for image in images]

    def _convert(self, image: Any) -> np.ndarray:
        if self._has_alpha:
            refuse_stack_of_four(np.asarray(image))
        return to_rgb(image, self._white)
