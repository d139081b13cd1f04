"""Frames of a race, in the look of the original CarRacing-v0 or of Gymnasium's v3."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from gym_protoobjects.envs.car_racing import lettering, physics, raster, scene, track


class Palette(NamedTuple):
    """Red, green and blue from 0 to 255, before rounding."""

    road: np.ndarray
    field: np.ndarray
    grass: np.ndarray  # the lighter squares


def compiled_for(kernel: Any, *examples: object) -> Callable[..., Any]:
    """A kernel's machine code for arguments typed like `examples`, and for no others.

    Calling it skips Numba's check of each argument's type, which would take a third of a step.
    """
    return kernel.compile(tuple(map(numba.typeof, examples)))


class Painter:
    """Draws one car's race at one size.

    Args:
        state: The car, which is read anew for each frame.
        size: Height and width in pixels.
        smooth: True for v3's look, false for v0's.
        variation: "bars" and "blob" add their shapes.
        skid_marks: Whether to draw them.
    """

    def __init__(
        self,
        state: np.ndarray,
        size: tuple[int, int],
        smooth: bool,
        variation: str | None,
        skid_marks: bool,
    ) -> None:
        height, width = size
        self._state, self._smooth, self._shape = state, smooth, (height, width, 3)
        self._tiles = np.zeros(0, track.TILE)
        self._quads = np.empty(
            scene.MAX_FIXED_QUADS + 2 * track.MAX_TILES + physics.SKID_MARKS, raster.QUAD
        )
        self._view = view = np.zeros(1, scene.VIEW)
        view["scale"] = complex(width / scene.WINDOW_WIDTH, height / scene.WINDOW_HEIGHT)
        view["follows_velocity"], view["whole_pixels"] = not smooth, smooth
        view["skid_marks"] = skid_marks
        view["side_bars"], view["blob"] = variation == "bars", variation == "blob"
        view["field"], view["hull_slabs"] = physics.FIELD, physics.HULL_SLABS
        view["wheel_half_size"] = physics.WHEEL_HALF_SIZE

        self._label = lettering.labels(size, smooth)
        self._compose = compiled_for(scene.compose, state, self._tiles, view, self._quads)
        examples = np.empty(self._shape, np.uint8), self._quads, 0, self._label(0)
        self._fill: Callable[..., None]
        if smooth:
            work = raster.workspace(height, width)
            self._fill = functools.partial(compiled_for(raster.fill_smooth, work, *examples), work)
        else:
            self._fill = compiled_for(raster.fill_sharp, *examples)

    def show(self, tiles: np.ndarray, palette: Palette) -> None:
        """Use this track and these colours from now on."""
        shades = palette.road + 2.55 * np.arange(3)[:, None]
        levels = np.vstack([palette.field, palette.grass, shades]).clip(0, 255)
        # pygame truncates colours, and OpenGL rounds them.
        colours = (levels if self._smooth else (levels + 0.5)).astype(int) @ [1, 1 << 8, 1 << 16]
        self._view["field_colour"], self._view["grass_colour"] = colours[:2]
        self._view["road_colours"] = colours[2:]
        self._tiles = tiles

    def draw(self, score: float) -> np.ndarray:
        """A new frame."""
        frame = np.empty(self._shape, np.uint8)
        count = self._compose(self._state, self._tiles, self._view, self._quads)
        label = self._label(f"{score:04.0f}" if self._smooth else int(score))
        self._fill(frame, self._quads, count, label)
        return frame
