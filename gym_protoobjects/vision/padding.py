"""Sets of objects as arrays of fixed size."""

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.checks import MAX_PIXELS
from gym_protoobjects.vision.kernels import AREA, NUM_FEATURES

AREA_STEP = 1 / MAX_PIXELS  # two different areas are further apart than this


@kernel()
def _count_above(objects: np.ndarray, area: float) -> int:
    count = 0
    for row in range(len(objects)):
        count += objects[row, AREA] > area
    return count


@kernel()
def pad(objects: np.ndarray, padded: np.ndarray, mask: np.ndarray) -> int:
    """Fill the zeroed `padded` and `mask` with the largest objects, in their usual order.

    Of equal areas the earlier are kept. Returns how many objects did not fit.
    """
    dropped = max(len(objects) - len(padded), 0)
    # Areas above `high` all fit, and those above `low` share the places that are left. Bisection
    # finds the two; Numba's sort or partition would take seconds to compile.
    low, high, left = -2.0, 1.0, len(padded)
    while dropped and left and high - low > AREA_STEP:
        middle = (low + high) / 2
        count = _count_above(objects, middle)
        if count > len(padded):
            low = middle
        else:
            high, left = middle, len(padded) - count
    place = 0
    for row in range(len(objects)):
        if objects[row, AREA] <= high:
            if objects[row, AREA] <= low or not left:
                continue
            left -= 1
        for column in range(objects.shape[1]):
            padded[place, column] = objects[row, column]
        mask[place] = 1
        place += 1
    return dropped


def padded_form(objects: np.ndarray, size: int) -> tuple[dict[str, np.ndarray], int]:
    """Return the entries "objects" and "mask", and how many objects did not fit."""
    padded, mask = np.zeros((size, NUM_FEATURES), np.float32), np.zeros(size, np.int8)
    return {"objects": padded, "mask": mask}, pad(objects, padded, mask)


@kernel()
def pad_batch(
    objects: np.ndarray, bounds: np.ndarray, padded: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """`pad` each ``objects[bounds[i] : bounds[i + 1]]`` into ``padded[i]`` and ``mask[i]``."""
    dropped = np.empty(len(padded), np.int64)
    for i in range(len(padded)):
        dropped[i] = pad(objects[bounds[i] : bounds[i + 1]], padded[i], mask[i])
    return dropped
