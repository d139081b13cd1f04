"""Putting back the sprites that a game leaves out of some of its frames.

A *screen* holds a number for each pixel: its colour's code, or an index into a table of codes.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision import lanes
from gym_protoobjects.vision.lanes import WORD

MAX_FLICKER = 3  # earlier frames
REACH = 4  # pixels that a thing may move in one frame and still count as drawn
NO_TABLE = np.empty(0, np.int32)
UNKNOWN = -1  # in a table
_GROUND_SHARE = 0.05  # of the frame; a sprite is put back only over a colour as common as this
_STRIDE = 131  # pixels between the samples that say how common a colour is
_BUCKETS = 1021


def screen_of(frame: np.ndarray) -> np.ndarray:
    """Return the screen of an RGB frame that needs no table."""
    return cv2.cvtColor(frame, cv2.COLOR_RGB2RGBA).view(np.int32)[..., 0] & 0xFFFFFF


@kernel()
def _is_near(screen: np.ndarray, value: int, y: int, x: int, reach: int) -> bool:
    height, width = screen.shape
    for row in range(max(y - reach, 0), min(y + reach + 1, height)):
        found = False
        for other in screen[row, max(x - reach, 0) : min(x + reach + 1, width)]:
            found |= other == value
        if found:
            return True
    return False


@kernel(forceinline=True)
def _changes(now: np.ndarray, before: np.ndarray, start: int) -> Any:
    """A bit for each of the `WORD` pixels from `start` that may differ."""
    if start + WORD <= now.size:
        return lanes.differences(now, before, start)
    return (np.uint64(1) << np.uint64(now.size - start)) - np.uint64(1)


@kernel()
def restore(
    picture: np.ndarray, screen: np.ndarray, earlier: np.ndarray, age: int, table: np.ndarray
) -> None:
    """Paint into `picture` what `earlier` has, `age` frames before, and `screen` has nowhere near.

    Args:
        picture: RGB, which begins as the frame that `screen` stands for.
        screen: The present one, C-ordered.
        earlier: One of the same shape and type.
        age: From 1 on.
        table: The screens', or `NO_TABLE`.
    """
    now, before, width = screen.ravel(), earlier.ravel(), screen.shape[1]
    counts, stride = np.zeros(_BUCKETS, np.int32), _STRIDE if now.size > 64 * _STRIDE else 1
    for pixel in range(0, now.size, stride):
        counts[now[pixel] % _BUCKETS] += 1
    common = _GROUND_SHARE * now.size / stride

    value, missing, done = -1, False, -2
    for start in range(0, now.size, WORD):
        changes = _changes(now, before, start)
        while changes:
            pixel = start + lanes.lowest_one(changes)
            changes &= changes - np.uint64(1)
            was, ground = before[pixel], counts[now[pixel] % _BUCKETS]
            if was == now[pixel] or ground < max(common, counts[was % _BUCKETS]):
                continue
            y, x = divmod(pixel, width)
            if was != value or pixel != done + 1:  # One look serves a whole run.
                value, missing = was, not _is_near(screen, was, y, x, REACH * age)
            done = pixel
            for channel in range(3 * missing):
                picture[y, x, channel] = (table[was] if len(table) else was) >> 8 * channel & 0xFF


@kernel()
def is_known(screen: np.ndarray, known: np.ndarray, table: np.ndarray) -> bool:
    """Whether `table` has each index of `screen`, given another screen whose indices it has."""
    now, before = screen.ravel(), known.ravel()
    for start in range(0, now.size, WORD):
        changes = _changes(now, before, start)
        while changes:
            if table[now[start + lanes.lowest_one(changes)]] == UNKNOWN:
                return False
            changes &= changes - np.uint64(1)
    return True


def steadied(frame: np.ndarray, earlier: Sequence[np.ndarray]) -> np.ndarray:
    """Return a copy of an RGB frame with what it lacks of those before it, oldest first."""
    screens = [screen_of(each) for each in earlier if each.shape == frame.shape]
    return painted(frame, screen_of(frame), screens, NO_TABLE)


def painted(
    frame: np.ndarray, screen: np.ndarray, earlier: Sequence[np.ndarray], table: np.ndarray
) -> np.ndarray:
    """As `steadied`, given the screens. Where two frames have something, the later one shows."""
    picture = frame.copy()
    for number, each in enumerate(earlier):
        restore(picture, screen, each, len(earlier) - number, table)
    return picture
