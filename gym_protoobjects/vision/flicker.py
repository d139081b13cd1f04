"""Putting back the sprites that a game leaves out of some of its frames."""

from collections.abc import Sequence

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision import lanes
from gym_protoobjects.vision.lanes import WORD

MAX_FLICKER = 3  # earlier frames
REACH = 4  # pixels that a thing may move in one frame and still count as drawn
_GROUND_SHARE = 0.05  # of the frame; a sprite is put back only over a colour as common as this
_STRIDE = 131  # pixels between the samples that say how common a colour is


@kernel(forceinline=True)
def _code(frame: np.ndarray, y: int, x: int) -> int:
    return int(frame[y, x, 0]) | int(frame[y, x, 1]) << 8 | int(frame[y, x, 2]) << 16


@kernel(forceinline=True)
def _bucket(code: int) -> int:
    return code * 0x9E3779B1 >> 22 & 0x3FF


@kernel()
def _is_near(frame: np.ndarray, colour: int, y: int, x: int, reach: int) -> bool:
    height, width, _ = frame.shape
    for row in range(max(y - reach, 0), min(y + reach + 1, height)):
        for column in range(max(x - reach, 0), min(x + reach + 1, width)):
            if _code(frame, row, column) == colour:
                return True
    return False


@kernel()
def restore(picture: np.ndarray, frame: np.ndarray, earlier: np.ndarray, age: int) -> None:
    """Paint into `picture` what `earlier` has, `age` frames before, and `frame` has nowhere near.

    All three are C-ordered uint8 RGB of one shape, and `picture` begins as a copy of `frame`.
    """
    height, width, _ = frame.shape
    counts = np.zeros(0x400, np.int32)
    for pixel in range(0, height * width, _STRIDE if height * width > 64 * _STRIDE else 1):
        counts[_bucket(_code(frame, pixel // width, pixel % width))] += 1
    common = _GROUND_SHARE * counts.sum()

    colour, missing, done = -1, False, -2
    for start in range(0, frame.size, WORD):
        end = min(start + WORD, frame.size)
        if end - start == WORD and not lanes.differ(frame, earlier, start):
            continue
        for pixel in range(max(start // 3, done + 1), (end + 2) // 3):
            y, x = pixel // width, pixel % width
            was, now = _code(earlier, y, x), _code(picture, y, x)
            if was == now or counts[_bucket(now)] < max(common, counts[_bucket(was)]):
                continue
            if was != colour or pixel != done + 1:  # One look serves a whole run.
                colour, missing = was, not _is_near(frame, was, y, x, REACH * age)
            done = pixel
            if missing:
                for channel in range(3):
                    picture[y, x, channel] = earlier[y, x, channel]


def steadied(frame: np.ndarray, earlier: Sequence[np.ndarray]) -> np.ndarray:
    """Return a copy of `frame` with what it lacks of the frames before it, oldest first."""
    picture = frame.copy()
    for age, each in enumerate(reversed(earlier), 1):
        if each.shape == frame.shape:
            restore(picture, frame, each, age)
    return picture
