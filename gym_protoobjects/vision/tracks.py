"""Giving each object a number that lasts from frame to frame."""

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.kernels import BLUE, GREEN, NUM_FEATURES, RED, X, Y
from gym_protoobjects.vision.motion import FRAME_SPAN, UNMATCHED, copy_row, match

LOST_FRAMES = 30  # for which an object may be hidden and keep its number
# Objects choose in rounds, so that a newcomer cannot take the number of one that is where it should
# be. A round has a reach, as a share of the frame, and trusts a track's velocity or does not.
_ROUNDS = ((0.015, True), (0.06, True), (0.06, False), (0.12, True), (0.25, False))
_NEAR = 0.06  # beyond this reach, an object must have kept its colour
_INERTIA = 0.5  # the share of an object's velocity that a new step leaves as it was

_TRACK = np.dtype(
    [
        ("id", np.int64),
        ("object", np.float32, NUM_FEATURES),  # as last seen
        ("velocity", np.float32, 2),
        ("unseen", np.int64),  # frames since then
    ]
)


class Tracker:
    """Call it on each frame's objects in turn, and get their ids. Those count from 1.

    Example:
        >>> track = Tracker()
        >>> [track(np.zeros((1, 11), np.float32)).tolist() for _ in range(2)]
        [[1], [1]]
    """

    def __init__(self) -> None:
        self.count = 0
        self.forget()

    def forget(self) -> None:
        """Take every object of the next frame for new."""
        self._tracks = np.zeros(0, _TRACK)

    def __call__(self, objects: np.ndarray) -> np.ndarray:
        known = len(self._tracks)
        tracks = np.zeros(known + len(objects), _TRACK)
        tracks[:known] = self._tracks
        objects = np.ascontiguousarray(objects, np.float32)
        ids, kept, self.count = _follow(tracks, known, objects, self.count)
        self._tracks = tracks[:kept]
        return ids


@kernel()
def _follow(
    tracks: np.ndarray, known: int, objects: np.ndarray, count: int
) -> tuple[np.ndarray, int, int]:
    """Bring the `known` tracks up to date, in an array with room for a new one for each object.

    Returns the objects' ids, the number of tracks that remain, and the last id given out.
    """
    ids = np.zeros(len(objects), np.int64)
    for place in range(known):
        tracks[place]["unseen"] += 1
    for reach, is_steady in _ROUNDS:
        _choose(tracks[:known], objects, ids, reach, is_steady)
    kept = 0
    for place in range(known):
        if tracks[place]["unseen"] < LOST_FRAMES:
            tracks[kept], kept = tracks[place], kept + 1
    for row in range(len(objects)):
        if not ids[row]:
            track, kept, count = tracks[kept], kept + 1, count + 1
            track["id"] = ids[row] = count
            track["unseen"] = track["velocity"][0] = track["velocity"][1] = 0
            copy_row(objects[row], track["object"])
    return ids, kept, count


@kernel()
def _choose(
    tracks: np.ndarray, objects: np.ndarray, ids: np.ndarray, reach: float, is_steady: bool
) -> None:
    """One round, between the objects that have no id yet and the tracks that are still free."""
    rows = [row for row in range(len(ids)) if not ids[row]]
    free = [place for place in range(len(tracks)) if tracks[place]["unseen"]]
    if not rows or not free:
        return
    now = np.empty((len(rows), NUM_FEATURES), np.float32)
    before = np.empty((len(free), NUM_FEATURES), np.float32)
    for i, row in enumerate(rows):
        copy_row(objects[row], now[i])
    for i, place in enumerate(free):
        copy_row(tracks[place]["object"], before[i])
        if is_steady:
            before[i, X], before[i, Y] = _expected(tracks[place])
    for i, found in enumerate(match(now, before, FRAME_SPAN * reach)):
        if found == UNMATCHED or (reach > _NEAR and not _same_colour(now[found], before[i])):
            continue
        track = tracks[free[i]]
        x, y = _expected(track)
        track["velocity"][0] += (1 - _INERTIA) * (now[found, X] - x) / track["unseen"]
        track["velocity"][1] += (1 - _INERTIA) * (now[found, Y] - y) / track["unseen"]
        track["unseen"], ids[rows[found]] = 0, track["id"]
        copy_row(now[found], track["object"])


@kernel()
def _expected(track: np.void) -> tuple[float, float]:
    seen, velocity, frames = track["object"], track["velocity"], track["unseen"]
    return seen[X] + velocity[0] * frames, seen[Y] + velocity[1] * frames


@kernel()
def _same_colour(one: np.ndarray, other: np.ndarray) -> bool:
    return one[RED] == other[RED] and one[GREEN] == other[GREEN] and one[BLUE] == other[BLUE]
