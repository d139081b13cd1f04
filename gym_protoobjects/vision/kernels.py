"""The compiled path from pixels to descriptors: convolve, quantise, label, describe.

Only the first two stages look at pixels, and only at those that differ from the row above. The
others work on *runs*, stretches of one colour within a *band*, which is a row together with the
identical rows below it. Game frames have far fewer runs than pixels.

Indices are cast to unsigned (`at`) because Numba otherwise tests each one for a negative value.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from gym_protoobjects.jit import kernel
from gym_protoobjects.vision import lanes
from gym_protoobjects.vision.lanes import LANES, RGB_BYTES, WORD

FEATURES = (
    "red", "green", "blue", "x", "y", "area", "width", "height", "box_area", "aspect", "extent"
)  # fmt: skip
RED, GREEN, BLUE, X, Y, AREA, WIDTH, HEIGHT, BOX_AREA, ASPECT, EXTENT = range(len(FEATURES))
NUM_FEATURES = len(FEATURES)

MAX_SIDE = 1 << 14  # pixels; keeps every run's position within an int32
MAX_LAYERS = LANES // 2  # how far sideways `scan` looks for changed pixels
BAND_SHIFT = MAX_SIDE.bit_length()  # a run's position is ``band << BAND_SHIFT | column``
LOG = np.log(np.arange(MAX_SIDE + 1).clip(1))
_LEVELS = 2 << np.arange(8)[:, None]
# A colour's descriptor, from -1 to 1, by [bits - 1, byte].
SHADE = (2 * (np.arange(256) * _LEVELS // 256) / (_LEVELS - 1) - 1).astype(np.float32)

START, COLOUR, PARENT, MEMBER = range(4)  # the workspace's rows
ALONE = np.iinfo(np.int32).max  # the parent of a run that is a whole region, one pixel high
NO_COLOUR = -1  # a real one is 0x00BBGGRR, with each channel's unused low bits cleared
FIXTURE = 1 << 24  # added to the colour of a pixel that shows the fixture in its place
FIXED, REDRAWN = 1, 2  # a stretch holds a fixture; its fixtures differ from the row above
MIN_FIXTURE = 8  # pixels; a thin fixture that is shorter is clutter
CHANGES, EDGES = range(2)  # the columns of `words` in `scan`
MARGIN = LANES  # before a row of colours; one would do, but this keeps the row aligned
TAPS_1X1, TAPS_3X3 = 3, 27  # a filter's weights; its bias comes next
RING = 4  # rows that each 3x3 layer keeps: three, rounded up to a power of two
at: Any = numba.uint64
ONE: Any = np.uint64(1)

REGION: Any = np.dtype(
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

_helper = kernel(forceinline=True, _nrt=False)  # inlined, and free of reference counting


# A palette's table, then the two arrays of `fixtures.paint_fixtures`. Each is empty if unused.
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]
NO_TABLES: Tables = np.empty(0, np.int32), np.empty((0, 0), np.int32), np.empty((0, 0), np.uint8)


class Runs(NamedTuple):
    """A quantised frame, run-length encoded. The first three arrays lie in the workspace."""

    start: np.ndarray  # each run's position, then that of the band after the last
    colour: np.ndarray
    parent: np.ndarray  # an earlier run of the same region, the run itself, or `ALONE`
    band_top: np.ndarray  # each band's first row, then the frame's height
    width: int


def make_workspace(height: int, width: int) -> np.ndarray:
    """Room for a run at every pixel. The system supplies only the pages that get used."""
    return np.empty((MEMBER + 1, height * width + 1), np.int32)


@_helper
def _repeats_above(frame: np.ndarray, source: int, row_bytes: int) -> bool:
    """Whether the row at byte `source` equals the one above. Short rows are not tried."""
    if source == 0 or row_bytes < WORD:
        return False
    final = source + row_bytes - WORD
    for index in range(source, final, WORD):
        if lanes.mismatches(frame, index, index - row_bytes):
            return False
    return not lanes.mismatches(frame, final, final - row_bytes)


@_helper
def _may_differ(frame: np.ndarray, index: int, row_bytes: int) -> bool:
    """False if the `LANES` pixels at byte `index` are known to equal those above them."""
    if row_bytes <= index <= frame.size - RGB_BYTES:
        return lanes.rgb_differs(frame, index, index - row_bytes)
    return True


@_helper
def _weigh(filters: np.ndarray, tap: int, values: Any, rgb: tuple) -> tuple:
    """Add one tap's share of `values` to each output channel."""
    return (
        lanes.multiply_add(filters[at(tap), RED], values, rgb[RED]),
        lanes.multiply_add(filters[at(tap), GREEN], values, rgb[GREEN]),
        lanes.multiply_add(filters[at(tap), BLUE], values, rgb[BLUE]),
    )


