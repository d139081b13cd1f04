"""Joining the pieces of a many-coloured sprite into one object."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.colours import check_colours
from gym_protoobjects.vision.kernels import FIXTURE

GAP = 2  # pixels that may lie between the boxes of two pieces
MAX_SPRITE = 0.25  # of the frame's width and height
GROUND_SHARE = 0.02  # of the frame; a smaller region of such a one's colour may be a hole
_SPECK = 2  # pixels; so small a region within a sprite is what shows through it
_NEIGHBOURS = 96  # in raster order, among which a piece looks for the others
_OTHER, _PIECE, _HOLE = range(3)
Sprites = dict[str, bool]


def check_sprites(sprites: Any) -> Sprites | None:
    """Return the option as plain values: for each known colour, whether it is a piece's."""
    if sprites is None:
        return None
    if not (isinstance(sprites, Mapping) and all(type(x) is bool for x in sprites.values())):
        raise ValueError(f"sprites must map colours to true or false, got {sprites!r:.80}")
    return dict(zip(check_colours("sprites", sprites), sprites.values(), strict=True))


@kernel(forceinline=True)
def _root(owner: np.ndarray, piece: int) -> int:
    while owner[piece] != piece:
        owner[piece] = owner[owner[piece]]
        piece = owner[piece]
    return piece


@kernel(forceinline=True)
def _cover(region: Any, other: Any) -> None:
    region.left, region.right = min(region.left, other.left), max(region.right, other.right)
    region.top, region.bottom = min(region.top, other.top), max(region.bottom, other.bottom)


@kernel(forceinline=True)
def _is_small(region: Any, height: int, width: int) -> bool:
    wide, high = region.right - region.left, region.bottom - region.top
    return wide <= MAX_SPRITE * width and high <= MAX_SPRITE * height


@kernel()
def _roles(regions: np.ndarray, ranks: np.ndarray, unknown: int, height: int, width: int) -> Any:
    """Say of each region whether it may be a sprite's piece, or a hole in one."""
    grounds, count = np.empty(int(1 / GROUND_SHARE) + 1, np.int32), 0
    for region in regions:
        if region.area >= GROUND_SHARE * height * width and not _is_small(region, height, width):
            grounds[count], count = region.colour, count + 1
    roles = np.zeros(len(regions), np.uint8)
    for number, region in enumerate(regions):
        if not region.colour & FIXTURE and _is_small(region, height, width):
            roles[number] = _HOLE if region.area <= _SPECK else _PIECE
            for ground in range(count if ranks[number] == unknown else 0):
                if region.colour == grounds[ground]:
                    roles[number] = _HOLE
    return roles


@kernel()
def join(
    regions: np.ndarray, known: np.ndarray, joins: np.ndarray, height: int, width: int
) -> np.ndarray:
    """Add each sprite's pieces to its first, and leave the others and its holes with no width.

    A sprite has the colour of the piece that comes first in `known`, or else of its largest.
    `joins` says which of those colours are of pieces, as any unknown one is.

    Returns:
        For each region, the one that it is now part of.
    """
    count = len(regions)
    owner, ranks = np.empty(count, np.int32), np.empty(count, np.int32)
    for number in range(count):
        owner[number], ranks[number] = number, len(known)
        if number and regions[number].colour == regions[number - 1].colour:
            ranks[number] = ranks[number - 1]
            continue
        for rank in range(len(known)):
            if known[rank] == regions[number].colour:
                ranks[number] = rank
                break
    roles = _roles(regions, ranks, len(known), height, width)

    spans, joining = np.empty(count, regions.dtype), np.empty(count, np.bool_)
    for piece in range(count):
        spans[piece], rank = regions[piece], ranks[piece]
        is_known = rank < len(known)
        joining[piece] = (
            roles[piece] != _OTHER and joins[rank] if is_known else roles[piece] == _PIECE
        )
    for upper in range(count):
        one = regions[upper]
        for lower in range(upper + 1, min(count, upper + _NEIGHBOURS) * joining[upper]):
            other = regions[lower]
            if other.top > one.bottom + GAP:
                break
            near = other.left <= one.right + GAP and one.left <= other.right + GAP
            if near and joining[lower]:
                first, second = _root(owner, upper), _root(owner, lower)
                owner[max(first, second)] = min(first, second)
                _cover(spans[min(first, second)], spans[max(first, second)])

    for piece in range(count):
        first = _root(owner, piece)
        if first != piece and _is_small(spans[first], height, width):  # Or else it is a pattern.
            whole, part = regions[first], regions[piece]
            if (ranks[piece], -part.area) < (ranks[first], -spans[first].area):
                whole.colour, ranks[first], spans[first].area = part.colour, ranks[piece], part.area
            whole.area += part.area
            whole.column_sum += part.column_sum
            whole.row_sum += part.row_sum
            _cover(whole, part)
            part.right = part.left
    for piece in range(count):
        if regions[piece].right > regions[piece].left:
            owner[piece] = piece

    # Holes and sprites both come in raster order, so each hole looks at a window of the sprites.
    sprites, found = np.empty(count, np.int32), 0
    for number in range(count):
        sprites[found] = number
        found += owner[number] == number and (roles[number] == _PIECE or joining[number])
    first = 0
    for number in range(count):
        hole = regions[number]
        if roles[number] != _HOLE or joining[number]:
            continue
        while first < found and sprites[first] < number - _NEIGHBOURS:
            first += 1
        for around in sprites[first : min(found, first + 2 * _NEIGHBOURS)]:
            sprite = regions[around]
            if sprite.top - GAP > hole.top:
                break
            across = sprite.left - GAP <= hole.left and hole.right <= sprite.right + GAP
            if across and hole.bottom <= sprite.bottom + GAP and hole.area < sprite.area:
                owner[number], hole.right = around, hole.left
                break
    return owner
