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


@kernel(forceinline=True)
def _strip(y: float, strips: int) -> int:
    return min(max(int((y + 1) / FRAME_SPAN * strips), 0), strips - 1)


@kernel()
def match(now: np.ndarray, before: np.ndarray, reach: float) -> np.ndarray:
    """For each row of `before`, the nearest of the rows of `now` that have it as their nearest."""
    # Earlier objects are chained by horizontal strip. Searching outwards from an object's own
    # strip, no further than the best so far, spares most of the pairs.
    strips = len(before) + 1
    head, following = np.full(strips, UNMATCHED), np.full(len(before), UNMATCHED)
    for other in range(len(before)):
        strip = _strip(before[other, Y], strips)
        head[strip], following[other] = other, head[strip]

    successor, claim = np.full(len(before), UNMATCHED), np.empty(len(before))
    for row in range(len(now)):
        own = _strip(now[row, Y], strips)
        nearest, best = UNMATCHED, reach * reach
        for step in range(2 * strips):
            offset = (step + 1) // 2  # 0, 1, 1, 2, 2, ... on alternate sides
            strip = own + offset if step % 2 else own - offset
            clearance = max(offset - 1, 0) * FRAME_SPAN / strips
            if clearance * clearance >= best:
                break
            other = head[strip] if 0 <= strip < strips else UNMATCHED
            while other != UNMATCHED:
                distance = _squared_distance(now, row, before, other)
                if distance < best:
                    nearest, best = other, distance
                other = following[other]
        if nearest != UNMATCHED and (successor[nearest] == UNMATCHED or best < claim[nearest]):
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
    for other, row in enumerate(match(now, before, FRAME_SPAN * max_jump)):
        if row != UNMATCHED:
            for position, velocity in ((X, VX), (Y, VY)):
                speed = (now[row, position] - before[other, position]) / (FRAME_SPAN * full_speed)
                moving[row, velocity] = min(max(speed, -1.0), 1.0)
    return moving
