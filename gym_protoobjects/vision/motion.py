"""Following objects from one frame to the next."""

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.kernels import BLUE, GREEN, HEIGHT, RED, WIDTH, X, Y

VELOCITY_FEATURES = ("vx", "vy")
FRAME_SPAN = 2  # positions run from -1 to 1
LOOKS = (RED, GREEN, BLUE, WIDTH, HEIGHT)
LOOKS_WEIGHT = 0.25  # growing by two pixels counts like moving by one
UNMATCHED = -1
MAX_RIVALS = 256  # the earlier objects, nearest first, among which an object finds its own


@kernel(forceinline=True)
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """Copy as much as fits. Assigning to a slice takes seconds longer to compile."""
    for column in range(min(len(source), len(target))):
        target[column] = source[column]


@kernel(forceinline=True)
def _squared_distance(now: np.ndarray, row: int, before: np.ndarray, other: int) -> float:
    looks = 0.0
    for column in LOOKS:
        looks += (now[row, column] - before[other, column]) ** 2
    moved = (now[row, X] - before[other, X]) ** 2 + (now[row, Y] - before[other, Y]) ** 2
    return moved + LOOKS_WEIGHT * looks


@kernel(forceinline=True)
def _cell(position: float, side: int) -> int:
    return min(max(int((position + 1) / FRAME_SPAN * side), 0), side - 1)


@kernel()
def match(now: np.ndarray, before: np.ndarray, reach: float) -> np.ndarray:
    """For each row of `before`, the nearest of the rows of `now` that have it as their nearest."""
    # Earlier objects are chained by the cell of a grid. Searching in rings round an object's own
    # cell, no further than the best so far, spares most of the pairs.
    side = int(np.sqrt(len(before))) + 1
    head, following = np.full((side, side), UNMATCHED), np.full(len(before), UNMATCHED)
    for other in range(len(before)):
        y, x = _cell(before[other, Y], side), _cell(before[other, X], side)
        head[y, x], following[other] = other, head[y, x]

    successor, claim = np.full(len(before), UNMATCHED), np.empty(len(before))
    for row in range(len(now)):
        own_y, own_x = _cell(now[row, Y], side), _cell(now[row, X], side)
        nearest, best, rivals = UNMATCHED, reach * reach, 0
        for ring in range(side):
            for y in range(max(own_y - ring, 0), min(own_y + ring + 1, side)):
                stride = 1 if abs(y - own_y) == ring else 2 * ring
                for x in range(own_x - ring, own_x + ring + 1, stride):
                    other = head[y, x] if 0 <= x < side else UNMATCHED
                    while other != UNMATCHED:
                        distance = _squared_distance(now, row, before, other)
                        if distance < best or (distance == best and other > nearest >= 0):
                            nearest, best = other, distance
                        other, rivals = following[other], rivals + 1
            # The way to the nearest side of the square that has been searched.
            across = (now[row, X] + 1) / FRAME_SPAN * side - own_x
            down = (now[row, Y] + 1) / FRAME_SPAN * side - own_y
            clearance = (ring + min(across, 1 - across, down, 1 - down)) * FRAME_SPAN / side
            if clearance * clearance > best or rivals >= MAX_RIVALS:
                break
        if nearest != UNMATCHED and (successor[nearest] == UNMATCHED or best < claim[nearest]):
            successor[nearest], claim[nearest] = row, best
    return successor


@kernel()
def append_velocity(
    now: np.ndarray, before: np.ndarray, full_speed: float, max_jump: float
) -> np.ndarray:
    """Return `now` with `VELOCITY_FEATURES` appended.

    Args:
        now: This frame's descriptors.
        before: The previous frame's.
        full_speed: The movement, as a fraction of the frame, that gives a velocity of 1.
        max_jump: The largest movement, as a fraction of the frame, of one and the same object.
    """
    columns = now.shape[1]
    moving = np.zeros((len(now), columns + len(VELOCITY_FEATURES)), np.float32)
    for row in range(len(now)):
        copy_row(now[row], moving[row])
    for other, row in enumerate(match(now, before, FRAME_SPAN * max_jump)):
        if row != UNMATCHED:
            for position, velocity in ((X, columns), (Y, columns + 1)):
                speed = (now[row, position] - before[other, position]) / (FRAME_SPAN * full_speed)
                moving[row, velocity] = min(max(speed, -1.0), 1.0)
    return moving
