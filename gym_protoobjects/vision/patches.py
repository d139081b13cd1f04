"""The patch baseline's tokens (Tang, Nguyen and Ha, 2020)."""

import numpy as np
from numba import uint64 as at
from numpy.typing import ArrayLike

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.checks import frame_size, whole_number
from gym_protoobjects.vision.frames import FrameReader

MAX_VALUES = 1 << 28  # in one frame's tokens, which is a gigabyte


@kernel()
def _cut(frame: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    pixels = frame.ravel().astype(np.float32)
    pixels /= np.float32(255)
    span, pitch = 3 * side, 3 * frame.shape[1]
    tokens = np.empty((len(corners), side * span), np.float32)
    for token in range(len(corners)):
        top, left = corners[token, 0], corners[token, 1]
        for row in range(side):
            source = (top + row) * pitch + 3 * left
            for offset in range(span):
                tokens[token, at(row * span + offset)] = pixels[at(source + offset)]
    return tokens


class PatchExtractor:
    """Cut a frame into square patches, each flattened as row, column, channel, in [0, 1].

    Attributes:
        shape: The shape of a frame's tokens: (patches, 3 * patch_size**2), in raster order.
        centres: float32 (patches, 2), each patch's central row and column in pixels.
    """

    def __init__(self, size: tuple[int, int], patch_size: int, stride: int) -> None:
        self.size = frame_size("size", size)
        self.patch_size = whole_number("patch_size", patch_size, 1, min(self.size))
        self.stride = whole_number("stride", stride, 1, max(self.size))
        rows, columns = (np.arange(0, n - self.patch_size + 1, self.stride) for n in self.size)
        self.shape = (len(rows) * len(columns), 3 * self.patch_size**2)
        if self.shape[0] * self.shape[1] > MAX_VALUES:
            raise ValueError(
                f"tokens of shape {self.shape} exceed {MAX_VALUES:,} values; raise stride"
            )
        self._corners = np.dstack(np.meshgrid(rows, columns, indexing="ij")).reshape(-1, 2)
        self._reader = FrameReader(self.size)
        self.centres = (self._corners + (self.patch_size - 1) / 2).astype(np.float32)

    def __call__(self, frame: ArrayLike) -> np.ndarray:
        """Return a new float32 array of tokens."""
        return _cut(self._reader.read(frame), self._corners, self.patch_size)
