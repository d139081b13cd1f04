"""From objects to cues: coarse facts, such as "a white thing just above the player, falling".

A cue is the number of a row in a table, found by hashing. Its upper bits hold how many objects
share its colour, and the number of the gate for its colour and kind. Lengths are in pixels of a
frame that is 160 wide and 200 high.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gym_protoobjects.jit import kernel

COLUMNS = (
    "red", "green", "blue", "x", "y", "area", "width", "height", "vx", "vy", "dx", "dy",
    "player", "scenery",
)  # fmt: skip
RED, GREEN, BLUE, X, Y, AREA, WIDTH, HEIGHT, VX, VY, DX, DY, PLAYER, SCENERY = range(len(COLUMNS))
ROW_BITS, COUNT_BITS, GATES = 16, 6, 512
# For each part of an action: the last three, the steps for which the last has been repeated, and
# those since the episode began.
_LAST, _SECOND, _THIRD, _REPEATS, _STEPS = range(MEMORY := 5)
FULL_SPEED = 0.15  # of `ObjectVelocityObservation`, which the velocities are read by

_ACROSS, _DOWN = 160, 200
_NEAR = 24  # Further from the player, small scenery is known by its place alone.
_LARGE = 48  # From this side on, a region is known by its own shape and not by its offset.
_MAX_COUNT = (1 << COUNT_BITS) - 1
_CROWD = 40  # Of one colour. Of more than this, only the near ones count.
_FEW = 2  # Of one colour. So little scenery is likely to matter, as a key or a door does.
_MOST_PER_OBJECT, _PER_PART, _PER_FRAME = 11, 3, 12
_MAX_REPEATS = 30
_UNKNOWN = -1
_BUCKETS = 256
_GATE_STRIDE = 23  # No fewer than the kinds of cue, and odd.
_ALONE = 0, 1
_MIXER, _HALF = np.uint64(0x2545F4914F6CDD1D), np.uint64(32)

(
    _LAST_ACTION, _PLAYER_X, _PLAYER_Y, _PLAYER_PLACE, _PLAYER_MOTION, _PLAYER_SIZE, _NO_PLAYER,
    _COMPANY, _OFFSET, _PLACE, _SHAPE, _ANY_OFFSET, _APPROACH, _ACROSS_MOTION, _DOWN_MOTION,
    _LOOMING, _REGION_X, _HELD, _REGION_SIZE, _ANY_NEAR, _KIND, _LAST_ACTIONS, _AGE,
) = range(23)  # fmt: skip


@kernel(forceinline=True)
def _hash(kind: int, a: int, b: int, c: int, d: int, size: int) -> int:
    key = np.uint64(kind + 1)  # Unsigned, as only those may overflow.
    for part in (a, b, c, d):
        key = (key ^ key >> _HALF) * _MIXER + np.uint64(part)
    key = (key ^ key >> _HALF) * _MIXER
    return int(np.int64((key >> _HALF) * np.uint64(size) >> _HALF))


@kernel(forceinline=True)
def _cue(kind: int, a: int, b: int, c: int, d: int, rows: int, peers: tuple[int, int]) -> int:
    """`peers` are the bucket of the object's colour, and how many objects share its weight."""
    gate, count = (_GATE_STRIDE * peers[0] + kind) % GATES, min(max(peers[1], 1), _MAX_COUNT)
    return _hash(kind, a, b, c, d, rows) | (count | gate << COUNT_BITS) << ROW_BITS


@kernel(forceinline=True)
def _warp(length: float, grain: float) -> float:
    """Even near zero and logarithmic beyond, so that bins are fine where it matters."""
    return math.copysign(math.log(np.float32(1 + abs(length) / grain)), length)


@kernel(forceinline=True)
def _bin(value: float) -> int:
    return math.floor(value + 0.5)


@kernel(forceinline=True)
def _sign(value: int) -> int:
    return (value > 0) - (value < 0)


