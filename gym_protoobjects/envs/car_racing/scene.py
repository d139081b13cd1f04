"""What the camera sees, as coloured quadrilaterals in the order in which they are painted.

The layout is that of the original's 1000 x 800 window, with y running down.
"""

import cmath
import math

import numpy as np

from gym_protoobjects.envs.car_racing.physics import Record
from gym_protoobjects.jit import kernel

# These kernels allocate nothing, so they can do without Numba's reference counting (`_nrt`).
_fast = kernel(_nrt=False, fastmath={"nnan", "nsz"})
_inlined = kernel(_nrt=False, fastmath={"nnan", "nsz"}, forceinline=True)

WINDOW_WIDTH, WINDOW_HEIGHT = 1000.0, 800.0  # window pixels, as are the next four lines
PANEL_TOP = 700.0  # of the black band that holds the indicators
CAR_ON_SCREEN = 500 + 600j
SIDE_BAR_WIDTH = 75.0
SKID_HALF_WIDTH = 1.0
FIRST_ZOOM, ZOOM = 0.6, 16.2  # window pixels per world unit, at the start and after one second
CAMERA_MIN_SPEED = 0.5  # world units/s; any slower, a camera that follows velocity follows the hull
GRASS_SQUARES = 20  # light ones along each side of the field
BLOB_CENTRE, BLOB_HALF_SIZE = 15 + 15j, 4 + 4j  # world units, in the car's frame
STRIPE_ARC = cmath.rect(1, 1.2)  # as a rotation
MAX_FIXED_QUADS = (GRASS_SQUARES + 1) ** 2 + 40  # all but tiles, kerbs and skid marks

# Numba compiles a function anew for each Python int or bool that is passed to it as a constant, so
# colours (0xBBGGRR) and layers are NumPy's integers, and lengths are floats.
BLACK, WHITE, RED, GREEN, BLUE = map(np.uint32, [0, 0xFFFFFF, 0x0000FF, 0x00FF00, 0xFF0000])
VIOLET, HULL_RED, STRIPE_GREY, MUD = map(np.uint32, [0xFF0033, 0x0000CC, 0x4C4C4C, 0x006666])
FIELD, GRASS, ROAD, SKIDS, WHEELS, STRIPES, HULL, OVERLAY, PANEL, INDICATORS = np.arange(10)

VIEW = np.dtype(
    [
        ("scale", "c16"),  # frame pixels per window pixel, across and down
        ("follows_velocity", "?"),
        ("whole_pixels", "?"),  # put corners on window pixels and include the outline, like pygame
        ("skid_marks", "?"),
        ("side_bars", "?"),
        ("blob", "?"),
        ("field_colour", "u4"),
        ("grass_colour", "u4"),
        ("road_colours", "u4", 3),  # tiles take these in turn, and the first once touched
        ("field", "f8"),  # half its width
        ("hull_slabs", "f8", (6, 4)),
        ("wheel_half_size", "c16"),
        # `compose` keeps the rest up to date.
        ("focus", "c16"),  # the point of the world at CAR_ON_SCREEN
        ("lens", "c16"),  # rotation and zoom
        ("count", "i8"),  # quadrilaterals so far
    ],
    align=True,
)


@_fast
def compose(state: np.ndarray, tiles: np.ndarray, views: np.ndarray, quads: np.ndarray) -> int:
    """Write the scene into `quads` for the one view in `views`, and return how many there are."""
    car, view = state[0], views[0]
    speed = math.sqrt(car.velocity.real**2 + car.velocity.imag**2)
    right = car.right
    if view.follows_velocity and speed > CAMERA_MIN_SPEED:
        right = car.velocity * (-1j * (1 / speed))
    zoom = FIRST_ZOOM + (ZOOM - FIRST_ZOOM) * min(car.time, 1.0)
    view.focus, view.lens, view.count = car.position, right.conjugate() * zoom, 0

    # The box of the world that shows above the panel.
    half_size = complex(WINDOW_WIDTH, PANEL_TOP) * (0.5 / zoom)
    centre = car.position + 1j * right * ((CAR_ON_SCREEN.imag - PANEL_TOP / 2) / zoom)
    _add_field(view, quads, centre, right, half_size)
    _add_road(view, quads, tiles, centre, right, half_size)
    if view.skid_marks:
        _add_skid_marks(view, quads, car, SKID_HALF_WIDTH / zoom)
    _add_car(view, quads, car)
    if view.blob:
        blob = car.position + BLOB_CENTRE * car.right
        _add_box(view, quads, blob, car.right, BLOB_HALF_SIZE, RED, OVERLAY)
    if view.side_bars:
        for left in (0.0, WINDOW_WIDTH - SIDE_BAR_WIDTH):
            _add_rectangle(view, quads, left, SIDE_BAR_WIDTH, 0.0, PANEL_TOP, BLACK, OVERLAY)
    _add_panel(view, quads, car, speed)
    for index in range(view.count):
        _fit_to_frame(view, quads[index])
    return view.count


