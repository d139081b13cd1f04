"""A palette for frames whose colours are not flat: smoothed, compressed or textured."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from gym_protoobjects.vision import ProtoObjectExtractor, colours
from gym_protoobjects.vision.kernels import AREA

_LOOKS, _LOOK_PIXELS = 60, 4 * 10**6  # the most frames, and pixels in all, that are looked at
_SHADES = 160  # that stand for all colours
_ROUNDS = 8  # of k-means
_RARITY = 0.25  # a colour weighs as this power of its count, so that small things get their shade
_EVEN = 8  # the range, in each channel, of a 3x3 patch that counts as one colour
_EVEN_SHARE = 0.7  # of the pixels, in frames that were flat before smoothing or compression

_SAME = 32  # the distance within which two even shades are one colour
_UNLIKE = 56  # the distance from any blend of its neighbours at which a shade is a colour too
_LEAST_BLENDS, _BLEND_SPREAD = 6, 0.08  # colours, and the share of the blocks that they are in
_SOLID_SHARE = 0.1  # of a shade's pixels that are even, if it is no blend

_BLOCKS = 16  # along each side, in which a shade's spread is counted
_GROUND_SPREAD = 0.18  # of the blocks, which a surface's shade reaches in a typical frame
_MINGLING = 0.03  # the share of a group's contacts from which another is of the same texture
_FAINT = 30  # the distance from a surface's shade within which another may be its grain
_SCATTERED = 0.45  # the share of such a one's contacts that are with surfaces
_KINDRED = 160  # the distance within which two shades may be of one thing

_GROUND_SHARE = 0.05  # of the frame, which a surface covers
_FEW, _FEW_SHARE = 36, 0.9  # objects that are left at most, in this share of the frames
_LEAST_MARK = 2e-5  # of the frame: the smallest object of full contrast


def is_even(frame: np.ndarray) -> np.ndarray:
    """Return which pixels lie amid their own colour, or nearly so."""
    spread = cv2.morphologyEx(frame, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.inRange(spread, (0,) * 3, (_EVEN,) * 3) > 0


def has_smoothed_edges(frames: Sequence[np.ndarray]) -> bool:
    """Whether lone pixels that are exact blends of their neighbours lie all over these frames."""
    blends, places = set(), set()
    for frame in frames:
        codes, values = colours.pack(frame), frame.astype(np.float32)
        is_edge = (codes[:, 1:-1] != codes[:, :-2]) & (codes[:, 1:-1] != codes[:, 2:])
        y, x = np.nonzero(is_edge & (codes[:, :-2] != codes[:, 2:]))
        way, part = values[y, x + 2] - values[y, x], values[y, x + 1] - values[y, x]
        share = ((way * part).sum(axis=1) / (way * way).sum(axis=1)).clip(0, 1)
        is_blend = abs(part - share[:, None] * way).max(axis=1, initial=0) <= 1
        is_blend &= abs(way).max(axis=1, initial=0) > _SAME
        blends.update(codes[y, x + 1][is_blend].tolist())
        cells = (y * _BLOCKS // len(frame)) * _BLOCKS + x * _BLOCKS // frame.shape[1]
        places.update(cells[is_blend].tolist())
    return len(blends) >= _LEAST_BLENDS and len(places) >= _BLEND_SPREAD * _BLOCKS**2


def find_palette(frames: Sequence[np.ndarray], is_drawn: bool) -> dict[str, Any]:
    """Return `palette`, and the options that go with it. `is_drawn` rules out a texture."""
    looks = min(_LOOKS, _LOOK_PIXELS // frames[0][..., 0].size + 1)
    frames = frames[:: -(-len(frames) // looks)]
    even = np.stack([is_even(frame) for frame in frames])
    is_textured = even.mean() < _EVEN_SHARE and not is_drawn
    shades, pictures = _shades(np.stack(frames))
    names = [colours.to_text(code) for code in colours.pack(shades.round()).tolist()]
    options: dict[str, Any] = {"min_side": 2}
    heads = _by_texture(shades, pictures) if is_textured else _by_blending(shades, pictures, even)
    groups = [[head, *np.flatnonzero(heads == head)] for head in np.unique(heads)]
    options["palette"] = [[*dict.fromkeys(names[i] for i in group)] for group in groups]
    if is_textured:
        options |= {"min_side": 1, "specks": _specks(frames, options["palette"])}
    return options


def _specks(frames: Sequence[np.ndarray], palette: list[list[str]]) -> dict[str, int]:
    """The areas to drop so that few objects remain. A colour that stands out keeps smaller ones."""
    extractor = ProtoObjectExtractor(bits=8, min_side=1, palette=palette)
    heads = colours.to_bytes(group[0] for group in palette)
    codes, pixels = colours.pack(heads), frames[0][..., 0].size
    order = np.argsort(codes)
    sets = [extractor(frame) for frame in frames]
    kinds = [order[np.searchsorted(codes[order], colours.codes_of(each))] for each in sets]
    areas = [np.rint((each[:, AREA] + 1) / 2 * pixels) for each in sets]
    shares = np.median(
        [np.bincount(k, a, len(codes)) for k, a in zip(kinds, areas, strict=True)], 0
    )
    grounds = shares >= min(_GROUND_SHARE * pixels, shares.max())
    weights = _distances(heads.astype(float))[:, grounds].min(axis=1) + _FAINT
    ranked = [np.sort(a * weights[k])[::-1] for k, a in zip(kinds, areas, strict=True)]
    least = np.quantile([each[_FEW] if len(each) > _FEW else 0 for each in ranked], _FEW_SHARE)
    least = max(least, _LEAST_MARK * pixels * 255)
    limits = np.minimum(least / weights, _GROUND_SHARE * pixels).astype(int).tolist()
    return {group[0]: limit for group, limit in zip(palette, limits, strict=True)}


def _shades(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colours that stand for all the others, by weighted k-means, and each pixel's among them."""
    cells = colours.cells_of(frames)
    counts = np.bincount(cells.ravel())
    used = np.flatnonzero(counts)
    points, weights = colours.centres_of(used), counts[used] ** _RARITY
    chosen, gaps = [counts[used].argmax()], np.full(len(used), np.inf)
    while len(chosen) < min(_SHADES, len(used)):
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append((gaps * weights).argmax())
    shades = points[chosen]
    for _ in range(_ROUNDS):
        _, nearest = np.unique(colours.nearest(points, shades), return_inverse=True)
        sums = [np.bincount(nearest, counts[used] * channel) for channel in points.T]
        shades = np.column_stack(sums) / np.bincount(nearest, counts[used])[:, None]
    table = np.zeros(len(counts), np.int32)
    table[used] = nearest
    return shades, table[cells]


