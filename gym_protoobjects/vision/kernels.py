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

import numpy as np
from llvmlite import ir
from numba import types
from numba import uint64 as at
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from gym_protoobjects.jit import kernel

FEATURES = (
    "red", "green", "blue", "x", "y", "area", "width", "height", "box_area", "aspect", "extent"
)  # fmt: skip
RED, GREEN, BLUE, X, Y, AREA, WIDTH, HEIGHT, BOX_AREA, ASPECT, EXTENT = range(len(FEATURES))
NUM_FEATURES = len(FEATURES)

MAX_SIDE = 1 << 14  # pixels; keeps every position within an int32
BAND_STRIDE = 2 * MAX_SIDE
GAP_COLOUR = -1  # a real colour is 0x00BBGGRR, with each channel's unused low bits cleared
GAP_REGION = 0
FIRST_RUN = 2  # two gap runs lead, so that a run above always has a left neighbour
BLOCK = 64  # values compared in one go
BIAS = 3  # column of a 1x1 filter, after its three weights
RING = 4  # rows that each 3x3 layer keeps: three, rounded up to a power of two

REGION = np.dtype(
    [
        ("column_sum", np.int64),  # of pixel centres, in half pixels
        ("row_sum", np.int64),
        ("area", np.int32),
        ("colour", np.int32),
        ("left", np.int16),
        ("right", np.int16),  # exclusive, like bottom
        ("top", np.int16),
        ("bottom", np.int16),
    ]
)


class Runs(NamedTuple):
    """A quantised frame, run-length encoded."""

    start: np.ndarray  # each run's position, then one more where the last run ends
    colour: np.ndarray
    band_top: np.ndarray  # each band's first row, then the frame's height


@intrinsic
def _mismatches(_: Any, values: Any, first: Any, second: Any) -> Any:
    """Bit i of the result says whether ``values[first + i] != values[second + i]``, i < BLOCK."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        block = ir.VectorType(context.get_data_type(values.dtype), BLOCK)
        pointers = [builder.gep(data, [offset]) for offset in arguments[1:]]
        left, right = (
            builder.load(builder.bitcast(p, block.as_pointer()), align=1) for p in pointers
        )
        return builder.bitcast(builder.icmp_unsigned("!=", left, right), ir.IntType(BLOCK))

    return types.uint64(values, types.intp, types.intp), generate


@kernel(inline="always")
def _same(values: np.ndarray, first: int, second: int, length: int) -> bool:
    """Whether two stretches are known to be equal. Short ones are not worth the look."""
    if length < BLOCK:
        return False
    different = _mismatches(values, first + length - BLOCK, second + length - BLOCK)
    for offset in range(0, length - BLOCK, BLOCK):
        different |= _mismatches(values, first + offset, second + offset)
    return different == 0


@kernel(forceinline=True)
def _level(value: np.float32) -> np.int32:
    value = value if value > np.float32(0) else np.float32(0)
    return np.int32(value if value < np.float32(255) else np.float32(255))


@kernel(forceinline=True)
def quantise(red: np.float32, green: np.float32, blue: np.float32, bits: int) -> np.int32:
    """Pack the top `bits` bits of each channel's level out of 256."""
    mask = (0xFF00 >> bits & 0xFF) * 0x010101
    return np.int32((_level(red) | _level(green) << 8 | _level(blue) << 16) & mask)


@kernel(forceinline=True)
def _filter(filters: np.ndarray, channel: int) -> tuple:
    return (
        filters[channel, RED],
        filters[channel, GREEN],
        filters[channel, BLUE],
        filters[channel, BIAS],
    )


@kernel(forceinline=True)
def _mix(weights: tuple, red: np.float32, green: np.float32, blue: np.float32) -> np.float32:
    return (weights[RED] * red + weights[GREEN] * green) + (weights[BLUE] * blue + weights[BIAS])


@kernel(inline="always")
def convolve_1x1(pixels: np.ndarray, filters: np.ndarray, bits: int, colours: np.ndarray) -> None:
    """Convolve and quantise one row of interleaved RGB."""
    to_red, to_green, to_blue = (
        _filter(filters, RED),
        _filter(filters, GREEN),
        _filter(filters, BLUE),
    )
    for x in range(len(colours)):
        r = np.float32(pixels[at(3 * x + RED)])
        g = np.float32(pixels[at(3 * x + GREEN)])
        b = np.float32(pixels[at(3 * x + BLUE)])
        colours[x] = quantise(
            _mix(to_red, r, g, b), _mix(to_green, r, g, b), _mix(to_blue, r, g, b), bits
        )


