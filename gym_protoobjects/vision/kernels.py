"""The compiled path from pixels to descriptors: convolve, quantise, label, describe.

Only the first two stages look at pixels. They hand on *runs*, stretches of one colour within a
*band*, which is a row together with the identical rows below it. Game frames have far fewer runs
than pixels.

A run's position is ``band * BAND_STRIDE + column`` and it ends where the next run starts. A *gap*
run fills the space between two bands, so no loop over runs needs a case for the frame's edges.

Indices are cast to unsigned (`at`) because Numba otherwise tests each one for a negative value.
The stages share this module because Numba's cache does not notice edits to other files.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import uint64 as at
from numba.cpython.unsafe.numbers import trailing_zeros

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision.lanes import (
    BLOCK,
    LANES,
    load,
    load_rgb,
    mismatches,
    multiply_add,
    repeat,
    rgb_differs,
    store,
    store_packed,
)

FEATURES = (
    "red", "green", "blue", "x", "y", "area", "width", "height", "box_area", "aspect", "extent"
)  # fmt: skip
RED, GREEN, BLUE, X, Y, AREA, WIDTH, HEIGHT, BOX_AREA, ASPECT, EXTENT = range(len(FEATURES))
NUM_FEATURES = len(FEATURES)

MAX_SIDE = 1 << 14  # pixels; keeps every position within an int32
BAND_SHIFT = MAX_SIDE.bit_length()
BAND_STRIDE = 1 << BAND_SHIFT
GAP_COLOUR = -1  # a real colour is 0x00BBGGRR, with each channel's unused low bits cleared
GAP_REGION = 0
FIRST_RUN = 2  # two gap runs lead, so that a run above always has a left neighbour
TAPS_1X1, TAPS_3X3 = 3, 27  # a filter's weights; its bias comes next
MARGIN = LANES  # gap colours before a row's own, as many as keep the row aligned
RING = 4  # rows that each 3x3 layer keeps: three, rounded up to a power of two

REGION = np.dtype(
    [
        ("column_sum", np.int64),  # of pixel centres, in half pixels
        ("row_sum", np.int64),
        ("area", np.int32),
        ("colour", np.int32),
        ("left", np.int32),
        ("right", np.int32),  # exclusive, like bottom
        ("top", np.int32),
        ("bottom", np.int32),
    ]
)

# Inlined, free of reference counting, and not callable from Python, which saves compile time.
_helper = numba.njit(
    forceinline=True,
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    error_model="numpy",
)


class Runs(NamedTuple):
    """A quantised frame, run-length encoded."""

    start: np.ndarray  # each run's position, then one more where the last run ends
    colour: np.ndarray
    band_top: np.ndarray  # each band's first row, then the frame's height


@_helper
def _repeats_above(pixels: np.ndarray, source: int, row_bytes: int) -> bool:
    """Whether the row at byte `source` equals the one above. Short rows are not tried."""
    if source == 0 or row_bytes < BLOCK:
        return False
    final = source + row_bytes - BLOCK
    for index in range(source, final, BLOCK):
        if mismatches(pixels, index, index - row_bytes):
            return False
    return not mismatches(pixels, final, final - row_bytes)


@_helper
def _weigh(filters: np.ndarray, tap: int, values: Any, rgb: tuple) -> tuple:
    """Add one tap's share of `values` to each output channel."""
    return (
        multiply_add(filters[at(tap), RED], values, rgb[RED]),
        multiply_add(filters[at(tap), GREEN], values, rgb[GREEN]),
        multiply_add(filters[at(tap), BLUE], values, rgb[BLUE]),
    )


@_helper
def _biases(filters: np.ndarray, tap: int) -> tuple:
    return (
        repeat(filters[at(tap), RED]),
        repeat(filters[at(tap), GREEN]),
        repeat(filters[at(tap), BLUE]),
    )