@_fast
def _add_field(
    view: Record, quads: np.ndarray, centre: complex, right: complex, half_size: complex
) -> None:
    cos, sin = abs(right.real), abs(right.imag)
    reach_x = cos * half_size.real + sin * half_size.imag
    reach_y = sin * half_size.real + cos * half_size.imag
    inside = max(abs(centre.real) + reach_x, abs(centre.imag) + reach_y) < view.field
    backdrop = view.field_colour if inside else BLACK
    _add_rectangle(view, quads, 0.0, WINDOW_WIDTH, 0.0, PANEL_TOP, backdrop, FIELD)
    if not inside:
        _add_box(view, quads, 0j, 1 + 0j, view.field * (1 + 1j), view.field_colour, FIELD)

    side = view.field / GRASS_SQUARES
    half_square = side / 2 * (1 + 1j)
    columns = _squares_between(centre.real - reach_x, centre.real + reach_x, side)
    rows = _squares_between(centre.imag - reach_y, centre.imag + reach_y, side)
    for column in range(columns[0], columns[1]):
        for row in range(rows[0], rows[1]):
            square = complex(column, row) * (2 * side) + half_square
            if _distance_outside(square - centre, right, half_size) < side / 2 * (cos + sin):
                _add_box(view, quads, square, 1 + 0j, half_square, view.grass_colour, GRASS)


