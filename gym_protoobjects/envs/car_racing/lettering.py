"""The score's digits, as each version's font and scaling draw them."""

import functools
import math
from collections.abc import Callable
from importlib import resources

import numpy as np

from gym_protoobjects.envs.car_racing import scene

LABEL_MIDDLE = 750  # window pixels from the top to the middle of the score
V0_LABEL_LEFT, V3_LABEL_CENTRE = 20, 60  # window pixels
CHARACTERS = "0123456789-"


@functools.cache
def labels(size: tuple[int, int], smooth: bool) -> Callable[[int | str], np.ndarray]:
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
