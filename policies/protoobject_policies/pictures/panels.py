"""Captioned pictures side by side."""

from collections.abc import Container, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import FEATURES, Stages
from gym_protoobjects.vision.drawing import ATTENTION, OUTLINE, enlarge

PANEL_HEIGHT = 192  # Pixels, at least.
_CAPTION_HEIGHT, _GAP = 20, 4
_BACKGROUND, _INK, _FAINT = 32, (235, 235, 235), (150, 150, 150)
_FONT, _NUMBER_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.36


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
        cv2.putText(column, caption, (_GAP, 14), _FONT, 0.42, _INK, 1, cv2.LINE_AA)
        columns.append(column)
    return np.hstack(columns)


def number_boxes(
    picture: NDArray,
    boxes: NDArray,
    numbers: Sequence[int],
    player: int | None = None,
    scenery: Container[int] = (),
) -> None:
    """Draw boxes of left, top, width and height with their numbers. The scenery's are faint."""
    boxed = sorted(
        zip(numbers, boxes.round().astype(int).tolist(), strict=True),
        key=lambda x: x[0] not in scenery,
    )
    for number, (left, top, width, height) in boxed:
        colour = _FAINT if number in scenery else ATTENTION if number == player else OUTLINE
        cv2.rectangle(picture, (left - 1, top - 1), (left + width, top + height), colour)
        text = f"{number} player" if number == player else str(number)
        (wide, high), _ = cv2.getTextSize(text, _FONT, _NUMBER_SIZE, 1)
        x = min(max(left - 1, 0), picture.shape[1] - wide)
        y = top - 3 if top > high + 3 and height < len(picture) / 4 else top + high + 2
        cv2.rectangle(picture, (x, y - high - 1), (x + wide, y + 1), (0, 0, 0), cv2.FILLED)
        cv2.putText(picture, text, (x, y), _FONT, _NUMBER_SIZE, colour, 1, cv2.LINE_AA)
