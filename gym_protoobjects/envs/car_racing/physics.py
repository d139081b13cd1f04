"""The car's motion, its contacts with the road, and the score.

Gymnasium joins a hull and four wheels in Box2D and iterates the joints to convergence. The result
is known in closed form: the five bodies share one rigid motion that keeps their total momentum, and
each wheel turns at its motor's speed. Box2D's order of events, speed cap, polygon skin and joint
limits are kept, because each of them shows in a trajectory.
"""

import math
from typing import Any

import numpy as np

from gym_protoobjects.jit import kernel

# These kernels allocate nothing, so they can do without Numba's reference counting (`_nrt`).
_fast = kernel(_nrt=False, fastmath={"nnan", "nsz"})
_inlined = kernel(_nrt=False, fastmath={"nnan", "nsz"}, forceinline=True)

type Record = Any  # One element of a structured array; kernels read its fields by name.

FPS = 50
DT = 1 / FPS  # s
FIELD = 2000 / 6  # world units from the centre of the square field to its edge

# The car's own frame has x to the right and y ahead, in world units. Each slab of the hull is a
# trapezoid: front y, half width there, back y, half width there.
HULL_SLABS = 0.02 * np.array(
    [
        [130, 60, 110, 60],
        [120, 15, 20, 20],
        [20, 25, -10, 50],
        [-10, 50, -40, 50],
        [-40, 50, -90, 20],
        [-90, 50, -120, 50],
    ]
)
BUMPERS = ((2.4j, 1.2 + 0.2j), (-2.1j, 1.0 + 0.3j))  # first and last slab: centre, half size
AXLES = (-1.1 + 1.6j, 1.1 + 1.6j, -1.1 - 1.64j, 1.1 - 1.64j)  # the front pair first
WHEEL_RADIUS = 0.54
WHEEL_HALF_SIZE = complex(0.28, WHEEL_RADIUS)
CAR_REACH = 3.0  # world units; no part of the car is further from its origin

ENGINE_POWER = 40_000.0
GAS_RISE = 0.1  # per step; the pedal comes up at once
BRAKE_STRENGTH = 15.0  # rad/s per step
BRAKE_LOCK = 0.9
ROLLING_INERTIA = 1.6
TYRE_STIFFNESS = 82.0  # force per unit of slip speed
ROAD_GRIP = 400.0  # largest force on one tyre
GRASS_GRIP = 0.6 * ROAD_GRIP
STEERING_SPEED = 3.0  # rad/s
STEERING_TORQUE = 64.8
STEERING_LIMIT = 0.4  # rad
STEERING_SLOP = math.radians(2)  # Box2D lets a joint rest this far past its limit
SOLVER_ITERATIONS = 180  # of Box2D's, per step
MAX_SPEED = 2 / DT  # Box2D moves no body more than 2 units in a step
SKIN = 0.02  # Box2D's polygons touch when they are this close

LAP_REWARD = 1000.0  # shared among the tiles
STEP_COST = 0.1
OFF_FIELD_REWARD = -100.0
RUNNING, LAP_FINISHED, OFF_FIELD = range(3)

SKID_MARKS = 512  # segments kept


def _hull_mass_properties() -> tuple[float, complex, float]:
    """Mass, centre of mass, and inertia about it, at unit density."""
    # Simpson's rule along each slab is exact here, as no integrand is above a cubic.
    front, back = HULL_SLABS[:, :2], HULL_SLABS[:, 2:]
    y, half_width = np.stack([front, (front + back) / 2, back]).T
    mass = 2 * half_width * np.outer(front[:, 0] - back[:, 0], [1, 4, 1]) / 6
    centre = np.average(y, weights=mass)
    inertia = mass * ((y - centre) ** 2 + half_width**2 / 3)
    return float(mass.sum()), complex(0, centre), float(inertia.sum())