@_helper
def convolve_1x1(pixels: np.ndarray, index: int, filters: np.ndarray) -> tuple:
    """Convolve the `LANES` pixels that start at byte `index`."""
    red, green, blue = load_rgb(pixels, index)
    rgb = _weigh(filters, RED, red, _biases(filters, TAPS_1X1))
    return _weigh(filters, BLUE, blue, _weigh(filters, GREEN, green, rgb))


@_helper
def convolve_3x3(rings: np.ndarray, rows: tuple, x: int, filters: np.ndarray) -> tuple:
    """Convolve `LANES` pixels from column `x`, given where their three rows start in `rings`."""
    rgb = _biases(filters, TAPS_3X3)
    tap = 0
    for channel in range(3):
        for row in rows:
            for shift in range(3):
                rgb = _weigh(
                    filters, tap, load(rings, row + channel * rings.shape[1] + x + shift), rgb
                )
                tap += 1
    return rgb


@_helper
def quantise(rgb: tuple, bits: int, colours: np.ndarray, x: int) -> bool:
    """Store the top `bits` bits of each channel from column `x` on. Returns if a colour changed."""
    return store_packed(colours, MARGIN + x, rgb, (0xFF00 >> bits & 0xFF) * 0x010101)


@_helper
def _ring_plane(layer: int, row: int) -> int:
    """The row of `rings` with the red of a layer's input row. Green and blue follow."""
    return 3 * (RING * layer + row % RING)


@kernel(_nrt=False)
def _advance_3x3(
    pixels: np.ndarray,
    source: int,
    width: int,
    filters: np.ndarray,
    rings: np.ndarray,
    fed: int,
    last: int,
    bits: int,
    colours: np.ndarray,
) -> bool:
    """Feed in row number `fed`, and let each layer compute the row that it now can."""
    pitch, final, changed = rings.shape[1], max(width - LANES, 0), False
    for stage in range(len(filters) + 1):
        row = fed - stage
        if not 0 <= row <= last:
            continue
        rows = (
            pitch * _ring_plane(stage - 1, max(row - 1, 0)),
            pitch * _ring_plane(stage - 1, row),
            pitch * _ring_plane(stage - 1, min(row + 1, last)),
        )
        plane = _ring_plane(stage, row)
        for step in range(0, width, LANES):
            x = min(step, final)
            if stage == 0:
                rgb = load_rgb(pixels, source + 3 * x)
            else:
                rgb = convolve_3x3(rings, rows, x, filters[stage - 1])
            if stage == len(filters):
                changed |= quantise(rgb, bits, colours, x)
            else:
                for channel in range(3):
                    store(rings, (plane + channel) * pitch + 1 + x, rgb[channel])
        if stage < len(filters):
            for line in range(plane, plane + 3):  # Repeat the borders.
                rings[line, 0], rings[line, width + 1] = rings[line, 1], rings[line, width]
    return changed