@_fast
def _squares_between(low: float, high: float, side: float) -> tuple[int, int]:
    """The range of light squares that meet an interval. Square 0 spans 0 to `side`."""
    first, end = math.ceil((low - side) / (2 * side)), math.floor(high / (2 * side)) + 1
    return max(first, -GRASS_SQUARES // 2), min(end, GRASS_SQUARES // 2)


@_fast
def _distance_outside(offset: complex, right: complex, half_size: complex) -> float:
    """How far a point is beyond a box, along whichever of the box's axes gives more."""
    local = offset * right.conjugate()
    return max(abs(local.real) - half_size.real, abs(local.imag) - half_size.imag)


@_fast
def _add_road(
    view: Record,
    quads: np.ndarray,
    tiles: np.ndarray,
    centre: complex,
    right: complex,
    half_size: complex,
) -> None:
    number = 0
    while number < len(tiles):
        tile = tiles[number]
        gap = _distance_outside(tile.position - centre, right, half_size) - tile.reach
        if gap > 0:
            number += 1 + int(gap / tile.spacing)
            continue
        colour = view.road_colours[0 if tile.touched else number % 3]
        for part in range(1 + tile.has_kerb):
            at = tile.kerb if part else tile.corners
            _add_in_world(view, quads, (at[0], at[1], at[2], at[3]), colour, ROAD, np.True_)
            colour = RED if number % 2 else WHITE
        number += 1


@_fast
def _add_skid_marks(view: Record, quads: np.ndarray, car: Record, half_width: float) -> None:
    for index in range(min(car.skid_count, len(car.skid_marks))):
        mark = car.skid_marks[index]
        path = complex(mark.end - mark.start)
        half_size = complex(abs(path) / 2, half_width)
        colour = BLACK if mark.on_road else MUD
        _add_box(view, quads, mark.start + 0.5 * path, _unit(path), half_size, colour, SKIDS)


@_fast
def _add_car(view: Record, quads: np.ndarray, car: Record) -> None:
    size = view.wheel_half_size
    for index in range(4):
        wheel = car.wheels[index]
        _add_box(view, quads, wheel.position, wheel.right, size, BLACK, WHEELS)
    for index in range(4):
        wheel = car.wheels[index]
        tread = complex(math.cos(wheel.phase), math.sin(wheel.phase))  # ahead, and down
        other = tread * STRIPE_ARC
        if min(tread.imag, other.imag) <= 0:
            start, end = _from_above(tread), _from_above(other)
            middle = wheel.position + 1j * wheel.right * (size.imag * (start + end) / 2)
            half_size = complex(size.real, size.imag * abs(start - end) / 2)
            _add_box(view, quads, middle, wheel.right, half_size, STRIPE_GREY, STRIPES)

    slabs = view.hull_slabs
    for index in range(len(slabs)):
        # Overlap within a layer would count twice, so each slab starts where the last one ends.
        front = complex(slabs[index, 1], slabs[index - 1, 2] if index else slabs[0, 0])
        back = complex(slabs[index, 3], slabs[index, 2])
        corners = (
            car.position - front.conjugate() * car.right,
            car.position + front * car.right,
            car.position + back * car.right,
            car.position - back.conjugate() * car.right,
        )
        _add_in_world(view, quads, corners, HULL_RED, HULL, 0 < index < len(slabs) - 1)


@_fast
def _from_above(tread: complex) -> float:
    """Where a point of the tread shows, from -1 to 1. One that is underneath shows at an end."""
    return math.copysign(1, tread.real) if tread.imag > 0 else tread.real


@_fast
def _add_panel(view: Record, quads: np.ndarray, car: Record, speed: float) -> None:
    """The indicators: speed, each wheel's spin, steering angle, and the hull's rate of turn."""
    _add_rectangle(
        view, quads, 0.0, WINDOW_WIDTH, PANEL_TOP, WINDOW_HEIGHT - PANEL_TOP, BLACK, PANEL
    )
    least = 1e-4  # Smaller readings draw nothing, not even an outline.
    if speed > least:
        _add_rectangle(view, quads, 125.0, 25.0, 780.0, -0.4 * speed, WHITE, INDICATORS)
    for index in range(4):
        wheel, colour = car.wheels[index], BLUE if index < 2 else VIOLET
        if abs(wheel.spin) > least:
            _add_rectangle(
                view, quads, 175.0 + 25 * index, 25.0, 780.0, -0.2 * wheel.spin, colour, INDICATORS
            )
        if index == 0 and abs(wheel.steering) > least:
            _add_rectangle(
                view, quads, 500.0, -250 * wheel.steering, 720.0, 40.0, GREEN, INDICATORS
            )
    if abs(car.turn_rate) > least:
        _add_rectangle(view, quads, 750.0, -20 * car.turn_rate, 720.0, 40.0, RED, INDICATORS)


Corners = tuple[complex, complex, complex, complex]


@_fast
def _add_box(
    view: Record,
    quads: np.ndarray,
    centre: complex,
    right: complex,
    half_size: complex,
    colour: np.uint32,
    layer: np.integer,
) -> None:
    """Add a rectangle of the world, turned so that its x axis is `right`."""
    diagonal, other = half_size * right, half_size.conjugate() * right
    corners = centre - other, centre + diagonal, centre + other, centre - diagonal
    _add_in_world(view, quads, corners, colour, layer, np.False_)


@_inlined
def _add_in_world(
    view: Record,
    quads: np.ndarray,
    corners: Corners,
    colour: np.uint32,
    layer: np.integer,
    chained: bool | np.bool_,
) -> None:
    a, b, c, d = corners
    on_screen = _project(view, a), _project(view, b), _project(view, c), _project(view, d)
    _add(view, quads, on_screen, colour, layer, chained)


@_fast
def _project(view: Record, point: complex) -> complex:
    return CAR_ON_SCREEN + ((point - view.focus) * view.lens).conjugate()


@_inlined
def _add_rectangle(
    view: Record,
    quads: np.ndarray,
    x: float,
    width: float,
    y: float,
    height: float,
    colour: np.uint32,
    layer: np.integer,
) -> None:
    """Add a rectangle of the window. Its width and height may be negative."""
    start, end = complex(x, y), complex(x + width, y + height)
    corners = start, complex(end.real, y), end, complex(x, end.imag)
    _add(view, quads, corners, colour, layer, np.False_)


@_inlined
def _add(
    view: Record,
    quads: np.ndarray,
    corners: Corners,
    colour: np.uint32,
    layer: np.integer,
    chained: bool | np.bool_,
) -> None:
    """Add a shape in window coordinates."""
    quad = quads[view.count]
    view.count += 1
    quad.colour, quad.layer, quad.chained = colour, layer, chained
    quad.corners[0], quad.corners[1], quad.corners[2], quad.corners[3] = corners


@_inlined
def _fit_to_frame(view: Record, quad: Record) -> None:
    """Take a shape from window coordinates to the frame's."""
    corners = quad.corners[0], quad.corners[1], quad.corners[2], quad.corners[3]
    if view.whole_pixels:
        a, b, c, d = corners
        front, back = _unit(b - a), _unit(c - d)
        # A chained shape's neighbours cover the outline at its front and back.
        left, right = (0j, 0j) if quad.chained else (_unit(a - d), _unit(b - c))
        corners = (
            _snap(a, left - front),
            _snap(b, right + front),
            _snap(c, back - right),
            _snap(d, -back - left),
        )
    for index in range(4):
        point = corners[index]
        quad.corners[index] = complex(point.real * view.scale.real, point.imag * view.scale.imag)


@_fast
def _snap(point: complex, outward: complex) -> complex:
    """Go to the centre of the window pixel that holds a corner, and then out to its edge."""
    return complex(np.floor(point.real), np.floor(point.imag)) + 0.5 * (1 + 1j + outward)


@_fast
def _unit(vector: complex) -> complex:
    return vector * (1 / math.sqrt(vector.real**2 + vector.imag**2 + 1e-30))
