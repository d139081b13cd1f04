"""A set of objects as arrays of fixed size."""

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.kernels import AREA


@kernel()
def fill(objects: np.ndarray, padded: np.ndarray, mask: np.ndarray) -> None:
    """Copy objects in order into the zeroed `padded`, and set their places in `mask`."""
    for row in range(len(objects)):
        mask[row] = 1
        for column in range(objects.shape[1]):
            padded[row, column] = objects[row, column]


def largest(objects: np.ndarray, count: int) -> np.ndarray:
    """Rows of the `count` objects of largest area, in their usual order; ties go to the earlier."""
    return np.sort(np.argsort(-objects[:, AREA], kind="stable")[:count])


def pad(objects: np.ndarray, padded: np.ndarray, mask: np.ndarray) -> int:
    """Fill the zeroed `padded` and `mask` with the largest objects. Returns how many did not fit."""
    dropped = max(len(objects) - len(padded), 0)
    fill(objects[largest(objects, len(padded))] if dropped else objects, padded, mask)
    return dropped