def _contacts(pictures: np.ndarray, count: int, reach: int = 1) -> np.ndarray:
    """How often each shade has each other one so far away, along a row or column."""
    ahead, behind = slice(reach, None), slice(-reach)
    table = np.zeros(count * count)
    for here, there in ((ahead, behind), (behind, ahead)):
        for axis in ((slice(None),), (slice(None),) * 2):
            codes = pictures[*axis, here] * count + pictures[*axis, there]
            table += np.bincount(codes.ravel(), minlength=count * count)
    return table.reshape(count, count)


def _distances(shades: np.ndarray) -> np.ndarray:
    return np.linalg.norm(shades[:, None] - shades, axis=2)


def _by_blending(shades: np.ndarray, pictures: np.ndarray, even: np.ndarray) -> np.ndarray:
    """The head of each shade's group: a flat colour, which takes the blends that are most of it."""
    count, distances = len(shades), _distances(shades)
    areas, solid = (np.bincount(x, minlength=count) for x in (pictures.ravel(), pictures[even]))
    heads: list[int] = []
    for shade in np.argsort(-solid, kind="stable").tolist():
        if solid[shade] > _SOLID_SHARE * areas[shade] and (distances[shade, heads] > _SAME).all():
            heads.append(shade)
    near = _contacts(pictures, count) + _contacts(pictures, count, 2)
    owners = np.array(heads)[distances[:, heads].argmin(axis=1)]
    for shade in np.argsort(-areas, kind="stable").tolist():
        if distances[shade, heads].min() > _SAME:
            company = np.bincount(owners, near[shade], count)[heads]
            around = np.array(heads)[company >= 0.05 * company.sum()]
            if _off_blend(shades[shade], shades[around]) > _UNLIKE:  # A thing too thin to be even.
                heads.append(shade)
                closer = distances[shade] < np.minimum(distances[np.arange(count), owners], _UNLIKE)
                owners[closer & (areas <= areas[shade])] = shade
            else:
                owners[shade] = around[distances[shade, around].argmin()]
    owners[heads] = heads
    return owners


def _off_blend(shade: np.ndarray, around: np.ndarray) -> float:
    """The distance from a shade to the nearest mixture of two of these."""
    shares = np.linspace(0, 1, 9)[:, None, None, None]
    return np.linalg.norm(shares * around[:, None] + (1 - shares) * around - shade, axis=-1).min()


def _by_texture(shades: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """The head of each shade's group: a surface, or a thing in front of the surfaces."""
    count, (frames, height, width) = len(shades), pictures.shape
    blocks = np.add.outer(
        np.arange(height) * _BLOCKS // height * _BLOCKS, np.arange(width) * _BLOCKS // width
    )
    reached = np.zeros((frames, count, _BLOCKS**2), bool)
    reached[np.arange(frames)[:, None, None], pictures, blocks] = True
    usual, wide = np.quantile(reached.mean(axis=2), [0.5, 0.9], axis=0)
    is_ground = usual >= _GROUND_SPREAD

    areas = np.bincount(pictures.ravel(), minlength=count).astype(float)
    contacts, distances = _contacts(pictures, count), _distances(shades)
    heads = _mingled(np.arange(count), contacts, areas, np.outer(is_ground, is_ground))
    if is_ground.any():
        # A rare shade that is much like a surface, and lies scattered on it, is of its texture.
        closest = np.flatnonzero(is_ground)[distances[:, is_ground].argmin(axis=1)]
        scattered = contacts[:, is_ground].sum(axis=1) >= _SCATTERED * contacts.sum(axis=1)
        scattered |= wide >= _GROUND_SPREAD  # As a wall's grain is, when seen from close by.
        is_ground = is_ground | scattered & (distances[np.arange(count), closest] <= _FAINT)
        heads = np.where(is_ground, heads[closest], heads)
    alike = np.outer(~is_ground, ~is_ground) & (distances <= _KINDRED)
    return _mingled(heads, contacts, areas, alike)


def _mingled(
    heads: np.ndarray, contacts: np.ndarray, areas: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Merge groups while one has many of its contacts with another. The larger leads."""
    while True:
        members = np.eye(len(heads))[heads]
        shares = members.T @ (contacts * allowed) @ members
        shares /= np.maximum(contacts.sum(axis=1) @ members, 1)[:, None]
        np.fill_diagonal(shares, 0)
        if shares.max() < _MINGLING:
            return heads
        pair = np.unravel_index(shares.argmax(), shares.shape)
        small, large = sorted(pair, key=(areas @ members).__getitem__)
        heads = np.where(heads == small, large, heads)
