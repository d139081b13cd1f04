"""Every stage of one extraction as an image, for people to look at."""

from dataclasses import dataclass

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
    runs = kernels.find_runs(frame, filters, bits)
    region_of_run, count = kernels.label(runs, connectivity)
    regions = kernels.measure(runs, region_of_run, count)
    kept = kernels.is_object.py_func(regions, min_side)  # type: ignore[attr-defined]
    row_of_region = np.where(kept, np.cumsum(kept) - 1, DROPPED).astype(np.int32)
    levels = _paint_colours(runs) >> (8 - bits)
    return Stages(
        frame=frame.copy(),
        convolved=_paint_colours(kernels.find_runs(frame, filters, 8)),
        quantised=np.linspace(0, 255, 1 << bits).round().astype(np.uint8)[levels],
        labels=row_of_region[_paint(runs, region_of_run) - (kernels.GAP_REGION + 1)],
        objects=kernels.describe(regions, height, width, bits, min_side),
        dropped_objects=kernels.describe(regions[~kept], height, width, bits, 1),
    )


def _paint(runs: kernels.Runs, values: np.ndarray) -> np.ndarray:
    """An image in which each run's pixels hold that run's value."""
    real = runs.colour != kernels.GAP_COLOUR
    band_heights = np.diff(runs.band_top)
    bands = np.repeat(values[real], np.diff(runs.start)[real]).reshape(len(band_heights), -1)
    return np.repeat(bands, band_heights, axis=0)


def _paint_colours(runs: kernels.Runs) -> np.ndarray:
    packed = _paint(runs, runs.colour)
    return np.dstack([(packed >> shift).astype(np.uint8) for shift in (0, 8, 16)])
