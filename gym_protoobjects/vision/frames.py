"""From the many forms of an image to the one that kernels take: contiguous uint8 RGB."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from gym_protoobjects.vision.checks import crop_box, frame_size, one_of

MAX_SOURCE_PIXELS = 1 << 28  # of an image that is cropped or resized before the kernels see it
UINT8 = np.dtype(np.uint8)
OVERSHOOT = 0.01  # of the range; interpolation leaves float pixels slightly outside it
STACK_ADVICE = "Extract objects from single frames, and stack the padded form afterwards"


def is_channel_first(shape: tuple[int, ...]) -> bool:
    """Tell an image's layout from its shape, or raise ValueError if it is not one image."""
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
        return False
    if len(shape) == 3 and shape[0] in (1, 3):
        return True
    # (4, H, W) could be RGBA, but far more often it is Atari's four grey frames.
    if len(shape) >= 3:
        raise ValueError(
            f"shape {shape} looks like a stack of frames, not one image. {STACK_ADVICE}. "
            "If it is one RGBA image, put its channels last"
        )
    raise ValueError(f"an image has shape (H, W), (H, W, 1|3|4) or (1|3, H, W), got {shape}")


def refuse_stack_of_four(image: np.ndarray) -> None:
    """Raise ValueError if the last of four channels looks like a frame, and not like opacity."""
    first, second, third, last = np.moveaxis(image, -1, 0)
    if last.min() < last.max() and ((first == second).all() or (third == last).mean() > 0.5):
        raise ValueError(
            f"the image of shape {image.shape} looks like a stack of four grey frames. "
            f"{STACK_ADVICE}. If it is one RGBA image, drop its alpha channel"
        )


@lru_cache(maxsize=64)
def image_size(shape: tuple[int, ...]) -> tuple[int, int]:
    """The (height, width) of an image of this shape, checked against the limit for a source."""
    height, width = shape[1:] if is_channel_first(shape) else shape[:2]
    if not 1 <= height * width <= MAX_SOURCE_PIXELS:
        raise ValueError(
            f"the frame's height and width are {height} and {width}; "
            f"the limit is 1 to {MAX_SOURCE_PIXELS:,} pixels"
        )
    return height, width


def to_rgb(image: Any, white: float | None = None) -> np.ndarray:
    """Convert a grey, RGB or RGBA image, channels first or last, to uint8 (H, W, 3).

    Args:
        image: The image. Alpha is ignored.
        white: The value of full brightness. By default 255 for integers, otherwise 1.

    Returns:
        A writable C-contiguous array, which is `image` itself if that was one already.
    """
    image = np.asarray(image)
    if image.dtype.kind not in "buif":
        raise ValueError(f"an image must be an array of numbers, got dtype {image.dtype}")
    image_size(image.shape)
    if white is None:
        white = 255 if image.dtype.kind in "ui" else 1
    if image.dtype != UINT8 or white != 255:
        image = _to_bytes(image, white)
    if is_channel_first(image.shape):
        image = cv2.merge(list(image))
    if image.ndim == 2 or image.shape[2] == 1:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    if image.shape[2] == 4:
        return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
    return image if image.flags.carray else image.copy()


def _to_bytes(image: np.ndarray, white: float) -> np.ndarray:
    low, high = float(image.min()), float(image.max())
    if not -OVERSHOOT * white <= low <= high <= (1 + OVERSHOOT) * white:
        raise ValueError(
            f"{image.dtype} pixels must lie in [0, {white:g}], got {low:g} to {high:g}. "
            "Rescale the image, or convert it to uint8"
        )
    scaled = np.multiply(image, 255 / white, dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(UINT8)


def resize(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (height, width) bilinearly, in steps that shrink by at most half.

    A larger step would skip pixels, and with them small objects. Area averaging skips none either,
    but costs several times as much.
    """
    while frame.shape[:2] != size:
        height = max(size[0], (frame.shape[0] + 1) // 2)
        width = max(size[1], (frame.shape[1] + 1) // 2)
        frame = cv2.resize(frame, (width, height), interpolation=cv2.INTER_LINEAR)
    return frame


class FrameReader:
    """`to_rgb`, crop, `resize` and smooth, with next to no cost for frames that need none."""

    def __init__(self, size: tuple[int, int] | None, crop: Any = None, smooth: int = 1) -> None:
        self.size = None if size is None else frame_size("size", size)
        self.crop = crop_box(crop)
        self.smooth = one_of("smooth", smooth, (1, 3, 5))
        self._ready_shape: tuple[int, ...] | None = None

    def window(self, height: int, width: int) -> tuple[slice, slice]:
        """Return the rows and columns that are kept of an image of this size."""
        sides = self.crop or (None,) * 4
        rows, columns = range(height)[slice(*sides[:2])], range(width)[slice(*sides[2:])]
        lengths = (height, height, width, width)
        if not (rows and columns) or any(
            abs(x or 0) > n for x, n in zip(sides, lengths, strict=True)
        ):
            raise ValueError(f"crop={self.crop} does not fit a frame of {height}x{width}")
        return slice(rows.start, rows.stop), slice(columns.start, columns.stop)

    def read(self, image: Any) -> np.ndarray:
        """Return a frame that is safe to hand to a kernel."""
        if (
            type(image) is np.ndarray
            and image.shape == self._ready_shape
            and image.dtype == UINT8
            and image.flags.carray
        ):
            return image
        frame = to_rgb(image)
        if self.crop:
            frame = np.ascontiguousarray(frame[self.window(*frame.shape[:2])])
        frame = resize(frame, self.size or frame_size("the frame's size", frame.shape[:2]))
        if self.smooth > 1:
            return cv2.medianBlur(frame, self.smooth)
        self._ready_shape = None if self.crop else frame.shape
        return frame
