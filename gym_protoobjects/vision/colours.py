"""Colours as options write them, "#rrggbb", and as kernels hold them, 0x00BBGGRR."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from gym_protoobjects.vision.lanes import PALETTE_BITS

MAX_COLOURS = 256


def check_colour(name: str, value: Any) -> str:
    """Return `value` in lower case if it is a colour."""
    if not (isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value)):
        raise ValueError(f'a colour in {name} is written as "#rrggbb", got {value!r}')
    return value.lower()


def check_colours(name: str, values: Any) -> list[str]:
    """Return `values` as a list if they are colours."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must list colours, got {values!r}")
    colours = [check_colour(name, value) for value in values]
    if len(colours) > MAX_COLOURS:
        raise ValueError(f"{name} has {len(colours)} colours, over the limit of {MAX_COLOURS}")
    return colours


def to_bytes(colours: Iterable[str]) -> np.ndarray:
    """Return uint8 (N, 3)."""
    return np.frombuffer(bytearray.fromhex("".join(c[1:] for c in colours)), np.uint8).reshape(
        -1, 3
    )


def pack(rgb: np.ndarray) -> np.ndarray:
    """Return int32 codes for bytes whose last axis is red, green and blue."""
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return red | green << 8 | blue << 16


def unpack(codes: Any) -> np.ndarray:
    """The inverse of `pack`."""
    words = np.array(codes, "<i4", order="C")[..., None]
    return np.ascontiguousarray(words.view(np.uint8)[..., :3])


def to_text(code: int) -> str:
    """Return a code as "#rrggbb"."""
    return "#" + unpack(code).tobytes().hex()


def codes_of(objects: np.ndarray) -> np.ndarray:
    """Return the code of each object's colour."""
    return pack(np.rint((objects[:, :3] + 1) * 127.5))


def check_palette(palette: Any) -> list[list[str]] | None:
    """Return the option as groups of colours. A bare colour is a group of one."""
    if palette is None:
        return None
    if isinstance(palette, str) or not isinstance(palette, Sequence):
        raise ValueError(f"palette must list colours or groups of them, got {palette!r}")
    groups = [check_colours("palette", [g] if isinstance(g, str) else g) for g in palette]
    if not (groups and all(groups)):
        raise ValueError("palette must not be empty, nor any group in it")
    check_colours("palette", [colour for group in groups for colour in group])
    return groups


def cells_of(rgb: np.ndarray) -> np.ndarray:
    """Return the entry of a palette's table that each colour falls in."""
    red, green, blue = (rgb[..., c].astype(np.int32) >> 8 - PALETTE_BITS for c in range(3))
    return (blue << PALETTE_BITS | green) << PALETTE_BITS | red


def centres_of(cells: np.ndarray) -> np.ndarray:
    """Return the float32 colour in the middle of each entry."""
    side = 256 >> PALETTE_BITS
    levels = cells[:, None] >> PALETTE_BITS * np.arange(3) & (1 << PALETTE_BITS) - 1
    return (levels * side + (side - 1) / 2).astype(np.float32)


def nearest(points: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Return, for each float32 point, the index of the nearest colour."""
    colours = colours.astype(np.float32)
    offsets = (colours**2).sum(axis=1) / 2
    chunks = np.array_split(points, len(points) // 4096 + 1)
    return np.concatenate([(chunk @ colours.T - offsets).argmax(axis=1) for chunk in chunks])


@lru_cache(maxsize=8)
def palette_table(groups: tuple[tuple[str, ...], ...]) -> np.ndarray:
    """Return the code that each entry becomes: the first of the group with its nearest colour."""
    members = to_bytes(colour for group in groups for colour in group)
    heads = pack(to_bytes(group[0] for group in groups for _ in group))
    return heads[nearest(centres_of(np.arange(1 << 3 * PALETTE_BITS)), members)]
