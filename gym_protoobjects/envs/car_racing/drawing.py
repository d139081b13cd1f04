"""Frames of a race, in the look of the original CarRacing-v0 or of Gymnasium's v3."""

import functools
import math
from collections.abc import Callable
from importlib import resources
from typing import Any, NamedTuple

import numba
import numpy as np

from gym_protoobjects.envs.car_racing import physics, raster, scene, track

LABEL_MIDDLE = 750  # window pixels from the top to the middle of the score
V0_LABEL_LEFT, V3_LABEL_CENTRE = 20, 60  # window pixels
CHARACTERS = "0123456789-"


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

        self._label = _labels(size, smooth)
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


@functools.cache
def _labels(size: tuple[int, int], smooth: bool) -> Callable[[int | str], np.ndarray]:
    """A function from a score to the frame's bottom left corner, in grey."""
    height, width = size
    row_edges = np.linspace(0, scene.WINDOW_HEIGHT, height + 1)
    row_edges = row_edges[row_edges >= scene.PANEL_TOP]
    column_edges = np.linspace(0, scene.WINDOW_WIDTH, width + 1)

    def weights(edges: np.ndarray, texels: int) -> np.ndarray:
        """How much each texel gives to each pixel, whose edges are given in texels."""
        starts, low, high = np.arange(texels), edges[:-1, None], edges[1:, None]
        if smooth:  # the share of the pixel that the texel covers
            overlap = np.minimum(high, starts + 1) - np.maximum(low, starts)
            return overlap.clip(0) / (high - low)
        # OpenGL interpolated the texture at the pixel's centre, however far it was scaled down.
        return (1 - np.abs((low + high) / 2 - starts - 0.5)).clip(0)

    # A lap's scores all fit at 96 x 96, where they are needed at every step.
    @functools.lru_cache(maxsize=20_000_000 // (height * width))
    def label(score: int | str) -> np.ndarray:
        text = typeset(str(score).zfill(4), "v3" if smooth else "v0")
        rows, columns = text.shape
        left = V3_LABEL_CENTRE - columns // 2 if smooth else V0_LABEL_LEFT
        top = LABEL_MIDDLE - rows // 2
        used = math.ceil((left + columns) * width / scene.WINDOW_WIDTH)
        down = weights(row_edges - top, rows)
        across = weights(column_edges[: used + 1] - left, columns)
        # pygame's scaling rounds down twice, and OpenGL rounds to the nearest.
        grey = (down @ text @ across.T + (-0.5 if smooth else 0.5)).clip(0).astype(np.uint8)
        return grey[grey.any(axis=1).argmax() :]  # without the blank rows on top

    return label


def typeset(number: str, version: str) -> np.ndarray:
    """A grey picture of digits and minus signs, in window pixels, in one version's font."""
    font = _font(version)
    codes = [CHARACTERS.index(character) for character in number]
    lefts = [0, *font["advances"][codes[:-1], codes[1:]].cumsum().astype(int)]
    rows, columns = font[number[-1]].shape
    picture = np.zeros((rows, lefts[-1] + columns), np.uint8)
    for left, character in zip(lefts, number, strict=True):
        glyph = font[character]
        place = picture[:, left : left + glyph.shape[1]]
        np.maximum(place, glyph, out=place)
    return picture


@functools.cache
def _font(version: str) -> dict[str, np.ndarray]:
    """Each character's picture, and "advances": the pixels from each character to each other one.

    v0's are DejaVu Sans as pyglet draws it at 36 points, and v3's are FreeSans Bold as pygame draws
    it at size 42.
    """
    with (resources.files(__package__) / f"digits_{version}.npz").open("rb") as file:
        return dict(np.load(file))
