"""Every stage of one extraction as an image, for people to look at."""

from dataclasses import dataclass

import cv2
import numpy as np

from gym_protoobjects.vision import kernels

DROPPED = -1  # the label of pixels in regions that `min_side` dropped


@dataclass(frozen=True)
class Stages:
    """What each stage made of one frame.

    Attributes:
        frame: uint8 (H, W, 3), after any resize.
        convolved: uint8 (H, W, 3), the convolution's output clipped to the range of a picture.
        quantised: uint8 (H, W, 3), with the levels spread over 0 to 255.
        labels: int32 (H, W), each pixel's row in `objects`, or -1 where its region was dropped.
        objects: float32 (N, 11), the descriptors.
        dropped_objects: float32 (M, 11), descriptors of the regions that `min_side` dropped.
    """

    frame: np.ndarray
    convolved: np.ndarray
    quantised: np.ndarray
    labels: np.ndarray
    objects: np.ndarray
    dropped_objects: np.ndarray

    @property
    def dropped(self) -> np.ndarray:
        """Boolean (H, W), true for the pixels that `min_side` dropped."""
        return self.labels == DROPPED


def trace(
    frame: np.ndarray, filters: np.ndarray, bits: int, connectivity: int, min_side: int
) -> Stages:
    """Run the stages of `kernels.extract` one by one, and paint what passes between them."""
    height, width, _ = frame.shape
    workspace = kernels.make_workspace(height, width)
    runs = kernels.scan(frame, filters, 8, connectivity, workspace)
    packed = _paint(runs, runs.colour)
    convolved = cv2.cvtColor(packed.view(np.uint8).reshape(height, width, 4), cv2.COLOR_RGBA2RGB)
    shades = np.linspace(0, 255, 1 << bits).round().astype(np.uint8)

    runs = kernels.scan(frame, filters, bits, connectivity, workspace)
    regions = kernels.measure(runs, *kernels.label(runs, 1, workspace))
    chosen = kernels.select(regions, min_side, workspace)
    row_of_region = np.full(len(regions), DROPPED, np.int32)
    row_of_region[chosen] = np.arange(len(chosen))
    dropped = np.flatnonzero(row_of_region == DROPPED).astype(np.int32)
    return Stages(
        frame=frame.copy(),
        convolved=convolved,
        quantised=cv2.LUT(convolved, np.repeat(shades, 256 >> bits)),
        labels=_paint(runs, row_of_region[runs.parent]),
        objects=kernels.describe(regions, chosen, height, width, bits),
        dropped_objects=kernels.describe(regions, dropped, height, width, bits),
    )


def _paint(runs: kernels.Runs, values: np.ndarray) -> np.ndarray:
    """An image in which each run's pixels hold that run's value."""
    band, column = np.divmod(runs.start, 1 << kernels.BAND_SHIFT)
    bands = np.repeat(values, np.diff(band * runs.width + column)).reshape(-1, runs.width)
    return np.repeat(bands, np.diff(runs.band_top), axis=0)