HULL_MASS, HULL_CENTRE, HULL_INERTIA = _hull_mass_properties()
WHEEL_MASS = 0.1 * 4 * WHEEL_HALF_SIZE.real * WHEEL_HALF_SIZE.imag
WHEEL_INERTIA = WHEEL_MASS * abs(WHEEL_HALF_SIZE) ** 2 / 3  # about the steering axis
MASS = HULL_MASS + 4 * WHEEL_MASS
CENTRE = (HULL_MASS * HULL_CENTRE + WHEEL_MASS * sum(AXLES)) / MASS
INERTIA = (  # about CENTRE, with the wheels as points
    HULL_INERTIA
    + HULL_MASS * abs(HULL_CENTRE - CENTRE) ** 2
    + WHEEL_MASS * sum(abs(axle - CENTRE) ** 2 for axle in AXLES)
)

WHEEL = np.dtype(
    [
        ("position", "c16"),
        ("velocity", "c16"),
        ("right", "c16"),  # unit vector along the axle
        ("steering", "f8"),  # rad, anticlockwise from the hull
        ("steering_rate", "f8"),  # rad/s
        ("strain", "f8"),  # angular impulse of the steering motor against its limit
        ("spin", "f8"),  # rad/s
        ("phase", "f8"),  # rad rolled so far
        ("on_road", "?"),
    ],
    align=True,
)
SKID_MARK = np.dtype([("start", "c8"), ("end", "c8"), ("on_road", "?")], align=True)
CAR = np.dtype(
    [
        ("position", "c16"),  # of the origin of the car's frame
        ("velocity", "c16"),  # of the hull's centre of mass
        ("right", "c16"),  # unit vector
        ("angle", "f8"),  # rad, anticlockwise
        ("turn_rate", "f8"),  # rad/s
        ("gas", "f8"),
        ("time", "f8"),  # s
        ("score", "f8"),
        ("score_paid", "f8"),  # the part of the score already given out as reward
        ("tiles_visited", "i8"),
        ("lap_share", "f8"),  # reaching the first tile after this share of them ends the lap
        ("lap_finished", "?"),
        ("wheels", WHEEL, 4),
        ("skid_count", "i8"),
        ("skid_marks", SKID_MARK, SKID_MARKS),  # a ring
    ],
    align=True,
)


def new_state() -> np.ndarray:
    """An array of one CAR, which reaches a kernel far faster than a lone record would."""
    return np.zeros(1, CAR)


def restart(state: np.ndarray, tiles: np.ndarray, lap_share: float) -> None:
    """Leave the car at rest on the first tile, after the idle step with which Gymnasium resets."""
    state.view(np.uint8).fill(0)
    state["lap_share"] = lap_share
    _drop(state, tiles)


@_fast
def advance(
    state: np.ndarray, tiles: np.ndarray, steer: float, gas: float, brake: float
) -> tuple[float, float, int]:
    """Drive for one step.

    Returns:
        The score for the frame to show, the reward, and RUNNING, LAP_FINISHED or OFF_FIELD.
    """
    car = state[0]
    car.gas = min(min(max(gas, 0.0), 1.0), car.gas + GAS_RISE)
    for index in range(4):
        wheel = car.wheels[index]
        is_front = index < 2
        _roll(car, wheel, 0.0 if is_front else car.gas, brake)
        _steer(car, wheel, -steer if is_front else 0.0)
    # Box2D looks for contacts before it moves anything, so grip and reward lag by a step.
    _touch_tiles(car, tiles)
    _join_velocities(car)
    _move(car)
    car.time += DT

    shown = car.score
    car.score -= STEP_COST
    reward = car.score - car.score_paid
    car.score_paid = car.score
    if max(abs(car.position.real), abs(car.position.imag)) > FIELD:
        return shown, OFF_FIELD_REWARD, OFF_FIELD
    return shown, reward, LAP_FINISHED if car.lap_finished else RUNNING


