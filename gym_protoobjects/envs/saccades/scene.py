"""Where the image and the distractor lie on the canvas."""

import math

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.checks import whole_number

DISTRACTORS = (None, "fixed", "random")
MAX_CANVAS = 4096  # pixels a side
# In units of the image's longer side. An MNIST digit fills 20 of its 28 pixels.
_SQUARE_SIDE = 20 / 28
_DISTRACTOR_CANVAS = 80 / 28


@kernel()
def _fill_squares(canvases: NDArray, corners: NDArray, side: int) -> None:
    for n in range(len(canvases)):
        left, top = corners[n]
        canvases[n, top : top + side, left : left + side] = 255


class Scene:
    """An image at the centre of a black canvas, and perhaps a white square that touches it.

    Attributes:
        shape: The canvas's (H, W), and then its channels if it has any.
        centre: The image's central (x, y).
        box: The image's (rows, columns), as slices of the canvas.
        content: The corners ((left, top), (right, bottom)) of the box outside which all is black.
    """

    def __init__(self, image: tuple[int, ...], canvas: int | None, distractor: str | None) -> None:
        if distractor not in DISTRACTORS:
            raise ValueError(f"distractor must be one of {DISTRACTORS}, got {distractor!r}")
        self._distractor = distractor
        self._size = np.array([image[1], image[0]])
        longer = max(image[:2])
        self._square = round(longer * _SQUARE_SIDE) if distractor else 0
        if canvas is None and distractor:
            canvas = math.ceil(longer * _DISTRACTOR_CANVAS)
        self.shape = image
        if canvas is not None:
            side = whole_number("canvas", canvas, longer + 2 * self._square, MAX_CANVAS)
            self.shape = (side, side, *image[2:])
        self._corner = (np.array([self.shape[1], self.shape[0]]) - self._size) // 2
        self.centre = self._corner + (self._size - 1) / 2
        (left, top), (right, bottom) = self._corner, self._corner + self._size
        self.box = (slice(top, bottom), slice(left, right))
        self.content = (self._corner - self._square, self._corner + self._size + self._square)

    def compose(self, images: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
        """Return a canvas for each image."""
        if images.shape[1:] == self.shape:
            return images
        canvases = np.zeros((len(images), *self.shape), np.uint8)
        canvases[:, *self.box] = images
        if self._distractor:
            angles = np.zeros(len(images))
            if self._distractor == "random":
                angles = rng.uniform(0, 2 * np.pi, len(images))
            heading = np.column_stack([np.cos(angles), np.sin(angles)])
            # Out along the heading until the square just clears the image.
            offsets = (
                heading / abs(heading).max(axis=1, keepdims=True) * (self._size + self._square)
            )
            corners = self._corner + np.rint((self._size - self._square + offsets) / 2)
            _fill_squares(canvases, corners.astype(np.int64), self._square)
        return canvases