@_helper
def _biases(filters: np.ndarray, tap: int) -> tuple:
    red, green, blue = filters[tap, RED], filters[tap, GREEN], filters[tap, BLUE]
    return lanes.repeat(red), lanes.repeat(green), lanes.repeat(blue)


@_helper
def _convolve_1x1(frame: np.ndarray, index: int, filters: np.ndarray) -> tuple:
    """Convolve the `LANES` pixels that start at byte `index`."""
    red, green, blue = lanes.load_rgb(frame, index)
    rgb = _weigh(filters, RED, red, _biases(filters, TAPS_1X1))
    return _weigh(filters, BLUE, blue, _weigh(filters, GREEN, green, rgb))


@_helper
def _convolve_3x3(rings: np.ndarray, rows: tuple, x: int, filters: np.ndarray) -> tuple:
    """Convolve `LANES` pixels from column `x`, given where their three rows start in `rings`."""
    rgb = _biases(filters, TAPS_3X3)
    for channel in range(3):
        for row in range(3):
            for shift in range(3):
                values = lanes.load(rings, rows[row] + channel * rings.shape[1] + x + shift)
                rgb = _weigh(filters, 9 * channel + 3 * row + shift, values, rgb)
    return rgb


@_helper
def _marks(tables: Tables, y: int, stretch: int) -> int:
    return tables[2][y, stretch] if y < len(tables[2]) else 0


