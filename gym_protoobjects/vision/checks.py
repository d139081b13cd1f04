"""Checks of options and sizes. Kernels check no bounds, so these run before them."""

from numbers import Integral, Real
from typing import Any

from gym_protoobjects.vision.kernels import MAX_SIDE

MAX_PIXELS = 4096 * 4096


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as a plain int, which a spec can write as JSON, if it lies in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, got {value!r}")
    return int(value)


def one_of(name: str, value: Any, choices: tuple[int, ...]) -> int:
    """Return `value` as a plain int if it is among `choices`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(str, choices))}, got {value!r}")
    return int(value)


def fraction(name: str, value: Any) -> float:
    """Return `value` as a plain float if it lies in (0, 1]."""
    if not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise ValueError(f"{name} must be a fraction above 0 and at most 1, got {value!r}")
    return float(value)


def crop_box(crop: Any) -> tuple[int | None, ...] | None:
    """Return the option as (top, bottom, left, right), each as in a slice."""
    if crop is None:
        return None
    try:
        top, bottom, left, right = crop
    except TypeError, ValueError:
        raise ValueError(f"crop must be (top, bottom, left, right), got {crop!r}") from None
    sides, limit = (top, bottom, left, right), 1 << 28
    return tuple(
        x if x is None else whole_number("a side of crop", x, -limit, limit) for x in sides
    )


def frame_size(name: str, size: Any) -> tuple[int, int]:
    """Return `size` as (height, width) if a frame can be that large."""
    try:
        height, width = size
    except TypeError, ValueError:
        raise ValueError(f"{name} must be a pair (height, width), got {size!r}") from None
    height = whole_number(f"the height in {name}", height, 1, MAX_SIDE)
    width = whole_number(f"the width in {name}", width, 1, MAX_SIDE)
    if height * width > MAX_PIXELS:
        raise ValueError(f"{name} is {height}x{width}, over the limit of {MAX_PIXELS:,} pixels")
    return height, width
