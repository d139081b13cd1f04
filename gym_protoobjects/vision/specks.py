"""Dropping the small regions that texture and noise leave behind."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.checks import MAX_PIXELS, whole_number
from gym_protoobjects.vision.colours import check_colours


def check_specks(specks: Any) -> dict[str, int] | None:
    """Return the option as plain values: for each colour, the area of its largest speck."""
    if specks is None:
        return None
    if not isinstance(specks, Mapping):
        raise ValueError(f"specks must map colours to areas, got {specks!r:.80}")
    areas = [whole_number("an area in specks", area, 0, MAX_PIXELS) for area in specks.values()]
    return dict(zip(check_colours("specks", specks), areas, strict=True))


@kernel()
def without_specks(
    regions: np.ndarray, chosen: np.ndarray, codes: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """Return those of the `chosen` regions that are larger than the area for their colour."""
    count = 0
    for number in chosen:
        is_speck = False
        for i in range(len(codes)):
            is_speck |= (regions[number].colour == codes[i]) & (regions[number].area <= areas[i])
        chosen[count] = number
        count += not is_speck
    return chosen[:count]