@kernel(forceinline=True)
def _is_far(thing: NDArray, columns: NDArray) -> bool:
    return max(abs(thing[columns[DX]]) * _ACROSS, abs(thing[columns[DY]]) * _DOWN) > _NEAR


@kernel()
def remember(last: NDArray, action: NDArray) -> None:
    """Move the memory on by an action, which is a small whole number above 0 for each part."""
    for part in range(len(last)):
        repeats = min(last[part, _REPEATS] + 1, _MAX_REPEATS)
        last[part, _REPEATS] = repeats if action[part] == last[part, _LAST] else 0
        last[part, _THIRD], last[part, _SECOND] = last[part, _SECOND], last[part, _LAST]
        last[part, _LAST] = action[part]
        last[part, _STEPS] += 1


@kernel()
def find_cues(
    objects: NDArray, columns: NDArray, known: NDArray, grain: float, rows: int, last: NDArray
) -> NDArray[np.int32]:
    """Return the cues of one frame; none if an object is not finite.

    Args:
        objects: Float32 rows.
        columns: Where each of `COLUMNS` stands in them.
        known: The codes of the colours that are told apart; empty for all.
        grain: How far things move in a step, in pixels.
        rows: Of the table.
        last: What `remember` keeps; zeros at an episode's start.
    """
    cues = np.empty(_MOST_PER_OBJECT * len(objects) + _PER_PART * len(last) + _PER_FRAME, np.int32)
    codes, counts = np.empty(len(objects), np.int64), np.zeros(_BUCKETS, np.int64)
    crowds = np.zeros(_BUCKETS, np.int64)
    company, player = 0, -1
    for row in range(len(objects)):
        thing, code, total = objects[row], 0, 0.0
        for column in columns:
            total += thing[column]
        if not math.isfinite(total):
            return cues[:0]
        for channel in (RED, GREEN, BLUE):
            code |= _bin((thing[columns[channel]] + 1) * 127.5) << 8 * channel
        is_known = len(known) == 0
        for other in known:
            is_known |= other == code
        codes[row] = code = code if is_known else _UNKNOWN
        size = max((thing[columns[WIDTH]] + 1) * _ACROSS, (thing[columns[HEIGHT]] + 1) * _DOWN) / 2
        bucket = _hash(0, code, 0, 0, 0, _BUCKETS)
        if thing[columns[PLAYER]] > 0:
            player = row
        elif thing[columns[SCENERY]] > 0 and size < _LARGE and _is_far(thing, columns):
            crowds[bucket] += 1
        else:
            counts[bucket] += 1
            company |= (thing[columns[SCENERY]] <= 0) << bucket % 60

    # Without a clock, a critic takes whatever looks like the start for far from the end.
    age = _bin(4 * math.log2(1 + last[0, _STEPS] / 16))
    cues[0] = _cue(_AGE, age, 0, 0, 0, rows, _ALONE)
    size = 1
    for part in range(len(last)):
        action, held = last[part, _LAST], _bin(1.5 * math.log2(1 + last[part, _REPEATS]))
        before = last[part, _SECOND], last[part, _THIRD]
        cues[size] = _cue(_LAST_ACTION, part, action, 0, 0, rows, _ALONE)
        cues[size + 1] = _cue(_LAST_ACTIONS, part, action, before[0], before[1], rows, _ALONE)
        cues[size + 2] = _cue(_HELD, part, action, held, 0, rows, _ALONE)
        size += _PER_PART
    if player < 0:
        cues[size] = _cue(_NO_PLAYER, 0, 0, 0, 0, rows, _ALONE)
        size += 1

    for row in range(len(objects)):
        thing, code = objects[row], codes[row]
        bucket, is_scenery = _hash(0, code, 0, 0, 0, _BUCKETS), thing[columns[SCENERY]] > 0
        x, y = thing[columns[X]] * _ACROSS / 2, thing[columns[Y]] * _DOWN / 2
        w, h = (thing[columns[WIDTH]] + 1) * _ACROSS / 2, (thing[columns[HEIGHT]] + 1) * _DOWN / 2
        wide, high = math.log2(np.float32(w + 1e-3)), math.log2(np.float32(h + 1e-3))
        shape, exact_shape = _bin(wide) * 64 + _bin(high), _bin(4 * wide) * 256 + _bin(4 * high)
        if max(w, h) < _LARGE and counts[bucket] + crowds[bucket] <= _FEW:
            is_scenery = False
        if max(w, h) < _LARGE and _is_far(thing, columns):
            if is_scenery and crowds[bucket] <= _CROWD:
                place = _bin(x / 10), _bin(y / 10)
                cues[size] = _cue(
                    _PLACE, code, exact_shape, place[0], place[1], rows, (bucket, crowds[bucket])
                )
                size += 1
            if is_scenery or counts[bucket] > _CROWD:
                continue
        vx = _bin(2 * _warp(thing[columns[VX]] * FULL_SPEED * _ACROSS, grain / 2))
        vy = _bin(2 * _warp(thing[columns[VY]] * FULL_SPEED * _DOWN, grain / 2))
        heading = 3 * _sign(vx) + _sign(vy)
        if row == player:
            for kind, a, b, c in (
                (_PLAYER_X, _bin(x / 5), 0, 0),
                (_PLAYER_Y, _bin(y / 5), 0, 0),
                (_PLAYER_PLACE, _bin(x / 16), _bin(y / 16), 0),
                (_PLAYER_MOTION, vx, vy, 0),
                (_PLAYER_SIZE, exact_shape, 0, 0),
                (_COMPANY, _bin(x / 8), _bin(y / 8), company),
            ):
                cues[size] = _cue(kind, a, b, c, 0, rows, (bucket, 1))
                size += 1
            continue

        peers = bucket, max(counts[bucket], 1)
        area = _bin(8 * math.log2(np.float32(thing[columns[AREA]] + 1 + 1e-6)))
        if max(w, h) >= _LARGE:
            peers = bucket, peers[1] * (4 if is_scenery else 1)
            cues[size] = _cue(_REGION_X, code, _bin(x / 4), _bin(y / 25), 0, rows, peers)
            cues[size + 1] = _cue(_REGION_SIZE, code, area, _bin(x / 40), _bin(y / 25), rows, peers)
            size += 2
            if is_scenery:
                continue
        dx = _warp(thing[columns[DX]] * _ACROSS, 2 * grain)
        dy = _warp(thing[columns[DY]] * _DOWN, 2 * grain)
        cues[size] = _cue(_OFFSET, code, _bin(2.2 * dx), _bin(2.2 * dy), 0, rows, peers)
        size += 1
        if is_scenery:
            continue
        near_x, near_y = _bin(1.2 * dx), _bin(1.2 * dy)
        cues[size] = _cue(_PLACE, code, shape, _bin(x / 20), _bin(y / 20), rows, peers)
        cues[size + 1] = _cue(_ANY_OFFSET, shape, near_x, near_y, heading, rows, peers)
        cues[size + 2] = _cue(_LOOMING, code, _bin(1.7 * dx), _bin(2.5 * high), 0, rows, peers)
        cues[size + 3] = _cue(_ANY_NEAR, _bin(2.6 * dx), _bin(1.6 * dy), _sign(vy), 0, rows, peers)
        cues[size + 4] = _cue(_KIND, code + (area << 24), near_x, near_y, 0, rows, peers)
        size += 5
        if heading:
            cues[size] = _cue(_APPROACH, code, near_x, near_y, heading, rows, peers)
            cues[size + 1] = _cue(_ACROSS_MOTION, code, _bin(3 * dx), vx, _sign(vy), rows, peers)
            cues[size + 2] = _cue(_DOWN_MOTION, code, _bin(3 * dy), vy, _sign(vx), rows, peers)
            size += 3
    return cues[:size].copy()
