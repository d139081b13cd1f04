"""What stands still in a game's frames, and which colours move as one."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from gym_protoobjects.vision import ProtoObjectExtractor
from gym_protoobjects.vision.colours import MAX_COLOURS, codes_of, pack, to_bytes, to_text
from gym_protoobjects.vision.fixtures import MAX_BOXES, Fixtures
from gym_protoobjects.vision.kernels import AREA, MIN_FIXTURE, NO_COLOUR
from gym_protoobjects.vision.motion import UNMATCHED, match
from gym_protoobjects.vision.sprites import GAP, GROUND_SHARE, MAX_SPRITE, Sprites

_STILL_SHARE = 0.85  # of the frames, in which a wall's pixel has its colour
_BLOCK_SHARE = 0.97  # the same for a small block, which could be a thing at rest
_GROUND_SHARE = 0.1  # of the frame, from which a colour that nothing wears is ground
_CLUTTER = 24  # tiny markings, from which on they are dropped
_LOOKS = 48  # frames that decide what stands still
_REACH = 0.3  # the furthest that a piece is followed, where the frame spans 2
_PIECE_SHARE = 0.5  # of the times that a colour's region changes, in which it touches another such
_LIVELY_SHARE = 0.2  # of a piece's sightings, in which it has changed
_LASTING_SHARE = 0.6  # of a colour's sightings, after which it is still there
_TRIMMING_SHARE = 0.1
_LEAST_MOVES = 3
_MAX_MOVERS = 400  # of a frame, whose pairs are looked at

Pairs = Sequence[tuple[np.ndarray, np.ndarray]]


def find_fixtures(pairs: Pairs) -> Fixtures | None:
    """Return the walls, and tiny markings if they are many; None if the view moves."""
    frames = [first for first, _ in pairs[:: max(1, len(pairs) // _LOOKS)]]
    codes = np.stack([pack(frame) for frame in frames])
    usual = np.sort(codes, axis=0)[len(codes) // 2]
    constancy = (codes == usual).mean(axis=0)
    still = np.where(constancy >= _STILL_SHARE, usual, NO_COLOUR)
    if (still == NO_COLOUR).mean() > 0.5:
        return None

    extractor = ProtoObjectExtractor(bits=8, min_side=1)
    worn = _worn_colours([_small(extractor, pair) for pair in pairs])
    colours, areas = np.unique(still[still != NO_COLOUR], return_counts=True)
    walls, specks = np.full_like(still, NO_COLOUR), np.full_like(still, NO_COLOUR)
    count = 0
    for colour, area in zip(colours.tolist(), areas, strict=True):
        _, labels, stats, _ = cv2.connectedComponentsWithStats((still == colour).view(np.uint8))
        width, height, size = stats[:, 2:].T
        is_speck = (np.minimum(width, height) == 1) & (size < MIN_FIXTURE)
        is_wall = (width > MAX_SPRITE * still.shape[1]) | (height > MAX_SPRITE * len(still))
        if colour in worn:
            is_wall |= np.bincount(labels.ravel(), constancy.ravel()) >= _BLOCK_SHARE * size
        is_wall[0] = is_speck[0] = False
        if is_wall.any() and area < areas.max():
            # The middle of a thing that never goes far has the rest of it alongside.
            rim = cv2.dilate(labels.astype(np.float32), np.ones((3, 3))).astype(int) * (labels == 0)
            touched = [
                np.bincount(rim[rim > 0], x, len(size)) > 0 for x in codes[:, rim > 0] == colour
            ]
            is_wall &= (np.mean(touched, axis=0) < 0.5) | (
                np.maximum(width, height) > len(still) / 2
            )
        # What shows where something has gone must merge with the ground around it.
        if area < areas.max() and (area < _GROUND_SHARE * still.size or colour in worn):
            walls[is_wall[labels]], specks[is_speck[labels]] = colour, colour
            count += is_speck.sum()
    found = _boxes(np.maximum(walls, specks) if count >= _CLUTTER else walls)
    fits = 0 < sum(map(len, found.values())) <= MAX_BOXES and len(found) <= MAX_COLOURS
    return found if fits else None


def _boxes(codes: np.ndarray) -> Fixtures:
    """Cover the coloured pixels with boxes: each run, down as far as it repeats."""
    found: Fixtures = {}
    above: dict[tuple[int, int, int], list[int]] = {}
    for y, row in enumerate(codes):
        edges = np.flatnonzero(np.diff(row, prepend=NO_COLOUR, append=NO_COLOUR)).tolist()
        runs = [(int(row[a]), a, b) for a, b in pairwise(edges)]
        here = {}
        for run in runs:
            if run[0] != NO_COLOUR:
                if run not in above:
                    above[run] = [y, y, *run[1:]]
                    found.setdefault(to_text(run[0]), []).append(above[run])
                here[run] = above[run]
                here[run][1] = y + 1
        above = here
    return found


class _Small(NamedTuple):
    """A frame's small regions."""

    codes: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    kept: np.ndarray  # whether it is in the next frame
    changed: np.ndarray  # whether it is not in the next frame just so
    moved: np.ndarray  # whether it is there, in another place
    is_hole: np.ndarray  # whether it has the colour of a ground