@_helper
def _quantise(
    rgb: tuple, bits: int, tables: Tables, y: int, x: int, colours: np.ndarray, words: np.ndarray
) -> bool:
    """Keep the top `bits` bits of each channel, from column `x` on. Returns if a colour changed."""
    palette, fixtures, _ = tables
    kept = (0xFF00 >> bits & 0xFF) * 0x010101
    here, above = MARGIN + x, colours.shape[1] + MARGIN + x
    codes = lanes.pack(rgb)
    if len(palette):
        codes = lanes.look_up(palette, codes)
    codes = lanes.mask(codes, kept)
    if _marks(tables, y, x // LANES) & FIXED:
        codes = lanes.flag_equal(codes, fixtures, y * fixtures.shape[1] + x, FIXTURE)
    changes = lanes.replace_colours(colours, here, above, codes)
    words[at(x) // at(WORD), CHANGES] |= changes << at(x) % at(WORD)
    return changes != 0


@_helper
def _ring_plane(layer: int, row: int) -> int:
    """The row of `rings` with the red of a layer's input row. Green and blue follow."""
    return 3 * (RING * layer + row % RING)


@_helper
def _ring_rows(rings: np.ndarray, layer: int, row: int, last: int) -> tuple:
    """Where the three input rows for a layer's output `row` start. The outermost rows repeat."""
    pitch = rings.shape[1]
    above, below = _ring_plane(layer, max(row - 1, 0)), _ring_plane(layer, min(row + 1, last))
    return pitch * above, pitch * _ring_plane(layer, row), pitch * below


@_helper
def _feed_rings(
    frame: np.ndarray, source: int, filters: np.ndarray, rings: np.ndarray, fed: int, last: int
) -> None:
    """Take in row number `fed`, and let each layer but the final one compute its next row."""
    width = frame.shape[1]
    for layer in range(max(fed - last, 0), min(fed + 1, len(filters))):
        row = fed - layer
        plane, rows = _ring_plane(layer, row), _ring_rows(rings, layer - 1, row, last)
        for x in range(0, width, LANES):
            if layer == 0:
                rgb = lanes.load_rgb(frame, source + 3 * x)
            else:
                rgb = _convolve_3x3(rings, rows, x, filters[layer - 1])
            for channel in range(3):
                lanes.store(rings, (plane + channel) * rings.shape[1] + 1 + x, rgb[channel])
        for line in range(plane, plane + 3):  # The outermost columns repeat.
            rings[line, 0], rings[line, width + 1] = rings[line, 1], rings[line, width]


@_helper
def _root(parent: np.ndarray, run: int) -> int:
    while parent[at(run)] != run:
        parent[at(run)] = parent[at(parent[at(run)])]
        run = parent[at(run)]
    return run


@_helper
def _join(parent: np.ndarray, upper: int, lower: int) -> None:
    """Put two runs in one tree, under the earlier root, which keeps regions in raster order."""
    parent[at(upper)] = first = min(parent[at(upper)], upper)
    second = parent[at(lower)]
    if second in (ALONE, first):
        parent[at(lower)] = first
    else:
        first, second = _root(parent, first), _root(parent, second)
        parent[at(lower)] = parent[at(max(first, second))] = min(first, second)


@_helper
def _join_at(
    parent: np.ndarray, places: int, edges_above: int, upper: int, edges: int, lower: int
) -> None:
    """At each bit of `places`, join the runs found by counting edges from `upper` and `lower`."""
    while places:
        so_far = places ^ (places - ONE)
        _join(
            parent,
            upper + lanes.count_ones(edges_above & so_far),
            lower + lanes.count_ones(edges & so_far),
        )
        places &= ~so_far


@_helper
def _end_band(runs: Runs, bands: int, first: int, end: int, bottom: int) -> None:
    """Note where the latest of so many bands, whose runs are `first` to `end`, has its bottom."""
    runs.band_top[at(bands)] = bottom
    if bands and bottom - runs.band_top[at(bands - 1)] > 1:
        for run in range(first, end):
            runs.parent[at(run)] = min(runs.parent[at(run)], run)


@_helper
def _add_band(
    runs: Runs,
    band: int,
    upper: int,
    count: int,
    colours: np.ndarray,
    words: np.ndarray,
    connectivity: int,
) -> int:
    """Append a band's runs to the `count` so far, and join them to those from `upper` on.

    Contacts are found 64 columns at a time, in words with one bit for each column, since a search
    among the runs would be all unpredictable branches. Returns the new count.
    """
    start, colour, parent, _, width = runs
    upper, carry = upper - 1, at(0)
    for word in range(len(words)):
        x = word * WORD
        inside = ~at(0) >> at(max(x + WORD - width, 0))
        changes, edges_above = words[word, CHANGES], words[word, EDGES]
        changes_left, carry = changes << ONE | carry, changes >> at(WORD - 1)
        here, above = MARGIN + x, colours.shape[1] + MARGIN + x
        edges = edges_above
        if changes | changes_left:
            edges = lanes.mismatches(colours, here, here - 1) & inside
        words[word, CHANGES], words[word, EDGES] = 0, edges

        lower, remaining = count - 1, edges
        while remaining:
            column = x + lanes.lowest_one(remaining)
            start[at(count)] = band << BAND_SHIFT | column
            colour[at(count)], parent[at(count)] = colours[0, at(MARGIN + column)], ALONE
            count += 1
            remaining &= remaining - ONE

        # Two runs begin to overlap where one of them starts.
        _join_at(parent, (edges | edges_above) & ~changes, edges_above, upper, edges, lower)
        # Runs can touch by a corner alone only where both rows have an edge between two changes.
        corners = edges & edges_above & changes & changes_left
        if corners and connectivity == 8:
            falling = corners & ~lanes.mismatches(colours, here, above - 1)
            _join_at(parent, falling, edges_above, upper - 1, edges, lower)
            rising = corners & ~lanes.mismatches(colours, here - 1, above)
            _join_at(parent, rising, edges_above, upper, edges, lower - 1)
        upper += lanes.count_ones(edges_above)
    return count


@kernel()
def scan(
    frame: np.ndarray,
    filters: np.ndarray,
    tables: Tables,
    bits: int,
    connectivity: int,
    workspace: np.ndarray,
) -> Runs:
    """Convolve, quantise and connect a frame, row by row so that the work stays in the cache.

    Args:
        frame: C-contiguous uint8 of shape (height, width, 3).
        filters: From `convolution.fold`: (4, 3) for 1x1, or (layers, 28, 3) for 3x3.
        tables: For the palette and the fixtures.
        bits: Bits kept of each channel.
        connectivity: 4 or 8.
        workspace: From `make_workspace`.
    """
    height, width, _ = frame.shape
    row_bytes = 3 * width
    band_top = np.empty(height + 1, np.int32)
    runs = Runs(workspace[START], workspace[COLOUR], workspace[PARENT], band_top, width)
    # The latest row of colours and, wherever that changed, the one above it. In words, a bit for
    # each column whose colour changed, and one for each column where a run starts.
    words = np.zeros((-(-width // WORD), 2), np.uint64)
    colours = np.full((2, MARGIN + len(words) * WORD), NO_COLOUR, np.int32)

    lag = 0  # Each 3x3 layer needs the row below, so its output trails its input by one row.
    if filters.ndim == 3:
        lag = len(filters)
        rings = np.zeros((3 * RING * lag, width + 2 + LANES), np.float32)
        last_change = np.zeros(width // LANES + 1, np.int32)
    fed = last = repeats = bands = upper = count = 0

    for y in range(height + lag):
        source = y * row_bytes
        if y < height:
            redrawn = _marks(tables, y, -1) & REDRAWN
            same = not redrawn and _repeats_above(frame, source, row_bytes)
            repeats = repeats + 1 if same else 0
            if repeats > 2 * lag:  # All that the next output row depends on is unchanged.
                continue
            last = fed
        changed = False
        if filters.ndim == 3:
            _feed_rings(frame, source, filters, rings, fed, last)
            rows = _ring_rows(rings, lag - 1, fed - lag, last)
            fed += 1
            for x in range(0, width, LANES):
                left = source + 3 * (x - MAX_LAYERS)
                right = left + RGB_BYTES
                if (
                    _may_differ(frame, left, row_bytes)
                    or _may_differ(frame, right, row_bytes)
                    or _marks(tables, y, x // LANES) & REDRAWN
                ):
                    last_change[at(x // LANES)] = y
                if lag <= y <= last_change[at(x // LANES)] + 2 * lag:
                    rgb = _convolve_3x3(rings, rows, x, filters[lag - 1])
                    changed |= _quantise(rgb, bits, tables, y - lag, x, colours, words)
        else:
            for x in range(0, width, LANES):
                redrawn = _marks(tables, y, x // LANES) & REDRAWN
                if redrawn or _may_differ(frame, source + 3 * x, row_bytes):
                    rgb = _convolve_1x1(frame, source + 3 * x, filters)
                    changed |= _quantise(rgb, bits, tables, y, x, colours, words)
        if changed:
            _end_band(runs, bands, upper, count, y - lag)
            upper, count = count, _add_band(runs, bands, upper, count, colours, words, connectivity)
            bands += 1

    _end_band(runs, bands, upper, count, height)
    runs.start[count] = bands << BAND_SHIFT
    start, colour, parent = runs.start[: count + 1], runs.colour[:count], runs.parent[:count]
    return Runs(start, colour, parent, band_top[: bands + 1], width)


@kernel()
def label(runs: Runs, min_side: int, workspace: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the regions, less those that are `ALONE` and too low, which in noise are most.

    Returns the runs that remain and the count of regions. Their `parent` becomes their region.
    """
    parent, members, size = runs.parent, workspace[MEMBER], 0
    for run in range(len(parent)):
        members[at(size)] = run
        size += (parent[run] != ALONE) | (min_side == 1)
    count = 0
    for run in members[:size]:
        # A parent precedes its child, and so holds its region already. A root looks itself up.
        ancestor = min(parent[at(run)], run)
        parent[at(run)] = count
        parent[at(run)] = parent[at(ancestor)]
        count += ancestor == run
    return members[:size], count


@kernel()
def measure(runs: Runs, members: np.ndarray, count: int) -> np.ndarray:
    """Sum each labelled region's area, moments and bounding box over its runs."""
    start, colour, region_of, band_top, width = runs
    regions = np.empty(count, REGION)
    for region in regions:
        region.column_sum = region.row_sum = region.area = region.right = 0
        region.left = region.top = MAX_SIDE
    for member in range(len(members)):
        run = at(members[member])
        band, left = start[run] >> BAND_SHIFT, start[run] & (1 << BAND_SHIFT) - 1
        right = min(left + start[run + ONE] - start[run], width)
        top, bottom = band_top[at(band)], band_top[at(band + 1)]
        area = (right - left) * (bottom - top)
        region = regions[at(region_of[run])]
        region.area += area
        region.column_sum += area * (left + right)
        region.row_sum += area * (top + bottom)
        region.colour = colour[run]
        region.left, region.right = min(region.left, left), max(region.right, right)
        region.top, region.bottom = min(region.top, top), bottom
    return regions


@kernel()
def select(regions: np.ndarray, min_side: int, workspace: np.ndarray) -> np.ndarray:
    """The numbers of the regions that are wide and tall enough to be objects."""
    chosen, count = workspace[MEMBER], 0
    for number, region in enumerate(regions):
        chosen[at(count)] = number
        side = min(region.right - region.left, region.bottom - region.top)
        is_clutter = (region.colour >= FIXTURE) & (side == 1) & (region.area < MIN_FIXTURE)
        count += (side >= min_side) & ~is_clutter
    return chosen[:count]


@kernel()
def describe(
    regions: np.ndarray, chosen: np.ndarray, height: int, width: int, bits: int
) -> np.ndarray:
    """One row of `FEATURES` for each chosen region."""
    objects = np.empty((len(chosen), NUM_FEATURES), np.float32)
    shade, per_log = SHADE[bits - 1], 1 / LOG[max(height, width, 2)]
    per_column, per_row, per_pixel = 2 / width, 2 / height, 2 / (height * width)
    for row in range(len(chosen)):
        region = regions[at(chosen[row])]
        w, h = region.right - region.left, region.bottom - region.top
        area, colour = float(region.area), region.colour
        box = float(w) * float(h)
        for channel in range(3):
            objects[row, channel] = shade[at(colour >> 8 * channel & 0xFF)]
        objects[row, X] = region.column_sum / (area * width) - 1
        objects[row, Y] = region.row_sum / (area * height) - 1
        objects[row, AREA] = area * per_pixel - 1
        objects[row, WIDTH] = w * per_column - 1
        objects[row, HEIGHT] = h * per_row - 1
        objects[row, BOX_AREA] = box * per_pixel - 1
        objects[row, ASPECT] = (LOG[at(w)] - LOG[at(h)]) * per_log
        objects[row, EXTENT] = (area + area) / box - 1
    return objects


@kernel()
def survey(
    frame: np.ndarray,
    filters: np.ndarray,
    tables: Tables,
    bits: int,
    connectivity: int,
    min_side: int,
    workspace: np.ndarray,
) -> np.ndarray:
    """The stages from pixels to regions, in one call."""
    runs = scan(frame, filters, tables, bits, connectivity, workspace)
    members, count = label(runs, min_side, workspace)
    return measure(runs, members, count)


@kernel()
def extract(
    frame: np.ndarray,
    filters: np.ndarray,
    tables: Tables,
    bits: int,
    connectivity: int,
    min_side: int,
    workspace: np.ndarray,
) -> np.ndarray:
    """All stages in one call."""
    regions = survey(frame, filters, tables, bits, connectivity, min_side, workspace)
    chosen = select(regions, min_side, workspace)
    return describe(regions, chosen, frame.shape[0], frame.shape[1], bits)


@kernel()
def extract_batch(
    frames: np.ndarray,
    filters: np.ndarray,
    tables: Tables,
    bits: int,
    connectivity: int,
    min_side: int,
    workspace: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`extract` each frame with its filters. Frame i has ``objects[bounds[i] : bounds[i + 1]]``."""
    sets, bounds = [], np.zeros(len(frames) + 1, np.int64)
    for i in range(len(frames)):
        sets.append(extract(frames[i], filters[i], tables, bits, connectivity, min_side, workspace))
        bounds[i + 1] = bounds[i] + len(sets[i])
    objects = np.empty((bounds[-1], NUM_FEATURES), np.float32)
    for i, found in enumerate(sets):
        for row in range(len(found)):
            for column in range(NUM_FEATURES):
                objects[at(bounds[i] + row), column] = found[row, column]
    return objects, bounds
