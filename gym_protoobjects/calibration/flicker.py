"""How many earlier frames it takes to see every sprite."""

from collections.abc import Iterable, Sequence

import numpy as np

from gym_protoobjects.calibration.options import has_few_colours
from gym_protoobjects.vision.checks import whole_number
from gym_protoobjects.vision.colours import pack
from gym_protoobjects.vision.flicker import MAX_FLICKER, NO_TABLE, restore, screen_of, steadied

CLIP = MAX_FLICKER + 2  # frames: a sprite, its longest absence, and the sprite again
_SHARE = 0.03  # of the clips, in which something must blink


def steady_pairs(
    clips: Sequence[list[np.ndarray]], gap: int, flicker: int | None
) -> tuple[int, list[tuple[np.ndarray, np.ndarray]]]:
    """Return `flicker`, found if it is None, and two frames of each clip as seen with it.

    Args:
        clips: Runs of consecutive frames.
        gap: The frames from the first of a pair to the second, which is the clip's last.
        flicker: The option, if it is given.
    """
    if flicker is None:
        flicker = find_flicker((clip[-CLIP:] for clip in clips), gap > 1)
    frames = whole_number("flicker", flicker, 0, MAX_FLICKER)

    def last_of(clip: list[np.ndarray]) -> np.ndarray:
        return steadied(clip[-1], clip[-1 - frames : -1]) if frames else clip[-1]

    return frames, [(last_of(clip[:-gap] or clip[:1]), last_of(clip)) for clip in clips]


def find_flicker(clips: Iterable[Sequence[np.ndarray]], is_dense: bool) -> int:
    """Return the longest absence that is common in these runs of consecutive frames.

    Unless the frames are as dense as an emulator's, a thing may have swung away and back, so its
    colour must also have grown scarcer.
    """
    # Noise and texture come and go too, so only frames of flat colours are asked.
    absences = [_absences(x, is_dense) if has_few_colours(x[0][::2, ::2]) else set() for x in clips]
    for length in range(MAX_FLICKER, 0, -1):
        count = sum(length in found for found in absences)
        if count >= max(2, _SHARE * len(absences)):
            return length
    return 0


def _absences(clip: Sequence[np.ndarray], is_dense: bool) -> set[int]:
    """For how many frames on end a sprite is gone, that is then back where it was."""
    found = set()
    for start in range(2):
        gone = None
        for length in range(1, len(clip) - start - 1):
            frame, before, after = clip[start + length], clip[start], clip[start + length + 1]
            lacking = _lacking(frame, before, length)
            gone = lacking if gone is None else np.intersect1d(gone, lacking)
            if not gone.size:
                break
            was, again = (each.reshape(-1, 3)[gone] for each in (before, after))
            back = pack(was[(was == again).all(axis=1)])
            if back.size >= 2 and not is_dense:
                missing = np.isin(pack(before), back).sum() - np.isin(pack(frame), back).sum()
                back = back[: back.size * (2 * missing >= gone.size)]
            if back.size >= 2:
                found.add(length)
    return found


def _lacking(frame: np.ndarray, earlier: np.ndarray, age: int) -> np.ndarray:
    picture = frame.copy()
    restore(picture, screen_of(frame), screen_of(earlier), age, NO_TABLE)
    return np.unique(np.flatnonzero(picture != frame) // 3)