@kernel()
def find_runs(frame: np.ndarray, filters: np.ndarray, bits: int) -> Runs:
    """Convolve and quantise a frame, row by row so that the work stays in the cache.

    Args:
        frame: C-contiguous uint8 of shape (height, width, 3).
        filters: From `convolution.fold`: (4, 3) for 1x1, or (layers, 28, 3) for 3x3.
        bits: Bits kept of each channel.
    """
    height, width, _ = frame.shape
    pixels, row_bytes = frame.reshape(-1), 3 * width
    if width < LANES:  # The lanes of the last row would pass the frame's end.
        spacious = np.zeros(len(pixels) + 3 * LANES, np.uint8)
        for index in range(len(pixels)):
            spacious[index] = pixels[index]
        pixels = spacious
    capacity = FIRST_RUN + height * (width + 1) + 1
    start, colour = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    band_top = np.empty(height + 1, np.int32)
    for run in range(FIRST_RUN):
        start[run], colour[run] = -2 * BAND_STRIDE, GAP_COLOUR
    runs, bands = FIRST_RUN, 0

    # The latest row's colours. Gap colours around them make runs start at 0 and at `width`.
    colours = np.full(MARGIN + width + BLOCK, GAP_COLOUR, np.int32)
    final = max(width - LANES, 0)  # A row's last lanes overlap the ones before, to end with it.

    lag = 0  # each 3x3 layer needs the row below, so its output trails its input by one row
    if filters.ndim == 3:
        lag = len(filters)
        rings = np.zeros((3 * RING * lag, width + 2 + LANES), np.float32)
    fed = last = repeats = 0

    for y in range(height + lag):
        source = y * row_bytes
        if y < height:
            repeats = repeats + 1 if _repeats_above(pixels, source, row_bytes) else 0
            if repeats > 2 * lag:  # All that the next output row depends on is unchanged.
                continue
            last = fed
        if filters.ndim == 3:
            changed = _advance_3x3(pixels, source, width, filters, rings, fed, last, bits, colours)
            fed += 1
        else:
            changed = False
            for step in range(0, width, LANES):
                x = min(step, final)
                index = source + 3 * x
                if y == 0 or rgb_differs(pixels, index, index - row_bytes):
                    changed |= quantise(convolve_1x1(pixels, index, filters), bits, colours, x)
        if not changed:
            continue

        if width < LANES:
            for x in range(LANES):
                colours[at(MARGIN + width + x)] = GAP_COLOUR
        for block in range(0, width + 1, BLOCK):
            edges = mismatches(colours, MARGIN + block, MARGIN + block - 1)
            while edges:
                x = block + np.int64(trailing_zeros(edges))
                start[at(runs)] = bands * BAND_STRIDE + x
                colour[at(runs)] = colours[at(MARGIN + x)]
                runs += 1
                edges &= edges - np.uint64(1)
        band_top[bands] = y - lag
        bands += 1

    start[runs] = bands * BAND_STRIDE
    band_top[bands] = height
    return Runs(start[: runs + 1], colour[:runs], band_top[: bands + 1])


@_helper
def _merge(parent: np.ndarray, first: int, second: int) -> int:
    """Join two trees under the older root, which keeps regions in raster order."""
    while parent[at(first)] != first:
        parent[at(first)] = parent[at(parent[at(first)])]
        first = parent[at(first)]
    while parent[at(second)] != second:
        parent[at(second)] = parent[at(parent[at(second)])]
        second = parent[at(second)]
    root = min(first, second)
    parent[at(max(first, second))] = root
    return root


@kernel()
def label(runs: Runs, connectivity: int) -> tuple[np.ndarray, int]:
    """Number the connected regions by union-find. Returns each run's region, and their count."""
    start, colour, _ = runs
    reach = 1 if connectivity == 8 else 0
    region, parent = np.empty(len(colour), np.int32), np.empty(len(colour), np.int32)
    for run in range(FIRST_RUN):
        region[run] = GAP_REGION
    parent[GAP_REGION] = GAP_REGION
    trees, above = 1, FIRST_RUN - 1

    for run in range(FIRST_RUN, len(colour)):
        own = colour[at(run)]
        left = start[at(run)] - BAND_STRIDE - reach
        right = start[at(run + 1)] - BAND_STRIDE + reach
        # Most bands repeat the one above with their edges shifted. Then `above` is the only match,
        # since its two neighbours differ from it in colour, and no search is needed.
        if (
            (colour[at(above)] == own)
            & (start[at(above - 1)] <= left)
            & (left < start[at(above + 1)])
            & (start[at(above)] < right)
            & (right <= start[at(above + 2)])
        ):
            region[at(run)] = region[at(above)]
            above += 1
            continue

        while start[at(above)] > left:
            above -= 1
        while start[at(above + 1)] <= left:
            above += 1
        found, other = -1, above
        while start[at(other)] < right:
            if colour[at(other)] == own:
                match = region[at(other)]
                found = match if found < 0 or found == match else _merge(parent, found, match)
                above = other + 1
            other += 1
        if found < 0:
            found = parent[at(trees)] = trees
            trees += 1
        region[at(run)] = found

    count = 0
    for tree in range(trees):  # A parent precedes its child, so it already holds its final number.
        is_root = parent[tree] == tree
        parent[tree] = count if is_root else parent[at(parent[tree])]
        count += is_root
    for run in range(len(region)):
        region[run] = parent[at(region[run])]
    return region, count