@_fast
def _drop(state: np.ndarray, tiles: np.ndarray) -> None:
    """Place the car as Gymnasium does, wheels where they would be at angle 0, and join it up."""
    car = state[0]
    car.position, car.angle = tiles[0].position, tiles[0].angle
    car.right = _direction(car.angle)
    for index in range(4):
        car.wheels[index].position = car.position + AXLES[index]
        car.wheels[index].right = car.right
    _touch_tiles(car, tiles)

    # The joints pull the wheels in one at a time, and each pull shifts and turns the hull.
    hull = car.position + HULL_CENTRE * car.right
    for _ in range(4):
        for index in range(3, -1, -1):
            wheel = car.wheels[index]
            arm = (AXLES[index] - HULL_CENTRE) * _direction(car.angle)
            gap = wheel.position - hull - arm
            softness = 1 / HULL_MASS + 1 / WHEEL_MASS
            turn = _cross(arm, gap) / (softness * HULL_INERTIA + _dot(arm, arm))
            pull = (gap - 1j * arm * turn) * (1 / softness)
            hull += pull * (1 / HULL_MASS)
            wheel.position -= pull * (1 / WHEEL_MASS)
            car.angle += turn
    for index in range(4):
        car.wheels[index].steering = tiles[0].angle - car.angle
    _place(car, hull + (CENTRE - HULL_CENTRE) * _direction(car.angle))
    car.time = DT


@_fast
def _roll(car: Record, wheel: Record, gas: float, brake: float) -> None:
    """Apply engine, brake and tyre friction to a wheel, as if it were free of the hull."""
    spin = wheel.spin + DT * ENGINE_POWER / ROLLING_INERTIA * gas / (abs(wheel.spin) + 5)
    if brake >= BRAKE_LOCK:
        spin = 0.0
    elif brake > 0:
        spin -= math.copysign(min(BRAKE_STRENGTH * brake, abs(spin)), spin)
    wheel.phase += spin * DT

    slip = 1j * (spin * WHEEL_RADIUS) - wheel.velocity * wheel.right.conjugate()
    demand = TYRE_STIFFNESS * math.sqrt(_dot(slip, slip))
    grip = ROAD_GRIP if wheel.on_road else GRASS_GRIP
    if demand > 2 * grip:
        mark = car.skid_marks[car.skid_count % SKID_MARKS]
        mark.start, mark.end = wheel.position - wheel.velocity * DT, wheel.position
        mark.on_road = wheel.on_road
        car.skid_count += 1
    impulse = slip * (DT * TYRE_STIFFNESS * grip / max(demand, grip))
    wheel.spin = spin - impulse.imag * (WHEEL_RADIUS / ROLLING_INERTIA)
    wheel.velocity += impulse * wheel.right * (1 / WHEEL_MASS)


@_fast
def _steer(car: Record, wheel: Record, target: float) -> None:
    """Run a wheel's steering motor, whose torque turns the hull the other way."""
    rate = min(max((target - wheel.steering) * FPS, -STEERING_SPEED), STEERING_SPEED)
    # At a limit, each of Box2D's iterations adds to an impulse with which the motor presses on it.
    # That must be wound back before the wheel can leave, so a gentle turn away comes late.
    outward = rate * math.copysign(1, wheel.steering)
    strain = min(wheel.strain + SOLVER_ITERATIONS * WHEEL_INERTIA * outward, STEERING_TORQUE * DT)
    if abs(wheel.steering) >= STEERING_LIMIT and strain > 0:
        wheel.strain, rate = strain, 0.0
    else:
        wheel.strain = 0.0
    car.turn_rate -= (rate - wheel.steering_rate) * (
        WHEEL_INERTIA / (HULL_INERTIA + 4 * WHEEL_INERTIA)
    )
    wheel.steering_rate = rate


@_fast
def _momentum(car: Record) -> tuple[complex, float]:
    """Linear momentum, and angular momentum about CENTRE without the wheels' own turning."""
    linear = HULL_MASS * car.velocity
    angular = HULL_INERTIA * car.turn_rate + _cross((HULL_CENTRE - CENTRE) * car.right, linear)
    for index in range(4):
        momentum = WHEEL_MASS * car.wheels[index].velocity
        linear += momentum
        angular += _cross((AXLES[index] - CENTRE) * car.right, momentum)
    return linear, angular


