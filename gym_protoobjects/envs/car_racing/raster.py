"""Two ways to fill convex quadrilaterals into an RGB frame: sharp, and with smoothed edges.

Coordinates are in pixels from the top left corner, so the first pixel's centre is 0.5 + 0.5j. The
first quadrilateral is a backdrop: a rectangle from the top of the frame, of its full width. The
others must cover whatever lies below it.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gym_protoobjects.jit import kernel

QUAD = np.dtype(
    [
        ("corners", "c16", 4),
        ("colour", "u4"),  # 0xBBGGRR
        ("layer", "u2"),  # neighbours in one layer join without a seam when smoothed
        ("chained", "?"),  # its first and third edges meet other shapes of the layer
    ],
    align=True,
)
BLOCK = 32  # pixels that the kernels handle at once
FAR = 1e30  # pixels
ROUNDING_MARGIN = 1e-3  # pixels
# pygame rounds down in both passes of its scaling, which takes 2 from a flat colour.
SHRINKING_LOSS = np.float32(1.02)

# Smoothing works on strips BLOCK pixels wide. Each row of a strip has these planes, at fixed
# distances from each other, which is what lets the compiler vectorise the loops over them.
CANVAS = 0  # red, green and blue so far, less the backdrop's
CHANGE = 3 * BLOCK  # the open layer's red, green, blue and coverage, less those of the row above
COVERAGE = CHANGE + 3 * BLOCK
ROW = 7 * BLOCK


def workspace(height: int, width: int) -> np.ndarray:
    """Scratch memory for `fill_smooth` on frames of one size."""
    strips, cells = math.ceil(width / BLOCK), (height + 2) * ROW
    memory = np.zeros(strips * cells + BLOCK, np.float32)
    start = -memory.ctypes.data // memory.itemsize % BLOCK  # so no vector straddles cache lines
    return memory[start : start + strips * cells].reshape(strips, cells)


@kernel(fastmath={"nnan", "nsz", "contract"}, _nrt=False)
def fill_sharp(frame: np.ndarray, quads: np.ndarray, count: int, label: np.ndarray) -> None:
    """Give each pixel the colour of the last quadrilateral over its centre, as OpenGL does."""
    height, width, _ = frame.shape
    backdrop = quads[0]
    end = _first_centre(backdrop.corners[2].imag, height) * width
    _fill_span(frame, 0, end, backdrop.colour)
    for index in range(1, count):
        quad = quads[index]
        a, b, c, d = quad.corners[0], quad.corners[1], quad.corners[2], quad.corners[3]
        top = _first_centre(min(a.imag, b.imag, c.imag, d.imag), height)
        bottom = _first_centre(max(a.imag, b.imag, c.imag, d.imag), height)
        leftmost = min(a.real, b.real, c.real, d.real)
        rightmost = max(a.real, b.real, c.real, d.real)
        if top == bottom or rightmost < 0 or leftmost > width:
            continue
        if _area(a, b, c, d) < 0:
            b, d = d, b
        edges = _edge(a, b), _edge(b, c), _edge(c, d), _edge(d, a)
        colour = quad.colour
        for row in range(top, bottom):
            left, right = 0.0, float(width)
            for slope, as_left, as_right in edges:
                left = max(left, slope * row + as_left)
                right = min(right, slope * row + as_right)
            if left < right:
                start = row * width
                _fill_span(frame, start + int(left), start + int(right), colour)
    _add_label(frame, label)


@kernel(forceinline=True)
def _edge(start: complex, end: complex) -> tuple[float, float, float]:
    """The column that a clockwise edge crosses: its slope, and its values in row 0.

    Those are one for a left bound and one for a right bound; the side that it is not on is FAR.
    """
    rise = end.imag - start.imag
    slope = (end.real - start.real) / rise if rise != 0 else 0.0
    upper = start if rise > 0 else end  # Two shapes that share the edge then agree on every bit.
    # Truncating this gives the first pixel whose centre is past the edge.
    column = upper.real + 0.5 + slope * (0.5 - upper.imag)
    return slope, column if rise < 0 else -FAR, column if rise > 0 else FAR


@kernel(forceinline=True)
def _first_centre(coordinate: float, size: int) -> int:
    return math.ceil(min(max(coordinate - 0.5, 0.0), float(size)))


@kernel(forceinline=True)
def _area(a: complex, b: complex, c: complex, d: complex) -> float:
    """Twice the area, positive if the corners run clockwise on screen."""
    return ((c - a).conjugate() * (d - b)).imag


@kernel(forceinline=True, _nrt=False)
def _fill_span(frame: np.ndarray, start: int, end: int, colour: int) -> None:
    """Colour a run of pixels, which are counted from the start of the frame."""
    height, width, _ = frame.shape
    while end - start > BLOCK:
        _fill_block(frame, start, BLOCK, colour)
        start += BLOCK
    if start + BLOCK <= height * width:
        _fill_block(frame, start, end - start, colour)
    else:  # The block would run past the frame. Frames are over a block wide, so this is one row.
        last_row = (height - 1) * width
        for column in range(start - last_row, end - last_row):
            for channel in range(3):
                frame[height - 1, column, channel] = colour >> 8 * channel & 255


def _fill_block_in_llvm(_: Any, frame: Any, start: Any, length: Any, colour: Any) -> Any:
    """Colour the first `length` of the BLOCK pixels from `start` on, and rewrite the rest as is.

    Spans are short and of every length, so a loop over their bytes would spend its time on
    mispredicted exits. This is a masked vector write, in LLVM's portable instructions.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, start, length, colour = arguments
        byte, word = ir.IntType(8), ir.IntType(32)
        vector = ir.VectorType(byte, BLOCK)  # LLVM shuffles odd sizes byte by byte, so use three.

        def pick(source: Any, indices: list[int]) -> Any:
            order = ir.VectorType(word, len(indices))(indices)
            return builder.shuffle_vector(source, source, order)

        def repeat(value: Any, times: int) -> Any:
            empty = ir.VectorType(value.type, times)(None)
            return pick(builder.insert_element(empty, value, word(0)), [0] * times)

        channels = builder.bitcast(repeat(colour, BLOCK // 4), vector)
        limit = repeat(builder.trunc(length, byte), BLOCK)
        data = context.make_array(signature.args[0])(context, builder, array).data
        first_byte = builder.gep(data, [builder.mul(start, start.type(3))])
        vectors = builder.bitcast(first_byte, vector.as_pointer())
        for part in range(3):
            offsets = range(part * BLOCK, (part + 1) * BLOCK)
            inside = builder.icmp_signed("<", vector([i // 3 for i in offsets]), limit)
            paint = pick(channels, [i % 3 for i in offsets])
            address = builder.gep(vectors, [word(part)])
            mixed = builder.select(inside, paint, builder.load(address, align=1))
            builder.store(mixed, address, align=1)

    return types.void(frame, types.intp, types.intp, types.uint32), generate


_fill_block: Any = intrinsic(_fill_block_in_llvm)


@kernel(fastmath=True)
def fill_smooth(
    work: np.ndarray, frame: np.ndarray, quads: np.ndarray, count: int, label: np.ndarray
) -> None:
    """Mix each layer into each pixel by the exact share of the pixel's area that it covers.

    An edge records only how coverage changes from one row to the next, in the pixels that it
    crosses. Summing down the columns then fills the shapes.
    """
    height, width, _ = frame.shape
    strips = (width + BLOCK - 1) // BLOCK
    backdrop = _channels(quads[0].colour)
    left = top = FAR
    right = bottom = -FAR
    for index in range(1, count):
        quad = quads[index]
        corners = quad.corners
        sign = math.copysign(1, _area(corners[0], corners[1], corners[2], corners[3]))
        red, green, blue = _channels(quad.colour)
        paint = red - backdrop[0], green - backdrop[1], blue - backdrop[2], np.float32(1)
        for corner in range(4):
            point = corners[corner]
            _follow_edge(work, height, width, point, corners[(corner + 1) % 4], sign, paint)
            left, right = min(left, point.real), max(right, point.real)
            top, bottom = min(top, point.imag), max(bottom, point.imag)
        if index + 1 == count or quads[index + 1].layer != quad.layer:
            first, end = _pixel(top - ROUNDING_MARGIN, height), _pixel(bottom, height) + 1
            for strip in range(_pixel(left, width) // BLOCK, _pixel(right, width) // BLOCK + 1):
                _close_layer(work[strip], first, end, min(width - strip * BLOCK, BLOCK))
            left = top = FAR
            right = bottom = -FAR

    pixels = frame.reshape(-1)
    for strip in range(strips):
        lanes = min(width - strip * BLOCK, BLOCK)
        _flush(work[strip], pixels[3 * strip * BLOCK :], height, width, lanes, backdrop)
    _add_label(frame, label)


@kernel(forceinline=True)
def _channels(colour: int) -> tuple[np.float32, np.float32, np.float32]:
    return np.float32(colour & 255), np.float32(colour >> 8 & 255), np.float32(colour >> 16)


@kernel(forceinline=True)
def _pixel(coordinate: float, size: int) -> int:
    return int(min(max(coordinate, 0.0), size - 1.0))


@kernel(fastmath=True, _nrt=False)
def _follow_edge(
    work: np.ndarray,
    height: int,
    width: int,
    start: complex,
    end: complex,
    sign: float,
    paint: tuple[np.float32, ...],
) -> None:
    """Record that everything below an edge gains (or, if it runs leftwards, loses) a colour."""
    if start.real > end.real:
        start, end, sign = end, start, -sign
    x, x_end = max(start.real, 0.0), min(end.real, float(width))
    if x_end - x < 1e-6:
        return
    slope = (end.imag - start.imag) / (end.real - start.real)
    y_at_0 = start.imag - slope * start.real
    row_run = 1 / max(abs(slope), 1e-9)  # the x distance between two crossings of a row boundary
    y = y_at_0 + slope * x
    rows_ahead = max(math.floor(y) + 1, 0) - y if slope > 0 else y - min(math.floor(y), height)
    next_row, next_column = x + rows_ahead * row_run, math.floor(x) + 1.0
    while x < x_end:
        stop = min(next_row, next_column, x_end)
        y = min(max(y_at_0 + slope * (x + stop) / 2, 0.0), float(height))
        row, column = np.uintp(np.intp(y)), np.uintp(np.intp(x))
        run = sign * (stop - x)
        below = np.float32(run * (y - np.intp(y)))
        here = np.float32(run) - below
        # Unsigned indices spare Numba's check for negative ones.
        strip = work[column // np.uintp(BLOCK)]
        cell = np.intp(row * np.uintp(ROW) + column % np.uintp(BLOCK)) + CHANGE
        for plane in range(4):
            strip[np.uintp(cell + plane * BLOCK)] += here * paint[plane]
            strip[np.uintp(cell + plane * BLOCK + ROW)] += below * paint[plane]
        x = stop
        next_row += row_run if next_row <= stop else 0.0
        next_column += 1.0 if next_column <= stop else 0.0


@kernel(fastmath=True, _nrt=False)
def _close_layer(strip: np.ndarray, first: int, end: int, lanes: int) -> None:
    """Sum the changes down a range of rows, mix them into the canvas, and erase them."""
    one = np.float32(1)
    for number in range(first, end):
        row = strip[number * ROW :]
        for lane in range(min(lanes, BLOCK)):
            coverage = _carry_down(row, COVERAGE + lane)
            gain = one / max(coverage, one)  # Where shapes overlap, their colours are averaged.
            kept = one - coverage * gain
            # Written out, because a loop over the channels spoils the vectorising of this one.
            _mix(row, lane, kept, gain)
            _mix(row, lane + BLOCK, kept, gain)
            _mix(row, lane + 2 * BLOCK, kept, gain)
    for number in range(end, end + 2):
        row = strip[number * ROW :]
        for cell in range(CHANGE, ROW):
            row[cell] = 0


@kernel(fastmath=True, _nrt=False, forceinline=True)
def _carry_down(row: np.ndarray, cell: int) -> np.float32:
    """Move a cell's value into the cell below it, and return the value."""
    value = row[np.uintp(cell)]
    row[np.uintp(cell + ROW)] += value
    row[np.uintp(cell)] = 0
    return value


@kernel(fastmath=True, _nrt=False, forceinline=True)
def _mix(row: np.ndarray, cell: int, kept: np.float32, gain: np.float32) -> None:
    canvas = np.uintp(CANVAS + cell)
    row[canvas] = row[canvas] * kept + _carry_down(row, CHANGE + cell) * gain


@kernel(fastmath=True, _nrt=False)
def _flush(
    strip: np.ndarray,
    pixels: np.ndarray,
    height: int,
    width: int,
    lanes: int,
    backdrop: tuple[np.float32, ...],
) -> None:
    """Move a strip's canvas into the frame's bytes, which start at the strip's first pixel."""
    red, green, blue = backdrop
    for number in range(height):
        row, line = strip[number * ROW :], pixels[3 * number * width :]
        for lane in range(lanes):
            line[3 * lane] = _level(row[CANVAS + lane] + red)
            line[3 * lane + 1] = _level(row[CANVAS + BLOCK + lane] + green)
            line[3 * lane + 2] = _level(row[CANVAS + 2 * BLOCK + lane] + blue)
        for cell in range(CANVAS, CHANGE):
            row[cell] = 0


@kernel(fastmath=True, forceinline=True)
def _level(value: np.float32) -> np.int32:
    return min(max(np.int32(value - SHRINKING_LOSS), np.int32(0)), np.int32(255))


@kernel(forceinline=True, _nrt=False)
def _add_label(frame: np.ndarray, label: np.ndarray) -> None:
    """Lighten the frame's bottom left corner with a smaller, grey picture."""
    top = frame.shape[0] - label.shape[0]
    for row in range(label.shape[0]):
        for column in range(label.shape[1]):
            grey = label[row, column]
            if grey:
                for channel in range(3):
                    under = frame[top + row, column, channel]
                    frame[top + row, column, channel] = max(under, grey)
