"""The eye: a sharp fovea inside two ever coarser rings (Hazan, Harel and Meir, section II)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.checks import whole_number

STRIDES = (1, 2, 4)  # pixels between two samples, from the fovea outwards
MAX_FOVEA = 255  # samples a side
_FAR = 1e9  # pixels; a gaze beyond it would overflow an index, and sees the same black


@kernel()
def _sample(images: NDArray, gazes: NDArray, out: NDArray) -> None:
    count, height, width, channels = images.shape
    side = out.shape[2]
    for n in range(count):
        x = math.floor(min(max(gazes[n, 0], -_FAR), _FAR) + 0.5)
        y = math.floor(min(max(gazes[n, 1], -_FAR), _FAR) + 0.5)
        for scale, stride in enumerate(STRIDES):
            left, top = x - stride * (side // 2), y - stride * (side // 2)
            first, last = _inside(left, stride, side, width)
            for i in range(*_inside(top, stride, side, height)):
                row = np.uint64(top + stride * i)  # Unsigned spares Numba's test for negatives.
                for channel in range(channels):
                    for j in range(first, last):
                        pixel = images[n, row, np.uint64(left + stride * j), channel]
                        out[n, scale, i, np.uint64(j), channel] = pixel / np.float32(255)


@kernel(inline="always")
def _inside(start: int, stride: int, side: int, extent: int) -> tuple[int, int]:
    """The range of samples along one axis that fall on the image."""
    return max(0, -(start // stride)), min(side, -((start - extent) // stride))


def check_fovea(fovea: Any) -> int:
    """Return the fovea's side, if it has a central pixel for the gaze to rest on."""
    if whole_number("fovea", fovea, 1, MAX_FOVEA) % 2 == 0:
        raise ValueError(f"fovea must be odd, so that it has a centre, got {fovea}")
    return int(fovea)


def check_saccades(saccades: ArrayLike, shape: tuple[int, ...]) -> NDArray:
    """Return movements of the gaze as an array of this shape."""
    moves = np.asarray(saccades, np.float64)
    if moves.shape != shape or not np.isfinite(moves).all():
        raise ValueError(f"saccade must be finite (x, y) of shape {shape}, got {saccades!r:.80}")
    return moves


def glimpse(images: NDArray, gazes: ArrayLike, fovea: int) -> NDArray[np.float32]:
    """Read `fovea` x `fovea` single pixels around each gaze, at each of the three strides.

    Args:
        images: uint8, (N, H, W) or (N, H, W, channels).
        gazes: (N, 2), each an (x, y) in pixels from the centre of the top left pixel. It is
            rounded, and may lie outside the image, where all is black.
        fovea: An odd number of samples a side.

    Returns:
        Values in [0, 1], of shape (N, 3, fovea, fovea), and then the channels if there are any.
    """
    gazes = np.ascontiguousarray(gazes, np.float64)
    if images.dtype != np.uint8 or images.ndim not in (3, 4) or gazes.shape != (len(images), 2):
        raise ValueError(
            "expected uint8 images (N, H, W[, channels]) and gazes (N, 2), "
            f"got {images.dtype} {images.shape} and {gazes.shape}"
        )
    out = np.zeros((len(images), len(STRIDES), fovea, fovea, *images.shape[3:]), np.float32)
    if images.ndim == 3:
        _sample(images[..., None], gazes, out[..., None])
    else:
        _sample(images, gazes, out)
    return out


def glimpse_offsets(fovea: int) -> NDArray[np.int64]:
    """Return each sample's (x, y) from the gaze, of shape (3, fovea, fovea, 2)."""
    steps = np.arange(fovea) - fovea // 2
    return np.multiply.outer(STRIDES, np.stack(np.meshgrid(steps, steps), axis=-1))
