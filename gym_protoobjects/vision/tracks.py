"""Giving each object a number that lasts from frame to frame."""

import numpy as np

from gym_protoobjects.vision.kernels import NUM_FEATURES, X, Y
from gym_protoobjects.vision.motion import FRAME_SPAN, UNMATCHED, match

LOST_FRAMES = 30  # for which an object may be hidden and keep its number
# Objects choose in rounds, so that a newcomer cannot take the number of one that is where it should
# be. A round has a reach, as a share of the frame, and trusts a track's velocity or does not.
_ROUNDS = ((0.015, True), (0.06, True), (0.06, False), (0.12, True), (0.25, False))
_NEAR = 0.06  # beyond this reach, an object must have kept its colour
_INERTIA = 0.5  # the share of an object's velocity that a new step leaves as it was
_PLACE = [X, Y]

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
        tracks = self._tracks
        tracks["unseen"] += 1
        expected = tracks["object"].copy()
        expected[:, _PLACE] += tracks["velocity"] * tracks["unseen"][:, None]
        track_of = np.full(len(objects), UNMATCHED)
        for reach, is_steady in _ROUNDS:
            rows, free = np.flatnonzero(track_of == UNMATCHED), np.flatnonzero(tracks["unseen"])
            if not (rows.size and free.size):
                break
            earlier = (expected if is_steady else tracks["object"])[free]
            successor = match(objects[rows], earlier, FRAME_SPAN * reach)
            kept = successor != UNMATCHED
            if reach > _NEAR:
                kept &= (objects[rows[successor], :X] == earlier[:, :X]).all(axis=1)
            rows, found = rows[successor[kept]], free[kept]
            way = objects[rows][:, _PLACE] - expected[found][:, _PLACE]
            tracks["velocity"][found] += (1 - _INERTIA) * way / tracks["unseen"][found, None]
            tracks["object"][found], tracks["unseen"][found], track_of[rows] = (
                objects[rows],
                0,
                found,
            )

        rows = np.flatnonzero(track_of == UNMATCHED)
        new = np.zeros(len(rows), _TRACK)
        new["id"], new["object"] = self.count + 1 + np.arange(len(rows)), objects[rows]
        self.count += len(rows)
        track_of[rows] = len(tracks) + np.arange(len(rows))
        tracks = np.concatenate([tracks, new])
        self._tracks = tracks[tracks["unseen"] < LOST_FRAMES]
        return tracks["id"][track_of]
