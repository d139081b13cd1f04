"""Following the player among the objects, and telling the scenery from the rest."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.colours import check_colour, pack, to_bytes
from gym_protoobjects.vision.kernels import BLUE, GREEN, HEIGHT, RED, WIDTH, X, Y

EGO_FEATURES = ("dx", "dy", "player", "scenery")
NOBODY = -1
MAX_SCENERY = 4000

# Places and lengths are in the units of x and y, in which the frame spans 2.
_MEASURES = ("x", "y", "width", "height", "across", "down")
LOOK: Any = np.dtype([("colour", np.int32), *((name, np.float32) for name in _MEASURES)])
_CELLS = 24  # along each side of the grid in which scenery is looked up
_SIZE_SLACK = 0.2  # the share by which a whole piece of scenery may shrink or shift
_ROUNDING = 1e-3

# What counts against an object's being the player. One that costs `_MAX_COST` is not.
_SIZE_COST = 1.5  # for each factor of e in width or in height
_ASTRAY_COST, _MAX_ASTRAY_COST = 10.0, 1.2  # for its way to where the player is usually found
_JUMP_COST, _MAX_JUMP_COST = 4.0, 1.0  # for its way to where the player was last
_SCENERY_COST, _COLOUR_COST, _MAX_COST = 2.4, 2.7, 3.3


def looks_of(name: str, rows: Sequence[Sequence[Any]]) -> np.ndarray:
    """Return `LOOK`s from rows of a colour and six numbers."""
    try:
        numbers = np.array([row[1:] for row in rows], np.float32).reshape(len(rows), 6)
    except TypeError, ValueError, KeyError:
        numbers = np.full((1, 6), np.nan)
    if not (np.isfinite(numbers).all() and (numbers[:, 2:4] > 0).all()):
        raise ValueError(
            f"{name} is written as [colour, x, y, width, height, across, down], got {rows!r:.80}"
        )
    if len(rows) > MAX_SCENERY:
        raise ValueError(f"{name} has {len(rows)} rows, over the limit of {MAX_SCENERY}")
    codes = pack(to_bytes(check_colour(name, row[0]) for row in rows))
    return np.array([*zip(codes, *numbers.T, strict=True)], LOOK)


def index_scenery(scenery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds, and rows such that cell i may hold ``rows[bounds[i] : bounds[i + 1]]``."""
    edges = np.linspace(-1, 1, _CELLS + 1)[:, None]
    spans = []
    for place, size, spread in (("y", "height", "down"), ("x", "width", "across")):
        reach = np.maximum(_SIZE_SLACK * scenery[size], scenery[spread]) + 2 * _ROUNDING
        spans.append((edges[:-1] <= scenery[place] + reach) & (edges[1:] >= scenery[place] - reach))
    cells, rows = np.nonzero((spans[0][:, None] & spans[1]).reshape(_CELLS**2, len(scenery)))
    return np.searchsorted(cells, np.arange(_CELLS**2 + 1)), scenery[rows]


@kernel(forceinline=True)
def _colour(objects: np.ndarray, row: int) -> int:
    code = 0
    for channel in (RED, GREEN, BLUE):
        code |= int((objects[row, channel] + 1) * 127.5 + 0.5) << 8 * channel
    return code


@kernel(forceinline=True)
def _cell(place: float) -> int:
    return min(max(int((place + 1) / 2 * _CELLS), 0), _CELLS - 1)


@kernel(forceinline=True)
def _is_scenery(objects: np.ndarray, row: int, bounds: np.ndarray, scenery: np.ndarray) -> bool:
    x, y, colour = objects[row, X], objects[row, Y], _colour(objects, row)
    width, height = objects[row, WIDTH] + 1, objects[row, HEIGHT] + 1
    cell = _cell(y) * _CELLS + _cell(x)
    for number in range(bounds[cell], bounds[cell + 1]):
        look = scenery[number]
        if look.colour == colour:
            across, down = abs(x - look.x) - _ROUNDING, abs(y - look.y) - _ROUNDING
            if across < look.across - _ROUNDING and down < look.down - _ROUNDING:
                return True  # A piece of it.
            slack_x, slack_y = _SIZE_SLACK * look.width, _SIZE_SLACK * look.height
            same_size = abs(width - look.width) <= slack_x and abs(height - look.height) <= slack_y
            if same_size and across <= slack_x and down <= slack_y:
                return True
    return False


@kernel()
def locate_player(objects: np.ndarray, fixed: np.ndarray, player: Any, place: np.ndarray) -> int:
    """Return the player's row, or `NOBODY`, and move `place` from where it was last to there."""
    found, least = NOBODY, _MAX_COST
    for row in range(len(objects)):
        x, y = objects[row, X], objects[row, Y]
        cost = _COLOUR_COST * (_colour(objects, row) != player.colour) + _SCENERY_COST * fixed[row]
        cost += min(_JUMP_COST * (abs(x - place[0]) + abs(y - place[1])), _MAX_JUMP_COST)
        if cost < least:
            astray = max(abs(x - player.x) - player.across, 0) + max(
                abs(y - player.y) - player.down, 0
            )
            cost += min(_ASTRAY_COST * astray, _MAX_ASTRAY_COST)
            wider, higher = (
                (objects[row, WIDTH] + 1) / player.width,
                (objects[row, HEIGHT] + 1) / player.height,
            )
            cost += _SIZE_COST * (abs(math.log(wider)) + abs(math.log(higher)))
            if cost < least:
                found, least = row, cost
    if found != NOBODY:
        place[0], place[1] = objects[found, X], objects[found, Y]
    return found


@kernel()
def mark_scenery(objects: np.ndarray, bounds: np.ndarray, scenery: np.ndarray) -> np.ndarray:
    """Say of each object whether it is scenery."""
    fixed = np.empty(len(objects), np.bool_)
    for row in range(len(objects)):
        fixed[row] = _is_scenery(objects, row, bounds, scenery)
    return fixed


@kernel()
def append_ego(
    objects: np.ndarray,
    player: np.ndarray,
    bounds: np.ndarray,
    scenery: np.ndarray,
    place: np.ndarray,
) -> np.ndarray:
    """Return `objects` with `EGO_FEATURES` appended. `player` holds one `LOOK`, or none."""
    count, width = objects.shape
    fixed = mark_scenery(objects, bounds, scenery)
    found = locate_player(objects, fixed, player[0], place) if len(player) else NOBODY
    result = np.empty((count, width + len(EGO_FEATURES)), np.float32)
    for row in range(count):
        for column in range(width):
            result[row, column] = objects[row, column]
        result[row, width] = (objects[row, X] - place[0]) / 2
        result[row, width + 1] = (objects[row, Y] - place[1]) / 2
        result[row, width + 2] = row == found
        result[row, width + 3] = fixed[row] and row != found
    return result
