"""Walls and markings that never move, which are kept apart from whatever touches them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.colours import check_colours
from gym_protoobjects.vision.kernels import FIXED, MAX_SIDE, NO_COLOUR, REDRAWN
from gym_protoobjects.vision.lanes import LANES

MAX_BOXES = 2000
Fixtures = dict[str, list[list[int]]]


def check_fixtures(fixtures: Any) -> Fixtures | None:
    """Return the option as plain values: for each colour, boxes of [top, bottom, left, right]."""
    if fixtures is None:
        return None
    try:
        boxes = [np.array(each, ndmin=2).reshape(len(each), 4) for each in fixtures.values()]
    except AttributeError, TypeError, ValueError:
        raise ValueError(
            f"fixtures must map colours to boxes of [top, bottom, left, right]: {fixtures!r:.80}"
        ) from None
    if sum(map(len, boxes)) > MAX_BOXES:
        raise ValueError(f"fixtures has over {MAX_BOXES} boxes")
    return {
        colour: [[whole_number("a fixture's side", x, 0, MAX_SIDE) for x in box] for box in each]
        for colour, each in zip(check_colours("fixtures", fixtures), boxes, strict=True)
    }


def paint_fixtures(
    boxes: Mapping[int, list[list[int]]], height: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return what `kernels.scan` needs to know of the fixtures, which come by their colour's code.

    That is each pixel's code, and `FIXED` and `REDRAWN` for each stretch of `LANES` pixels and, in
    a last column, for each row.
    """
    codes = np.full((height, -(-width // LANES) * LANES), NO_COLOUR, np.int32)
    for code, each in boxes.items():
        for top, bottom, left, right in each:
            codes[top:bottom, left:right] = code
    stretches = codes.reshape(height, -1, LANES)
    changed = np.diff(stretches, axis=0, prepend=NO_COLOUR).any(axis=2)
    marks = FIXED * (stretches != NO_COLOUR).any(axis=2) | REDRAWN * changed
    return codes, np.column_stack([marks, np.bitwise_or.reduce(marks, axis=1)]).astype(np.uint8)