@kernel()
def measure(runs: Runs, region_of_run: np.ndarray, count: int) -> np.ndarray:
    """Sum each region's area, moments and bounding box over its runs."""
    start, colour, band_top = runs
    regions = np.empty(count, REGION)
    for region in regions:
        region.column_sum = region.row_sum = region.area = region.right = 0
        region.left = region.top = MAX_SIDE
    for run in range(FIRST_RUN, len(colour)):
        band, left = start[at(run)] >> BAND_SHIFT, start[at(run)] & (BAND_STRIDE - 1)
        right = left + start[at(run + 1)] - start[at(run)]
        top, bottom = band_top[at(band)], band_top[at(band + 1)]
        area = (right - left) * (bottom - top)
        region = regions[at(region_of_run[at(run)])]
        region.area += area
        region.column_sum += area * (left + right)
        region.row_sum += area * (top + bottom)
        region.colour = colour[at(run)]
        region.left, region.right = min(region.left, left), max(region.right, right)
        region.top, region.bottom = min(region.top, top), bottom
    return regions[GAP_REGION + 1 :]


@_helper
def is_object(region: Any, min_side: int) -> Any:
    """Whether a region is wide and tall enough to keep. `py_func` takes a whole array of them."""
    return (region["right"] - region["left"] >= min_side) & (
        region["bottom"] - region["top"] >= min_side
    )


@kernel()
def describe(regions: np.ndarray, height: int, width: int, bits: int, min_side: int) -> np.ndarray:
    """One row of `FEATURES` for each region that is kept."""
    count = 0
    for region in regions:
        count += is_object(region, min_side)
    objects = np.empty((count, NUM_FEATURES), np.float32)
    top_level = (1 << bits) - 1
    longest = np.log(max(height, width, 2))
    row = 0
    for region in regions:
        if not is_object(region, min_side):
            continue
        w, h = region.right - region.left, region.bottom - region.top
        for channel in range(3):
            level = region.colour >> (8 * channel + 8 - bits) & top_level
            objects[row, channel] = 2 * level / top_level - 1
        objects[row, X] = region.column_sum / (region.area * width) - 1
        objects[row, Y] = region.row_sum / (region.area * height) - 1
        objects[row, AREA] = 2 * region.area / (height * width) - 1
        objects[row, WIDTH] = 2 * w / width - 1
        objects[row, HEIGHT] = 2 * h / height - 1
        objects[row, BOX_AREA] = 2 * w * h / (height * width) - 1
        objects[row, ASPECT] = np.log(w / h) / longest
        objects[row, EXTENT] = 2 * region.area / (w * h) - 1
        row += 1
    return objects


@kernel()
def extract(
    frame: np.ndarray, filters: np.ndarray, bits: int, connectivity: int, min_side: int
) -> np.ndarray:
    """All stages in one call."""
    runs = find_runs(frame, filters, bits)
    region_of_run, count = label(runs, connectivity)
    regions = measure(runs, region_of_run, count)
    return describe(regions, frame.shape[0], frame.shape[1], bits, min_side)


@kernel()
def extract_batch(
    frames: np.ndarray, filters: np.ndarray, bits: int, connectivity: int, min_side: int
) -> tuple[np.ndarray, np.ndarray]:
    """`extract` each frame with its filters. Frame i has ``objects[bounds[i] : bounds[i + 1]]``."""
    sets, bounds = [], np.zeros(len(frames) + 1, np.int64)
    for i in range(len(frames)):
        sets.append(extract(frames[i], filters[i], bits, connectivity, min_side))
        bounds[i + 1] = bounds[i] + len(sets[i])
    objects = np.empty((bounds[-1], NUM_FEATURES), np.float32)
    for i, found in enumerate(sets):
        for row in range(len(found)):
            for column in range(NUM_FEATURES):
                objects[at(bounds[i] + row), column] = found[row, column]
    return objects, bounds
