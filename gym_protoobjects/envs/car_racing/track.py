"""Random tracks: for one generator state, the track that Gymnasium's CarRacing builds.

Points and directions in the plane are complex numbers, here and in the sibling modules.
"""

import cmath
import functools
import math

import numpy as np

from gym_protoobjects.jit import kernel

CHECKPOINTS = 12
RADIUS = 150.0  # world units; checkpoints lie between a third of this and all of it
START_RADIUS = 1.5 * RADIUS  # of the first and last checkpoints
START_BEARING = -math.pi / CHECKPOINTS  # rad; a lap begins on crossing this ray from the origin
TILE_LENGTH = 3.5  # world units
HALF_WIDTH = 40 / 6  # world units
KERB_WIDTH = 8 / 6  # world units
MAX_TURN = 0.31  # rad per tile
KERB_TURN = 0.2 * MAX_TURN  # rad per tile
KERB_RUN = 4  # tiles in a row that must turn one way by more than KERB_TURN to get a kerb
WALK_LAPS = 5
MAX_TILES = 2500

TILE = np.dtype(
    [
        ("position", "c16"),  # the middle of the edge that the tile shares with the next
        ("angle", "f8"),  # rad, anticlockwise; at 0 the road runs along +y
        # Together these let a search skip the tiles that cannot be near a given point.
        ("spacing", "f8"),  # distance to the next tile's position
        ("reach", "f8"),  # neither this tile nor a later one extends further from its position
        ("corners", "c16", 4),  # front left, front right, back right, back left
        ("kerb", "c16", 4),
        ("normals", "c16", 4),  # outward, of the edge from each corner to the next
        ("has_kerb", "?"),
        ("visited", "?"),  # by a wheel
        ("touched", "?"),  # by any part of the car
    ],
    align=True,
)


def random_track(rng: np.random.Generator) -> np.ndarray:
    """Draw checkpoints until they give a closed road, and return its tiles, all unvisited."""
    low, high = np.array([[0, RADIUS / 3], [math.tau / CHECKPOINTS, RADIUS]])
    while True:
        draws = low + (high - low) * rng.random((CHECKPOINTS, 2))
        if tiles := _build(draws.tobytes()):
            return np.frombuffer(bytearray(tiles), TILE)


@functools.lru_cache(maxsize=32)  # Evolution replays a few seeds for every candidate.
def _build(draws: bytes) -> bytes:
    """The tiles for each checkpoint's (bearing offset, radius), or none if the road is open."""
    offsets, radii = np.frombuffer(draws).reshape(CHECKPOINTS, 2).T.copy()
    offsets[[0, -1]] = 0
    radii[[0, -1]] = START_RADIUS
    bearings = math.tau * np.arange(CHECKPOINTS) / CHECKPOINTS + offsets

    positions, angles = np.empty(MAX_TILES, complex), np.empty(MAX_TILES)
    first, end = _walk(bearings, radii * np.exp(1j * bearings), positions, angles)
    if first < 0:
        return b""
    positions, angles = positions[first : end - 1], angles[first : end - 1]
    seam = positions[0] - positions[-1]
    if math.hypot(seam.real * math.cos(angles[0]), seam.imag * math.sin(angles[0])) > TILE_LENGTH:
        return b""
    return _lay_tiles(positions, angles).tobytes()


@kernel()
def _walk(
    bearings: np.ndarray, checkpoints: np.ndarray, positions: np.ndarray, angles: np.ndarray
) -> tuple[int, int]:
    """Steer from checkpoint to checkpoint for several laps, so that the path settles on a loop.

    Returns:
        The steps at which the path last crossed the start and the time before, earlier one first;
        -1 for a crossing that never happened.
    """
    position, angle = complex(START_RADIUS), 0.0
    target = laps = 0
    first = end = -1
    below_axis = False
    last_bearing = math.inf
    for step in range(MAX_TILES):
        bearing = cmath.phase(position)
        if bearing < 0:
            below_axis = True
            bearing += math.tau
        elif bearing > 0 and below_axis:
            below_axis = False
            laps += 1
        while bearing > bearings[target]:
            target = (target + 1) % CHECKPOINTS
            if target == 0:
                bearing -= math.tau
        if last_bearing <= START_BEARING < bearing:
            first, end = end, step
        last_bearing = bearing

        right = complex(math.cos(angle), math.sin(angle))
        while abs(angle - bearing) > 1.5 * math.pi:
            angle -= math.copysign(math.tau, angle - bearing)
        sideways = 6 * ((checkpoints[target] - position) * right.conjugate()).real
        turn = min(max(0.001 * sideways, -MAX_TURN), MAX_TURN) if abs(sideways) > 0.3 else 0.0
        position += 1j * right * TILE_LENGTH
        positions[step] = position
        angles[step] = (angle + (angle - turn)) / 2
        angle -= turn
        if laps == WALK_LAPS:
            break
    return first, end


def _lay_tiles(positions: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Join each point of the centre line to the one before it."""
    before = np.arange(len(positions)) - 1
    turns = angles - angles[before]
    right = np.exp(1j * angles)

    def strip(start: float | np.ndarray, end: float | np.ndarray) -> np.ndarray:
        """Quadrilaterals between two distances to the right of the centre line."""
        front = [positions + start * right, positions + end * right]
        back = [positions[before] + side * right[before] for side in (end, start)]
        return np.stack(front + back, axis=1)

    tiles = np.zeros(len(positions), TILE)
    tiles["position"], tiles["angle"], tiles["spacing"] = positions, angles, TILE_LENGTH
    corners = strip(-HALF_WIDTH, HALF_WIDTH)
    corners[0] = _untangled(corners[0])
    tiles["corners"] = corners
    edges = corners[:, [1, 2, 3, 0]] - corners
    tiles["normals"] = 1j * edges / np.abs(edges)
    inside = -np.sign(turns)
    tiles["kerb"] = kerbs = strip(inside * HALF_WIDTH, inside * (HALF_WIDTH + KERB_WIDTH))
    tiles["has_kerb"] = _kerbs(turns)
    reach = np.abs(np.hstack([corners, kerbs]) - positions[:, None]).max(axis=1)
    tiles["reach"] = np.maximum.accumulate(reach[::-1])[::-1]
    return tiles


def _untangled(corners: np.ndarray) -> np.ndarray:
    """Corners in clockwise order. On a rare track, the tile that closes the loop is twisted."""
    spokes = corners - corners.mean()
    return corners[np.argsort(np.angle(spokes[0] * spokes.conj()).round(9) % math.tau)]


def _kerbs(turns: np.ndarray) -> np.ndarray:
    """Which tiles belong to a run of sharp turns in one direction."""
    sharp = np.sign(turns) * (np.abs(turns) > KERB_TURN)
    runs = np.arange(len(turns))[:, None] - np.arange(KERB_RUN)
    kerbs = np.abs(sharp[runs].sum(axis=1)) == KERB_RUN
    kerbs[runs[kerbs]] = True
    # A kerb that wraps back over the start line spreads once more in Gymnasium's in-place loop.
    wrapped = runs[runs[:, -1] < 0]
    for run in wrapped[np.abs(sharp[wrapped].sum(axis=1)) == KERB_RUN]:
        kerbs[runs[run[run < 0]]] = True
    return kerbs
