"""Every stage of one extraction as an image, for people to look at."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from gym_protoobjects.vision import kernels
from gym_protoobjects.vision.colours import unpack

DROPPED = -1  # the label of pixels in regions that were dropped


@dataclass(frozen=True)
class Stages:
    """What each stage made of one frame.

    Attributes:
        frame: uint8 (H, W, 3), after any crop, resize and smoothing.
        convolved: uint8 (H, W, 3), the convolution's output clipped to the range of a picture.
        quantised: uint8 (H, W, 3), with the levels spread over 0 to 255.
        labels: int32 (H, W), each pixel's row in `objects`, or -1 where its region was dropped.
        objects: float32 (N, 11), the descriptors.
        dropped_objects: float32 (M, 11), descriptors of the regions that were dropped.
        boxes: int32 (N, 4), each object's left, top, width and height in `frame`.
    """

    frame: np.ndarray
    convolved: np.ndarray
    quantised: np.ndarray
    labels: np.ndarray
    objects: np.ndarray
    dropped_objects: np.ndarray
    boxes: np.ndarray

    @property
    def dropped(self) -> np.ndarray:
        """Boolean (H, W), true for the pixels that were dropped."""
        return self.labels == DROPPED


def run_stages(
    frame: np.ndarray,
    filters: np.ndarray,
    tables: kernels.Tables,
    bits: int,
    connectivity: int,
    choose: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray | None, np.ndarray]],
) -> Stages:
    """Run the stages of `kernels.extract` one by one, and paint what passes between them."""
    height, width, _ = frame.shape
    workspace = kernels.make_workspace(height, width)
    convolved = unpack(quantise(frame, filters, kernels.NO_TABLES, 8))
    shades = np.linspace(0, 255, 1 << bits).round().astype(np.uint8)

    runs = kernels.scan(frame, filters, tables, bits, connectivity, workspace)
    regions = kernels.measure(runs, *kernels.label(runs, 1, workspace))
    owners, chosen = choose(regions, workspace)
    owners = np.arange(len(regions)) if owners is None else owners
    row_of_region = np.full(len(regions), DROPPED, np.int32)
    row_of_region[chosen] = np.arange(len(chosen))
    is_whole = regions["right"] > regions["left"]
    dropped = np.flatnonzero((row_of_region == DROPPED) & is_whole).astype(np.int32)
    return Stages(
        frame=frame.copy(),
        convolved=convolved,
        quantised=cv2.LUT(unpack(_paint(runs, runs.colour)), np.repeat(shades, 256 >> bits)),
        labels=_paint(runs, row_of_region[owners[runs.parent]]),
        objects=kernels.describe(regions, chosen, height, width, bits),
        dropped_objects=kernels.describe(regions, dropped, height, width, bits),
        boxes=boxes_of(regions[chosen]),
    )


def boxes_of(regions: np.ndarray) -> np.ndarray:
    """Return each region's left, top, width and height."""
    left, top = regions["left"], regions["top"]
    return np.column_stack([left, top, regions["right"] - left, regions["bottom"] - top])


def quantise(
    frame: np.ndarray, filters: np.ndarray, tables: kernels.Tables, bits: int
) -> np.ndarray:
    """Return the code of each pixel's colour after the convolution and the quantisation."""
    runs = kernels.scan(frame, filters, tables, bits, 8, kernels.make_workspace(*frame.shape[:2]))
    return _paint(runs, runs.colour)


def _paint(runs: kernels.Runs, values: np.ndarray) -> np.ndarray:
    """An image in which each run's pixels hold that run's value."""
    band, column = np.divmod(runs.start, 1 << kernels.BAND_SHIFT)
    bands = np.repeat(values, np.diff(band * runs.width + column)).reshape(-1, runs.width)
    return np.repeat(bands, np.diff(runs.band_top), axis=0)
