"""The player is what answers the actions, and the scenery is what never changes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision import ego
from gym_protoobjects.vision.colours import codes_of, to_text
from gym_protoobjects.vision.kernels import EXTENT, HEIGHT, WIDTH, X, Y
from gym_protoobjects.vision.motion import UNMATCHED, match

_PLACE, _SIZE = [X, Y], [WIDTH, HEIGHT]
_REACH = 0.5  # the furthest that an object is followed, where the frame spans 2
_LARGE = 0.6  # a side from which an object is no sprite
_GRAIN = 200  # steps to a unit, in which places and sizes count as equal
_STILL = 1e-3  # a smaller shift is rounding
_SCENERY_SHARE = 0.1  # of the frames; a spare life or a first level is not there in all
_RESTLESS_SHARE = 0.3  # the same for one that never gets far
_LASTING_SHARE = 0.5  # of the sightings of scenery, in which it was there before
_ALWAYS = 0.9  # of the frames
_TRAVEL_SHARE = 0.03  # of its steps, in which a traveller moves
_DRIFT = 0.125  # of a large region's centre, as things pass over it
_SWAY = 0.005  # a step, of a large region's centre, which means that the view moves
_SOLID = 0.6  # in the units of `extent`
_CANDIDATES = 24
_CLEAR_ANSWER = 0.06
_FINALISTS = 6
_ESCORT = 0.3  # the distance within which a thing may be the player's own shot or part
_SWAYING_SHARE = 0.3  # of the frames, in which a moving view sways
_LEAST_LIFE = 25  # steps for which a player in a moving view is followed, on average
_ALONG_SHARE = 0.25  # of its movement and of its answer, which the rest shares in a moving view
_ANCHORED_SHARE = 0.6  # of its changes, in which a gauge has one end in the same place
_LEAST_PRESENCE = 0.1
_LEAST_ANSWER = 0.008  # nats a step that the action tells of the player's movement
_CHANCE_SHIFTS = (0.23, 0.41, 0.67)  # of the spell, by which the actions are set off to see chance

Look = list[Any]


class Sightings(NamedTuple):
    """All objects of a spell, frame after frame.

    Attributes:
        objects: Their descriptors.
        bounds: Frame i has ``objects[bounds[i] : bounds[i + 1]]``.
        frames: The frame of each.
        codes: The colour of each.
        shifts: How far each has moved as a whole, across and down, since the frame before.
        tracks: The row at which each was first seen.
    """

    objects: np.ndarray
    bounds: np.ndarray
    frames: np.ndarray
    codes: np.ndarray
    shifts: np.ndarray
    tracks: np.ndarray

    @classmethod
    def of(cls, sets: Sequence[np.ndarray], starts: np.ndarray) -> Sightings:
        """Follow the objects of each frame from the one before, unless it starts an episode."""
        objects, bounds = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
        earlier = np.arange(len(objects))
        for frame in np.flatnonzero(~starts).tolist():
            successor = match(sets[frame], sets[frame - 1], _REACH)
            rows = np.flatnonzero(successor != UNMATCHED)
            earlier[bounds[frame] + successor[rows]] = bounds[frame - 1] + rows
        codes = codes_of(objects)
        earlier = np.where(codes == codes[earlier], earlier, np.arange(len(objects)))
        shifts, tracks = _shifts(objects, objects[earlier]), earlier
        # A large region has no ends to go by, and its centre is hardly moved by what passes over.
        is_large = objects[:, _SIZE].max(axis=1) + 1 > _LARGE
        drifts = objects[is_large][:, _PLACE] - objects[earlier[is_large]][:, _PLACE]
        shifts[is_large] = drifts * (abs(drifts) > _SWAY)
        while (tracks != tracks[tracks]).any():
            tracks = tracks[tracks]
        frames = np.repeat(np.arange(len(sets)), np.diff(bounds))
        return cls(objects, bounds, frames, codes, shifts, tracks)


def _shifts(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    """A thing that only grows or shrinks at one end, as a gauge does, has not moved."""
    shifts = now[:, _PLACE] - before[:, _PLACE]
    return shifts * (abs(shifts) > abs(now[:, _SIZE] - before[:, _SIZE]) / 2 + _STILL)


def _groups(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct row's first place and count, and the group of each row."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in np.column_stack(columns).astype(np.int64).T:
        keys = keys * 1_000_003 + column
    _, firsts, groups, counts = np.unique(keys, True, True, True)
    return firsts, counts, groups


def _look(code: int, place: Any, size: Any, spread: Any) -> Look:
    return [to_text(code), *(round(float(x), 4) for x in (*place, *size, *spread))]


def find_scenery(seen: Sightings) -> list[Look]:
    """Return what keeps its colour, size and place. If nothing like it moves, its pieces count."""
    objects, frames = seen.objects, len(seen.bounds) - 1
    sizes = objects[:, _SIZE] + 1
    is_large = sizes.max(axis=1) > _LARGE
    is_moving = seen.shifts.any(axis=1) & ~is_large
    grain = np.where(is_large, 0.5 / _DRIFT, _GRAIN)[:, None]
    firsts, counts, groups = _groups(
        seen.codes, np.rint(grain * objects[:, _PLACE]), np.rint(grain * sizes)
    )
    # A thing that travels is no scenery where it rests, as a paddle does at a wall.
    travels = np.bincount(seen.tracks, is_moving) > _TRAVEL_SHARE * np.bincount(seen.tracks) + 2
    way = abs(objects[:, _PLACE] - objects[seen.tracks][:, _PLACE])
    travels &= np.bincount(seen.tracks, (way > sizes).any(axis=1)) > 0
    travels |= np.bincount(seen.tracks, is_moving) > _RESTLESS_SHARE * np.bincount(seen.tracks)
    travels = travels[seen.tracks]
    moves = Counter(seen.codes[travels & is_moving].tolist())
    worn = {code for code, count in moves.items() if count > _TRAVEL_SHARE * frames}

    counts = counts * ((np.bincount(groups, travels) < counts / 2) | (counts > _ALWAYS * frames))
    # Nor is what comes and goes from one frame to the next.
    counts *= np.bincount(groups, seen.tracks != np.arange(len(groups))) >= _LASTING_SHARE * counts
    ranked = np.argsort(-counts, kind="stable")
    looks = []
    for row in firsts[ranked[counts[ranked] > _SCENERY_SHARE * frames]][: ego.MAX_SCENERY]:
        is_solid, code = objects[row, EXTENT] > _SOLID, int(seen.codes[row])
        reach = 0 if code in worn and not (is_solid and is_large[row]) else 0.5 if is_solid else 1
        spread = np.maximum(reach * sizes[row], 2 * _DRIFT * (is_large[row] and code not in worn))
        looks.append(_look(code, objects[row, _PLACE], sizes[row], spread))
    return looks


@kernel()
def _follow(objects: np.ndarray, bounds: np.ndarray, fixed: np.ndarray, player: Any) -> np.ndarray:
    """The row that the wrapper would take for the player in each frame."""
    rows, place = np.empty(len(bounds) - 1, np.int64), np.empty(2, np.float32)
    place[0], place[1] = player.x, player.y
    for frame in range(len(rows)):
        first, end = bounds[frame], bounds[frame + 1]
        row = ego.locate_player(objects[first:end], fixed[first:end], player, place)
        rows[frame] = row if row == ego.NOBODY else first + row
    return rows


def _information(causes: np.ndarray, effects: np.ndarray) -> float:
    """The mutual information of two series of small whole numbers, in nats."""
    counts = np.bincount(causes * 9 + effects, minlength=9 * (causes.max() + 1)).reshape(-1, 9)
    joint = counts / counts.sum()
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return float((joint * np.log((joint + 1e-12) / (apart + 1e-12))).sum())


def _answer(actions: np.ndarray, motions: Sequence[np.ndarray], valid: np.ndarray) -> float:
    """What the actions tell of any of these motions, beyond chance, in nats for each step."""
    best = 0.0
    for motion in motions if valid.any() else ():
        effects = (np.sign(motion[valid]).astype(np.int64) + 1) @ [3, 1]
        told = 0.0
        for part in actions.T:
            by_chance = (np.roll(part, int(share * len(part))) for share in _CHANCE_SHIFTS)
            chance = max(_information(other[valid], effects) for other in by_chance)
            told += max(0, _information(part[valid], effects) - chance)
        best = max(best, told)
    return best * valid.mean()


def _candidates(seen: Sightings, fixed: np.ndarray) -> list[np.ndarray]:
    """The rows of each common kind of moving sprite; of look-alikes, those in each quarter too."""
    objects, frames = seen.objects, len(seen.bounds) - 1
    sizes = objects[:, _SIZE] + 1
    rows = np.flatnonzero(seen.shifts.any(axis=1) & (sizes.max(axis=1) <= _LARGE) & ~fixed)
    if not rows.size:
        return []
    _, counts, kinds = _groups(seen.codes[rows], np.rint(np.log2(sizes[rows])))
    found = []
    for kind in np.argsort(-counts, kind="stable")[:_CANDIDATES]:
        members = rows[kinds == kind]
        found.append(members)
        if len(members) > 1.1 * len(np.unique(seen.frames[members])):
            for column in _PLACE:
                thirds = np.digitize(objects[members, column], [-1 / 3, 1 / 3])
                found += [members[thirds == third] for third in range(3)]
    return [members for members in found if len(members) >= 0.01 * frames]


def _usual(seen: Sightings, rows: np.ndarray) -> Look:
    objects = seen.objects[rows]
    low, high = np.quantile(objects[:, _PLACE], [0.02, 0.98], axis=0)
    size = np.median(objects[:, _SIZE] + 1, axis=0)
    return _look(int(seen.codes[rows[0]]), (low + high) / 2, size, (high - low) / 2)


def find_player(
    seen: Sightings, actions: np.ndarray, starts: np.ndarray, scenery: list[Look]
) -> Look | None:
    """Return the player's look, if one is in view.

    Args:
        seen: The objects.
        actions: What led to each frame: a small whole number for each part of an action.
        starts: Which frames begin an episode.
        scenery: From `find_scenery`.
    """
    looks = ego.looks_of("scenery", scenery)
    fixed = ego.mark_scenery(seen.objects, *ego.index_scenery(looks))
    ranked = []
    for members in _candidates(seen, fixed):
        look = _usual(seen, members)
        rows = _follow(seen.objects, seen.bounds, fixed, ego.looks_of("player", [look])[0])
        shown = (rows != ego.NOBODY) & (seen.codes[rows] == seen.codes[members[0]])
        if shown.mean() >= _LEAST_PRESENCE:
            valid, track = shown & np.roll(shown, 1) & ~starts, seen.objects[rows]
            shifts = _shifts(track, np.roll(track, 1, axis=0)) * valid[:, None]
            # Of a ship and the shot that rides on it, or a body and its parts, the larger.
            speeds = np.diff(track[:, _PLACE], axis=0, prepend=0) * valid[:, None]
            pushes = np.diff(speeds, axis=0, prepend=0).round(5)  # Where the action is a force.
            score = _answer(actions, [shifts, pushes], valid) * (
                not _is_gauge(track[shown], speeds[shown])
            )
            ranked.append((score * (look[3] * look[4]) ** 0.1, score, rows[shown], shifts))
    for _, score, rows, shifts in sorted(ranked, key=lambda entry: -entry[0])[:_FINALISTS]:
        if score >= _LEAST_ANSWER and not _is_the_view(seen, rows, shifts, actions, score):
            # A look-alike that never moves, such as a spare life, may have stood in for it.
            moving = rows[seen.shifts[rows].any(axis=1)]
            return _usual(seen, moving if moving.size else rows)
    return None


def _is_gauge(track: np.ndarray, speeds: np.ndarray) -> bool:
    """Whether it only grows and shrinks from a fixed end, to either side."""
    axis = int(abs(speeds).sum(axis=0).argmax())
    changing = track[abs(speeds[:, axis]) > _STILL]
    place, half = changing[:, _PLACE[axis]], (changing[:, _SIZE[axis]] + 1) / 2
    ends = np.stack([place - half, place + half])
    anchors = np.quantile(ends, np.linspace(0.1, 0.9, 9)) if len(place) else ()
    anchored = [(abs(ends - anchor) < 0.1 * half).any(axis=0).mean() for anchor in anchors]
    return max(anchored, default=0) > _ANCHORED_SHARE and half.std() > 0.1 * half.mean()


def _is_the_view(
    seen: Sightings, rows: np.ndarray, shifts: np.ndarray, actions: np.ndarray, score: float
) -> bool:
    """Whether these rows answer only because the camera does.

    Then the rest moves along with them, or they are one passing thing after another.
    """
    others = np.ones(len(seen.objects), bool)
    others[rows] = False
    is_large = seen.objects[:, _SIZE].max(axis=1) + 1 > _LARGE
    apart = abs(seen.objects[:, _PLACE] - _places(seen, rows)[seen.frames]).max(axis=1) > _ESCORT
    others &= (apart | is_large) & seen.shifts.any(axis=1)
    sways = len(np.unique(seen.frames[others & is_large])) > _SWAYING_SHARE * len(shifts)
    leaps = abs(np.diff(seen.objects[rows][:, _PLACE], axis=0)).max(axis=1) > _ESCORT
    if (sways or score < _CLEAR_ANSWER) and leaps.sum() * _LEAST_LIFE > len(rows):
        return True
    votes = np.sign(seen.shifts[others])
    drift = np.column_stack([np.bincount(seen.frames[others], x, len(shifts)) for x in votes.T])
    agreement = (np.sign(drift) * np.sign(shifts)).sum() / max(1, np.count_nonzero(shifts))
    everywhere = np.ones(len(drift), bool)
    return agreement > _ALONG_SHARE and _answer(actions, [drift], everywhere) > _ALONG_SHARE * score


def _places(seen: Sightings, rows: np.ndarray) -> np.ndarray:
    places = np.full((len(seen.bounds) - 1, 2), np.inf)
    places[seen.frames[rows]] = seen.objects[rows][:, _PLACE]
    return places
