"""Captioned pictures side by side."""

from collections.abc import Container, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from gym_protoobjects import FEATURES, Stages
from gym_protoobjects.vision.drawing import ATTENTION, OUTLINE, enlarge

_CAPTION_HEIGHT, _GAP = 20, 4
_BACKGROUND, _INK, _FAINT = 32, (235, 235, 235), (150, 150, 150)
_FONT, _NUMBER_SIZE, _CAPTION_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.36, 0.42


def panel(picture: NDArray, height: int) -> NDArray:
    """Enlarge a picture by a whole factor, to at least `height`."""
    zoom = -(-height // len(picture))
    return enlarge(picture, (zoom * picture.shape[0], zoom * picture.shape[1]))


def stage_panels(stages: Stages, height: int) -> dict[str, NDArray]:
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


def captioned(picture: NDArray, caption: str, size: float = _CAPTION_SIZE) -> NDArray:
    """Return a picture under a line of text."""
    room = round(_CAPTION_HEIGHT * size / _CAPTION_SIZE)
    margins = ((room, _GAP), (_GAP // 2, _GAP // 2), (0, 0))
    framed = np.pad(picture, margins, constant_values=_BACKGROUND)
    cv2.putText(framed, caption, (_GAP, round(0.7 * room)), _FONT, size, _INK, 1, cv2.LINE_AA)
    return framed


def fitted(picture: NDArray, height: int) -> NDArray:
    """Return the picture, with background below it down to `height`."""
    return np.pad(
        picture, ((0, height - len(picture)), (0, 0), (0, 0)), constant_values=_BACKGROUND
    )


def tag(
    picture: NDArray, text: str, box: Sequence[int], colour: tuple, size: float, below: bool = False
) -> None:
    """Write on black just above a box of left, top, width and height; a large one has it inside."""
    left, top, _, height = box
    (wide, high), _ = cv2.getTextSize(text, _FONT, size, 1)
    x = min(max(left - 1, 0), picture.shape[1] - wide)
    y = top + high + 2
    if height < len(picture) / 4:
        fits_below = top + height + high + 4 < len(picture)
        y = top + height + high + 3 if top <= high + 3 or (below and fits_below) else top - 3
    cv2.rectangle(picture, (x, y - high - 1), (x + wide, y + 1), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), _FONT, size, colour, 1, cv2.LINE_AA)


def side_by_side(panels: Mapping[str, NDArray]) -> NDArray:
    """Join panels of one height, each under its caption."""
    return np.hstack([captioned(picture, caption) for caption, picture in panels.items()])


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
        tag(picture, text, (left, top, width, height), colour, _NUMBER_SIZE)