@kernel()
def _split_channels(pixels: np.ndarray, planes: np.ndarray) -> None:
    for x in range(len(pixels) // 3):
        for channel in range(3):
            planes[channel, at(x + 1)] = pixels[at(3 * x + channel)]


@kernel()
def convolve_3x3(
    rows: np.ndarray, row: int, last: int, filters: np.ndarray, out: np.ndarray
) -> None:
    """Convolve one row of a ring ``rows[row % RING, channel, 1 + column]``, borders repeated."""
    width = out.shape[1] - 2
    up, here, down = max(row - 1, 0) % RING, row % RING, min(row + 1, last) % RING
    for slot in (up, here, down):
        for channel in range(3):
            rows[slot, channel, 0] = rows[slot, channel, 1]
            rows[slot, channel, width + 1] = rows[slot, channel, width]
    for target in range(3):
        total = out[target, 1:]
        total[:width] = filters[target, 27]
        for source in range(3):
            above, level, below = rows[up, source], rows[here, source], rows[down, source]
            nw, n, ne, w, centre, e, sw, s, se = filters[target, 9 * source : 9 * source + 9]
            for x in range(width):
                left, middle, right = at(x), at(x + 1), at(x + 2)
                total[x] += (
                    (nw * above[left] + n * above[middle] + ne * above[right])
                    + (w * level[left] + centre * level[middle] + e * level[right])
                    + (sw * below[left] + s * below[middle] + se * below[right])
                )


@kernel()
def find_runs(frame: np.ndarray, filters: np.ndarray, bits: int) -> Runs:
    """Convolve and quantise a frame, row by row so that the work stays in the cache.

    Args:
        frame: C-contiguous uint8 of shape (height, width, 3).
        filters: float32, from `convolution.fold`: (3, 4) for 1x1, or (layers, 3, 28) for 3x3.
        bits: Bits kept of each channel.
    """
    height, width, _ = frame.shape
    pixels, row_bytes = frame.ravel(), 3 * width
    capacity = FIRST_RUN + height * (width + 1) + 1
    start, colour = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    band_top = np.empty(height + 1, np.int32)
    for run in range(FIRST_RUN):
        start[run], colour[run] = -2 * BAND_STRIDE, GAP_COLOUR
    runs, bands = FIRST_RUN, 0

    # Two rows of colours take turns. Gap colours around each make runs start at 0 and at `width`.
    pitch = width + BLOCK
    colours = np.full(BLOCK + 2 * pitch, GAP_COLOUR, np.int32)
    current, previous = BLOCK, BLOCK + pitch

    lag = 0  # each 3x3 layer needs the row below, so its output trails its input by one row
    if filters.ndim == 3:
        lag = len(filters)
        rings = np.empty((lag + 1, RING, 3, width + 2), np.float32)
    fed = last = repeats = 0

    for y in range(height + lag):
        if 0 < y < height:
            repeated = _same(pixels, y * row_bytes, (y - 1) * row_bytes, row_bytes)
            repeats = repeats + 1 if repeated else 0
            if repeats > 2 * lag:  # All that the next output row depends on is unchanged.
                continue
        row_pixels = pixels[y * row_bytes : (y + 1) * row_bytes]
        row_colours = colours[current : current + width]
        if filters.ndim == 3:
            if y < height:
                _split_channels(row_pixels, rings[0, fed % RING])
                last = fed
            for layer in range(lag):
                row = fed - layer - 1
                if 0 <= row <= last:
                    convolve_3x3(
                        rings[layer], row, last, filters[layer], rings[layer + 1, row % RING]
                    )
            fed += 1
            if y < lag:
                continue
            planes = rings[lag, row % RING]
            for x in range(width):
                column = at(x + 1)
                row_colours[x] = quantise(
                    planes[RED, column], planes[GREEN, column], planes[BLUE, column], bits
                )
        else:
            convolve_1x1(row_pixels, filters, bits, row_colours)

        if _same(colours, current, previous, width):
            continue
        for block in range(0, width + 1, BLOCK):
            changes = _mismatches(colours, current + block, current + block - 1)
            while changes:
                x = block + np.int64(trailing_zeros(changes))
                start[at(runs)] = bands * BAND_STRIDE + x
                colour[at(runs)] = colours[at(current + x)]
                runs += 1
                changes &= changes - np.uint64(1)
        band_top[bands] = y - lag
        bands += 1
        current, previous = previous, current

    start[runs] = bands * BAND_STRIDE
    band_top[bands] = height
    return Runs(start[: runs + 1], colour[:runs], band_top[: bands + 1])


@kernel(inline="always")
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
        band, left = divmod(start[at(run)], BAND_STRIDE)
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


@kernel(forceinline=True)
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
