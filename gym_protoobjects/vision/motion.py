"""Following objects from one frame to the next."""

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.kernels import BLUE, GREEN, HEIGHT, NUM_FEATURES, RED, WIDTH, X, Y

VELOCITY_FEATURES = ("vx", "vy")
VX, VY = NUM_FEATURES, NUM_FEATURES + 1
FRAME_SPAN = 2  # positions run from -1 to 1
LOOKS = (RED, GREEN, BLUE, WIDTH, HEIGHT)
LOOKS_WEIGHT = 0.25  # growing by two pixels counts like moving by one
UNMATCHED = -1


@kernel(forceinline=True)
def _squared_distance(now: np.ndarray, row: int, before: np.ndarray, other: int) -> float:
    looks = 0.0
    for column in LOOKS:
        looks += (now[row, column] - before[other, column]) ** 2
    moved = (now[row, X] - before[other, X]) ** 2 + (now[row, Y] - before[other, Y]) ** 2
    return moved + LOOKS_WEIGHT * looks


@kernel()
def _match(now: np.ndarray, before: np.ndarray, reach: float) -> np.ndarray:
    """For each row of `before`, the nearest of the rows of `now` that have it as their nearest."""
    # Searching outwards in y, and no further than the best so far, spares most of the pairs.
    by_y = np.argsort(before[:, Y])
    ys = before[:, Y][by_y]
    successor = np.full(len(before), UNMATCHED)
    claim = np.full(len(before), np.inf)
    for row in range(len(now)):
        y = now[row, Y]
        middle = np.searchsorted(ys, y)
        nearest, best = UNMATCHED, reach**2
        for place, direction in ((middle, 1), (middle - 1, -1)):
            while 0 <= place < len(ys) and (ys[place] - y) ** 2 < best:
                distance = _squared_distance(now, row, before, by_y[place])
                if distance < best:
                    nearest, best = by_y[place], distance
                place += direction
        if nearest != UNMATCHED and best < claim[nearest]:
            successor[nearest], claim[nearest] = row, best
    return successor


@kernel()
def append_velocity(
    now: np.ndarray, before: np.ndarray, rows: int, full_speed: float, max_jump: float
) -> np.ndarray:
    """Return `now` with `VELOCITY_FEATURES` appended, padded with zeros to `rows` rows.

    Args:
        now: This frame's descriptors, (N, 11) with N <= rows.
        before: The previous frame's.
        rows: Rows of the result.
        full_speed: The movement, as a fraction of the frame, that gives a velocity of 1.
        max_jump: The largest movement, as a fraction of the frame, of one and the same object.
    """
    moving = np.zeros((rows, NUM_FEATURES + len(VELOCITY_FEATURES)), np.float32)
    for row in range(len(now)):
        for column in range(NUM_FEATURES):
            moving[row, column] = now[row, column]
    for other, row in enumerate(_match(now, before, FRAME_SPAN * max_jump)):
        if row != UNMATCHED:
            for position, velocity in ((X, VX), (Y, VY)):
                speed = (now[row, position] - before[other, position]) / (FRAME_SPAN * full_speed)
                moving[row, velocity] = min(max(speed, -1.0), 1.0)
    return moving
