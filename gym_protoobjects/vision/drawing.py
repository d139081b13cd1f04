"""Pictures of objects and attention."""

from collections.abc import Iterable

import cv2
import numpy as np

from gym_protoobjects.vision.kernels import AREA, X, Y
from gym_protoobjects.vision.stages import Stages

OUTLINE = (0, 220, 255)
ATTENTION = (255, 200, 0)
DROPPED = (255, 0, 0)
TINT = 0.45  # the share of `ATTENTION` in an attended object's pixels
MARK_RADIUS = 0.025  # of the picture's shorter side
BACKDROP_SHARE = 0.02  # of the frame; larger objects are painted dark, so that small ones stand out
GOLDEN_RATIO = 0.618034  # steps of this many turns keep successive hues far apart


def enlarge(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scale an image or a label image to (height, width), keeping pixels sharp."""
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def draw_objects(
    picture: np.ndarray, stages: Stages, attended: Iterable[int] = (), outlines: bool = True
) -> np.ndarray:
    """Return a copy of `picture` with the objects outlined, and attended ones tinted and marked.

    Args:
        picture: uint8 RGB of any size, showing the same view as ``stages.frame``.
        stages: The frame's segmentation.
        attended: Rows of ``stages.objects``. Each gets a mark at its centroid.
        outlines: Whether to outline the objects that are not attended too.
    """
    rows = list(attended)
    if not all(0 <= row < len(stages.objects) for row in rows):
        raise IndexError(f"attended rows {rows} are not all among {len(stages.objects)} objects")
    height, width, _ = picture.shape
    labels = enlarge(stages.labels, (height, width))
    drawn = picture.copy()
    if outlines:
        drawn[_borders(labels)] = OUTLINE
    chosen = np.isin(labels, rows)
    drawn[chosen] = (1 - TINT) * picture[chosen] + TINT * np.array(ATTENTION)
    drawn[_borders(np.where(chosen, labels, -1))] = ATTENTION
    radius = max(round(MARK_RADIUS * min(height, width)), 2)
    for x, y in stages.objects[rows][:, [X, Y]]:
        centre = int((x + 1) / 2 * width), int((y + 1) / 2 * height)
        cv2.circle(drawn, centre, radius, (0, 0, 0), 3, cv2.LINE_AA)
        cv2.circle(drawn, centre, radius, (255, 255, 255), 1, cv2.LINE_AA)
    return drawn


def paint_labels(stages: Stages) -> np.ndarray:
    """A colour for each object, dark if it is large, and what `min_side` dropped in pure red."""
    rows = np.arange(len(stages.objects) + 1)
    share = (np.append(stages.objects[:, AREA], 0) + 1) / 2
    hue = 45 + 270 * (rows * GOLDEN_RATIO % 1)  # in degrees, keeping clear of red
    value = np.where(share > BACKDROP_SHARE, 0.25 + 0.12 * (rows % 3), 1)
    hsv = np.dstack([hue, np.full_like(hue, 0.6), value]).astype(np.float32)
    palette = (255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0]).astype(np.uint8)
    palette[-1] = DROPPED
    return palette[stages.labels]


def _borders(labels: np.ndarray) -> np.ndarray:
    """Pixels whose upper or left neighbour has another label."""
    borders = np.zeros(labels.shape, bool)
    borders[1:] = labels[1:] != labels[:-1]
    borders[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return borders