def _small(extractor: ProtoObjectExtractor, pair: tuple[np.ndarray, np.ndarray]) -> _Small:
    (before, old), (now, new) = map(extractor.locate, pair)
    height, width, _ = pair[0].shape
    codes, shares = codes_of(before), (before[:, AREA] + 1) / 2
    small = (old[:, 2] <= MAX_SPRITE * width) & (old[:, 3] <= MAX_SPRITE * height)
    successor = match(now, before, _REACH)
    kept = moved = np.zeros(len(old), bool)
    changed = ~kept
    if len(now):
        kept = (successor != UNMATCHED) & (codes == codes_of(now)[successor])
        near = new[successor, :2] - old[:, :2]
        far = near + new[successor, 2:] - old[:, 2:]
        # Both sides of a thing that moves go the same way, unlike those of one that is uncovered.
        moved = kept & (near * far > 0).any(axis=1)
        changed = ~kept | (before != now[successor]).any(axis=1)
    is_hole = np.isin(codes, codes[~small & (shares >= GROUND_SHARE)])
    return _Small(
        *(column[small] for column in (codes, old, shares, kept, changed, moved, is_hole))
    )


def _accompanied(boxes: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Which of the marked boxes touch another that is marked."""
    rows = np.flatnonzero(among)[:_MAX_MOVERS]
    starts, ends = boxes[rows, :2], boxes[rows, :2] + boxes[rows, 2:]
    reaches = (starts[:, None] <= ends[None] + GAP).all(axis=2)
    found = np.zeros(len(boxes), bool)
    found[rows] = (reaches & reaches.T).sum(axis=1) > 1
    return found


def _worn_colours(frames: Sequence[_Small]) -> set[int]:
    """The colours of things that move about on their own."""
    moves = Counter[int]()
    for seen in frames:
        moves.update(seen.codes[seen.moved & ~_accompanied(seen.boxes, seen.changed)].tolist())
    return {colour for colour, count in moves.items() if count >= _LEAST_MOVES}


def find_sprites(pairs: Pairs, fixtures: Fixtures | None, is_exact: bool) -> Sprites | None:
    """Return the small regions' colours, most telling first, and whether each goes in company."""
    extractor = ProtoObjectExtractor(bits=8, min_side=1, fixtures=fixtures)
    frames = [_small(extractor, pair) for pair in pairs]
    fixed = pack(to_bytes(fixtures or ()))
    worn = [*_worn_colours(frames), *fixed]
    frames = [x._replace(is_hole=x.is_hole & ~np.isin(x.codes, worn)) for x in frames]
    seen = _Small(*map(np.concatenate, zip(*frames, strict=True)))
    colours, kinds = np.unique(seen.codes, return_inverse=True)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(kinds, weights * ~seen.is_hole, len(colours))

    # What is only uncovered and covered again changes seldom, and is no part of what passes it.
    sightings = total(np.ones(len(kinds)))
    is_lively = total(seen.changed) >= _LIVELY_SHARE * sightings
    lively = colours[is_lively | (total(seen.moved) >= _LIVELY_SHARE * len(frames))]
    company = [
        _accompanied(x.boxes, x.changed & ~x.is_hole & np.isin(x.codes, lively)) for x in frames
    ]
    together = total(np.concatenate(company))
    is_piece = (together >= _PIECE_SHARE * total(seen.changed)) & (together > 0)
    if together[is_piece].sum() < _LEAST_MOVES and (seen.moved & seen.is_hole).sum() < _LEAST_MOVES:
        return None
    areas = total(seen.areas)
    known = np.argsort(-areas, kind="stable")[: min(MAX_COLOURS, np.count_nonzero(areas))]
    # A sprite is known by its rarest lasting colour, since two kinds may share a common one.
    # Where colours are not exact, the rare ones are fringes, and it is known by its commonest.
    is_telling = total(seen.kept) >= np.maximum(_LASTING_SHARE * sightings, _LEAST_MOVES)
    # Not by a scrap of a fixture, nor by a trimming that is much smaller than the other pieces.
    sizes = areas / np.maximum(sightings, 1)
    is_scrap = np.isin(colours, fixed) | (sizes < _TRIMMING_SHARE * sizes[is_piece].max(initial=0))
    is_telling &= ~(is_piece & is_scrap)
    order = sorted(known, key=lambda kind: areas[kind] if is_exact and is_telling[kind] else np.inf)
    return {to_text(colours[kind]): bool(is_piece[kind]) for kind in order}