@_fast
def _join_velocities(car: Record) -> None:
    """Give the five bodies the rigid motion with their total momentum, then cap their speeds."""
    linear, angular = _momentum(car)
    velocity = linear * (1 / MASS)
    car.turn_rate = (angular + 4 * WHEEL_INERTIA * car.turn_rate) / (INERTIA + 4 * WHEEL_INERTIA)
    swirl = 1j * car.turn_rate * car.right
    car.velocity = _capped(velocity + (HULL_CENTRE - CENTRE) * swirl)
    for index in range(4):
        car.wheels[index].velocity = _capped(velocity + (AXLES[index] - CENTRE) * swirl)


@_fast
def _move(car: Record) -> None:
    """Advance positions and angles by one step."""
    linear, angular = _momentum(car)
    turn = angular * (DT / INERTIA)
    car.angle += turn
    for index in range(4):
        wheel = car.wheels[index]
        steering = wheel.steering + (car.turn_rate + wheel.steering_rate) * DT - turn
        if abs(wheel.steering) >= STEERING_LIMIT:  # A limit acts from the step after it is passed.
            stop = STEERING_LIMIT + STEERING_SLOP
            steering = min(max(steering, -stop), stop)
        wheel.steering = steering
    _place(car, car.position + CENTRE * car.right + linear * (DT / MASS))


@_fast
def _place(car: Record, centre: complex) -> None:
    """Set every body's pose from the centre of mass and the angles."""
    car.right = _direction(car.angle)
    car.position = centre - CENTRE * car.right
    for index in range(4):
        wheel = car.wheels[index]
        wheel.position = car.position + AXLES[index] * car.right
        wheel.right = car.right * _direction(wheel.steering)


@_fast
def _touch_tiles(car: Record, tiles: np.ndarray) -> None:
    """Find which wheels are on the road, and score the tiles that they reach for the first time."""
    for index in range(4):
        car.wheels[index].on_road = False
    number = 0
    while number < len(tiles):
        tile = tiles[number]
        offset = tile.position - car.position
        gap = math.sqrt(_dot(offset, offset)) - tile.reach - CAR_REACH
        if gap > 0:
            number += 1 + int(gap / tile.spacing)
            continue
        for index in range(4):
            wheel = car.wheels[index]
            if wheel.on_road and tile.visited:
                continue
            if _overlaps(tile, wheel.position, wheel.right, WHEEL_HALF_SIZE):
                wheel.on_road = True
                if not tile.visited:
                    tile.visited = tile.touched = True
                    car.score += LAP_REWARD / len(tiles)
                    car.tiles_visited += 1
                    share = car.tiles_visited / len(tiles)
                    car.lap_finished |= share == 1 or (number == 0 and share > car.lap_share)
        for centre, half_size in BUMPERS:
            if not tile.touched:
                position = car.position + centre * car.right
                tile.touched = _overlaps(tile, position, car.right, half_size)
        number += 1


@_inlined
def _overlaps(tile: Record, centre: complex, right: complex, half_size: complex) -> bool:
    """Whether a tile touches a box: no edge of either one separates them."""
    to_box = right.conjugate()
    for edge in (0, 2, 1, 3):  # Most misses lie ahead or behind.
        normal = tile.normals[edge] * to_box
        extent = abs(normal.real) * half_size.real + abs(normal.imag) * half_size.imag
        if _dot(centre - tile.corners[edge], tile.normals[edge]) > extent + SKIN:
            return False
    left = back = math.inf
    far_right = front = -math.inf
    for index in range(4):
        corner = (tile.corners[index] - centre) * to_box
        left, far_right = min(left, corner.real), max(far_right, corner.real)
        back, front = min(back, corner.imag), max(front, corner.imag)
    return (
        max(left, -far_right) <= half_size.real + SKIN
        and max(back, -front) <= half_size.imag + SKIN
    )


@_fast
def _capped(velocity: complex) -> complex:
    squared = _dot(velocity, velocity)
    return velocity * (MAX_SPEED / math.sqrt(squared)) if squared > MAX_SPEED**2 else velocity


@_fast
def _direction(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@_fast
def _dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@_fast
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real
