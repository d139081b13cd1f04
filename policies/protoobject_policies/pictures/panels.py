"""Captioned pictures side by side."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import FEATURES, Stages
from gym_protoobjects.vision.drawing import enlarge

PANEL_HEIGHT = 192  # Pixels, at least.
_CAPTION_HEIGHT, _GAP = 20, 4
_BACKGROUND, _INK = 32, (235, 235, 235)


def panel(picture: NDArray, height: int = PANEL_HEIGHT) -> NDArray:
    """Enlarge a picture by a whole factor, to at least `height`."""
    zoom = -(-height // len(picture))
    return enlarge(picture, (zoom * picture.shape[0], zoom * picture.shape[1]))


def stage_panels(stages: Stages, height: int = PANEL_HEIGHT) -> dict[str, NDArray]:
    """Return the first three of the paper's four panels."""
    pictures = {
        "frame": stages.frame,
        "convolution": stages.convolved,
        "quantisation": stages.quantised,
    }
    return {caption: panel(picture, height) for caption, picture in pictures.items()}


def largest_rows(stages: Stages, count: int | None) -> NDArray:
    """Return the rows of the `count` largest objects in order: those that the padded form keeps."""
    return np.sort(np.argsort(-stages.objects[:, FEATURES.index("area")], kind="stable")[:count])


def side_by_side(panels: Mapping[str, NDArray]) -> NDArray:
    """Join panels of one height, each under its caption."""
    columns = []
    for caption, picture in panels.items():
        margins = ((_CAPTION_HEIGHT, _GAP), (_GAP // 2, _GAP // 2), (0, 0))
        column = np.pad(picture, margins, constant_values=_BACKGROUND)
        cv2.putText(
            column, caption, (_GAP, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _INK, 1, cv2.LINE_AA
        )
        columns.append(column)
    return np.hstack(columns)
